//! The temporary folder of a run, which is closed to other users. It holds the sockets, and for
//! each guest what that one copies to `/lab`. No guest can write to it.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::cli::Options;
use crate::folder::Folder;
use crate::job::{self, Job};
use crate::module::Module;

/// Each NIC is alone behind a root port, and the further ones have the next buses.
const NIC_ADDRESS: &str = "0000:01:00.0";

const PROGRAMS: [(&str, &str); 22] = [
    ("init", include_str!("guest/init")),
    ("channel", include_str!("guest/channel")),
    ("agent", include_str!("guest/agent")),
    ("disks", include_str!("guest/disks")),
    ("mlx5-secrets.json", include_str!("guest/mlx5-secrets.json")),
    ("bin/barrier", include_str!("guest/bin/barrier")),
    ("bin/echo-test", include_str!("guest/bin/echo_test.py")),
    ("bin/expectations.py", include_str!("guest/bin/expectations.py")),
    ("bin/nic-up", include_str!("guest/bin/nic-up")),
    ("bin/on", include_str!("guest/bin/on")),
    ("bin/rdma-core-tests", include_str!("guest/bin/rdma_core.py")),
    ("bin/reboot", include_str!("guest/bin/reboot")),
    ("bin/selftests", include_str!("guest/bin/selftests.py")),
    ("bin/send-coverage", include_str!("guest/bin/send-coverage")),
    ("bin/sweep-churn", include_str!("guest/bin/sweep_churn.py")),
    ("bin/sweep-counters", include_str!("guest/bin/sweep_counters.py")),
    ("bin/sweep-queue-statistics", include_str!("guest/bin/sweep_queue_statistics.py")),
    ("bin/sweep-queues", include_str!("guest/bin/sweep_queues.py")),
    ("bin/sweep-step", include_str!("guest/bin/sweep-step")),
    ("bin/sweep-workload", include_str!("guest/bin/sweep-workload")),
    ("bin/udevadm", include_str!("guest/bin/udevadm")),
    ("bin/wasmnic", include_str!("guest/bin/wasmnic")),
];

const SHELL_JOB: &str = include_str!("guest/shell");

pub struct RunFolder(TempDir);

impl RunFolder {
    pub fn create(options: &Options, job: &Job, share: Option<&Folder>) -> Result<Self> {
        let parent = unshared_parent(share)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix("wasmnic-lab-").permissions(Permissions::from_mode(0o700));
        let folder = Self(builder.tempdir_in(parent)?);
        fs::create_dir(folder.empty_folder())?;
        for index in 0..options.guests {
            write_guest(&folder.guest(index), options, job, index)?;
        }
        Ok(folder)
    }

    pub fn add_module(&self, guest: u8, module: &Module) -> Result<()> {
        let folder = self.guest(guest).join("modules").join(&module.name);
        fs::create_dir_all(&folder)?;
        fs::copy(&module.file, folder.join(module.file_name()))
            .with_context(|| format!("cannot copy the module {}", module.file.display()))?;
        Ok(())
    }

    pub fn set_job(&self, guest: u8, commands: &str) -> Result<()> {
        Ok(fs::write(self.guest(guest).join("job"), commands)?)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn guest(&self, index: u8) -> PathBuf {
        self.path().join(format!("guest{index}"))
    }

    pub fn initramfs(&self, guest: u8) -> PathBuf {
        self.path().join(format!("initramfs{guest}"))
    }

    pub fn own_root(&self) -> PathBuf {
        self.path().join("root.ext4")
    }

    pub fn empty_folder(&self) -> PathBuf {
        self.path().join("empty")
    }
}

fn unshared_parent(share: Option<&Folder>) -> Result<PathBuf> {
    for parent in [env::temp_dir(), "/var/tmp".into()] {
        let parent = fs::canonicalize(&parent)
            .with_context(|| format!("cannot find the temporary folder {}", parent.display()))?;
        if share.is_none_or(|share| !parent.starts_with(share.path())) {
            return Ok(parent);
        }
    }
    bail!("the lab's own files would be inside --share: set TMPDIR to a folder outside it")
}

fn write_guest(folder: &Path, options: &Options, job: &Job, index: u8) -> Result<()> {
    fs::create_dir_all(folder.join("bin"))?;
    for (name, source) in PROGRAMS {
        fs::write(folder.join(name), source)?;
        fs::set_permissions(folder.join(name), Permissions::from_mode(0o755))?;
    }
    if job.folder().is_some() {
        fs::create_dir(folder.join("script"))?;
    }
    if let Some(file) = job.script().and_then(|script| script.text_file.as_ref()) {
        fs::create_dir(folder.join("copy"))?;
        fs::copy(file, folder.join("copy").join(file.file_name().unwrap_or_default()))?;
    }
    let flags = [
        ("has-share", options.share.is_some()),
        ("has-iommu", options.iommu),
        ("is-kept", matches!(job, Job::Kept { .. })),
        ("is-swept", matches!(job, Job::Sweep { .. })),
        ("wants-coverage", options.coverage.is_some()),
        ("wants-nic", !options.no_nic_up),
        ("wants-opensm", !options.no_opensm),
    ];
    for (name, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
        fs::write(folder.join(name), "")?;
    }
    let commands = match job.script() {
        _ if job.is_interactive(index) => SHELL_JOB.to_owned(),
        Some(script) => job::commands(&script.command_line),
        None => String::new(),
    };
    fs::write(folder.join("job"), commands)?;
    let hosts = (0..options.guests).map(|guest| format!("{} guest{guest}\n", ip4(guest)));
    fs::write(folder.join("hosts"), String::from_iter(hosts))?;
    Ok(fs::write(folder.join("environment"), environment(options, index))?)
}

fn ip4(guest: u8) -> String {
    format!("10.0.0.{}", guest + 1)
}

fn ip6(guest: u8) -> String {
    format!("fd00::{:x}", guest + 1)
}

fn environment(options: &Options, index: u8) -> String {
    let Options { guests, mtu, .. } = *options;
    let peer = (index + 1) % guests;
    let variables = [
        ("LAB_INDEX", index.to_string()),
        ("LAB_COUNT", guests.to_string()),
        ("LAB_PCI", NIC_ADDRESS.to_owned()),
        ("LAB_NICS", options.nics.to_string()),
        ("LAB_MTU", mtu.to_string()),
        ("LAB_IP4", ip4(index)),
        ("LAB_IP6", ip6(index)),
        ("LAB_PEER_IP4", ip4(peer)),
        ("LAB_PEER_IP6", ip6(peer)),
    ];
    variables.map(|(name, value)| format!("{name}={value}\n")).concat()
}
