//! The temporary folder of a run. It holds the sockets, and `lab/`, which the guests mount.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::cli::Options;
use crate::kernel::Module;
use crate::machine::NIC_ADDRESS;

const PROGRAMS: [(&str, &str); 7] = [
    ("bin/wasmnic", include_str!("guest/bin/wasmnic")),
    ("bin/rdma-core-tests", include_str!("guest/bin/rdma_core.py")),
    ("bin/sweep-probe", include_str!("guest/bin/sweep-probe")),
    ("init", include_str!("guest/init")),
    ("bin/barrier", include_str!("guest/bin/barrier")),
    ("bin/nic-up", include_str!("guest/bin/nic-up")),
    ("bin/reboot", include_str!("guest/bin/reboot")),
];

const SHELL_JOB: &str = include_str!("guest/shell");

/// What the guests do.
pub enum Job {
    Script(Script),
    /// A prompt in the first guest.
    Shell {
        others: Option<Script>,
    },
}

impl Job {
    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Script(script) => Some(script),
            Self::Shell { others } => others.as_ref(),
        }
    }

    pub fn is_interactive(&self, guest: u8) -> bool {
        matches!(self, Self::Shell { .. }) && guest == 0
    }
}

pub struct Script {
    /// The guests see all of it, so that a script can use the files beside it.
    pub folder: Option<PathBuf>,
    command_line: String,
}

impl Script {
    pub fn new(command: &[String]) -> Result<Self> {
        let (name, arguments) = command.split_first().context("no script was given")?;
        let path =
            fs::canonicalize(name).with_context(|| format!("cannot find the script {name}"))?;
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "the script {name} is not a file");

        let file_name = path.file_name().unwrap_or_default();
        let in_guest = format!("/lab/script/{}", file_name.display());
        let is_executable = metadata.permissions().mode() & 0o111 != 0;
        let words = (!is_executable)
            .then_some("bash")
            .into_iter()
            .chain([in_guest.as_str()])
            .chain(arguments.iter().map(String::as_str));
        Self::in_guest(words, Some(path.with_file_name("")))
    }

    /// A command that the guests have. They see `folder` as /lab/script.
    pub fn in_guest<'a>(
        words: impl IntoIterator<Item = &'a str>,
        folder: Option<PathBuf>,
    ) -> Result<Self> {
        Ok(Self { folder, command_line: shlex::try_join(words)? })
    }
}

pub struct RunFolder(TempDir);

impl RunFolder {
    pub fn create(options: &Options, job: &Job) -> Result<Self> {
        let folder = Self(TempDir::with_prefix("wasmnic-lab-")?);
        let lab = folder.lab();
        fs::create_dir_all(lab.join("bin"))?;
        for (name, source) in PROGRAMS {
            fs::write(lab.join(name), source)?;
            fs::set_permissions(lab.join(name), Permissions::from_mode(0o755))?;
        }
        fs::create_dir(folder.no_modules())?;
        fs::create_dir(folder.requests())?;
        if job.script().is_some_and(|script| script.folder.is_some()) {
            fs::create_dir(lab.join("script"))?;
        }
        if options.share.is_some() {
            fs::write(lab.join("has-share"), "")?;
        }
        if !options.no_nic_up {
            fs::write(lab.join("wants-nic"), "")?;
        }
        for index in 0..options.guests {
            let state = folder.guest_state(index);
            let command_line = match job.script() {
                _ if job.is_interactive(index) => SHELL_JOB,
                Some(script) => &script.command_line,
                None => "",
            };
            fs::create_dir(&state)?;
            fs::write(state.join("job"), command_line)?;
            fs::write(state.join("environment"), environment(options, index))?;
            for Module { file, .. } in
                options.module.iter().filter(|it| it.guest.is_none_or(|guest| guest == index))
            {
                let is_module = file.extension().is_some_and(|ending| ending == "ko");
                ensure!(is_module, "the module {} is not a .ko file", file.display());
                fs::copy(file, state.join(file.file_name().unwrap_or_default()))
                    .with_context(|| format!("cannot read the module {}", file.display()))?;
            }
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn lab(&self) -> PathBuf {
        self.path().join("lab")
    }

    pub fn initramfs(&self, guest: u8) -> PathBuf {
        self.path().join(format!("initramfs{guest}"))
    }

    pub fn own_root(&self) -> PathBuf {
        self.path().join("root.ext4")
    }

    pub fn no_modules(&self) -> PathBuf {
        self.path().join("no-modules")
    }

    /// Where the guests leave what they want of `wasmnic ctl`.
    pub fn requests(&self) -> PathBuf {
        self.lab().join("requests")
    }

    /// The exit status of a guest's job, once it has ended.
    pub fn job_status(&self, index: u8) -> Result<Option<u8>> {
        match fs::read_to_string(self.guest_state(index).join("status")) {
            Ok(status) => Ok(Some(status.trim().parse()?)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn guest_state(&self, index: u8) -> PathBuf {
        self.lab().join(format!("guest{index}"))
    }
}

fn environment(options: &Options, index: u8) -> String {
    let Options { guests, mtu, .. } = *options;
    let ip4 = |guest: u8| format!("10.0.0.{}", guest + 1);
    let ip6 = |guest: u8| format!("fd00::{:x}", guest + 1);
    let peer = (index + 1) % guests;
    let variables = [
        ("LAB_COUNT", guests.to_string()),
        ("LAB_PCI", NIC_ADDRESS.to_owned()),
        ("LAB_MTU", mtu.to_string()),
        ("LAB_IP4", ip4(index)),
        ("LAB_IP6", ip6(index)),
        ("LAB_PEER_IP4", ip4(peer)),
        ("LAB_PEER_IP6", ip6(peer)),
    ];
    variables.map(|(name, value)| format!("{name}={value}\n")).concat()
}
