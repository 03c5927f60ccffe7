//! The QEMU command line of a guest.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::cache::{self, Cache};
use crate::cli::{Accelerator, Options};
use crate::initramfs;
use crate::kernel::Kernel;
use crate::network::Nic;
use crate::process;
use crate::qemu::Qemu;
use crate::run_folder::{Job, RunFolder};

/// The NIC is alone behind the first root port.
pub const NIC_ADDRESS: &str = "0000:01:00.0";

/// An oops must end the run. The rest skips boot work that a throwaway guest has no use for.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=5 oops=panic panic=0 \
    mitigations=off cryptomgr.notests no_timer_check tsc=reliable";

/// The file is sparse.
const OWN_ROOT_SIZE: &str = "32G";

/// What all guests of a run have in common.
pub struct Machine<'a> {
    options: &'a Options,
    qemu: Qemu,
    accelerator: Accelerator,
    /// The last serves all further guests.
    kernels: Vec<Kernel>,
    root: PathBuf,
    script_folder: Option<&'a Path>,
    share: Option<PathBuf>,
}

/// Where a guest's two character devices lead.
pub struct Terminals<'a> {
    pub console: &'a Path,
    pub output: &'a Path,
    pub interactive: bool,
}

impl<'a> Machine<'a> {
    pub fn prepare(cache: &Cache, options: &'a Options, job: &'a Job) -> Result<Self> {
        let share = options.share.as_deref().map(existing_folder).transpose()?;
        let kernels = options.kernel.iter().map(|choice| Kernel::find(cache, choice));
        let kernels = kernels.collect::<Result<Vec<_>>>()?;
        let qemu = Qemu::find(cache)?;
        let accelerator = match options.accel {
            Some(chosen) => chosen,
            None => qemu.best_accelerator(&kernels[0])?,
        };
        Ok(Self {
            options,
            qemu,
            accelerator,
            kernels,
            root: cache.root(&options.package)?,
            script_folder: job.script().and_then(|script| script.folder.as_deref()),
            share,
        })
    }

    fn kernel(&self, guest: u8) -> &Kernel {
        &self.kernels[usize::from(guest).min(self.kernels.len() - 1)]
    }

    pub fn write_images(&self, run: &RunFolder) -> Result<()> {
        let busybox = self.root.join("busybox");
        for guest in 0..self.options.guests {
            initramfs::write(&run.initramfs(guest), &busybox, self.kernel(guest))?;
        }
        if let Some(folder) = &self.options.root {
            // The user's root need not have it.
            fs::copy(&busybox, run.lab().join("bin/busybox"))?;
            let mut mkfs = Command::new(cache::host_tool("mkfs.ext4")?);
            mkfs.args(["-q", "-O", "^has_journal", "-d"]).arg(folder).arg(run.own_root());
            process::output(mkfs.arg(OWN_ROOT_SIZE))?;
        }
        Ok(())
    }

    pub fn command(&self, run: &RunFolder, index: u8, nic: &Nic, terminals: &Terminals) -> Command {
        let mut command = self.qemu.command(self.accelerator);
        command.current_dir(run.path());
        self.add_board(&mut command);
        self.add_kernel(&mut command, run, index);
        add_nic(&mut command, nic, index);
        self.add_storage(&mut command, run, index);
        if let Some(first_port) = self.options.gdb {
            let address = format!("127.0.0.1:{}", first_port + u16::from(index));
            eprintln!("wasmnic-lab: guest {index} waits for gdb's `target remote {address}`");
            command.args(["-S", "-gdb", &format!("tcp:{address}")]);
        }
        add_terminals(&mut command, terminals);
        command.args(&self.options.qemu_arg);
        command
    }

    fn add_board(&self, command: &mut Command) {
        let Options { memory, cpus, iommu, .. } = *self.options;
        // wasmnic can only reach memory that is shared.
        let ram = format!("memory-backend-memfd,id=ram,size={memory}M,share=on");
        command.args(["-machine", "q35,memory-backend=ram,sata=off,smbus=off,i8042=off"]);
        command.args(["-object", &ram, "-smp", &cpus.to_string()]);
        if iommu {
            command.args(["-device", "intel-iommu,caching-mode=on"]);
        }
    }

    fn add_kernel(&self, command: &mut Command, run: &RunFolder, index: u8) {
        // The kernel hands a variable that it does not know to init.
        let mut arguments = vec![KERNEL_ARGUMENTS.to_owned(), format!("LAB_INDEX={index}")];
        if self.options.iommu {
            arguments.push("intel_iommu=on".to_owned());
        }
        arguments.extend(self.options.gdb.map(|_| "nokaslr".to_owned()));
        arguments.extend_from_slice(&self.options.append);
        command.arg("-kernel").arg(&self.kernel(index).image);
        command.arg("-initrd").arg(run.initramfs(index));
        command.arg("-append").arg(arguments.join(" "));
    }

    fn add_storage(&self, command: &mut Command, run: &RunFolder, index: u8) {
        let drive = "if=virtio,format=raw,snapshot=on,file.driver=file,file.filename=";
        let root =
            self.options.root.as_ref().map_or(self.root.join("root.ext4"), |_| run.own_root());
        command.arg("-drive").arg(with_path(drive, &root));

        let mut export = |tag: &str, folder: &Path, read_only: &str| {
            let options = format!(
                "local,id={tag},security_model=none,multidevs=remap,readonly={read_only},path="
            );
            command.arg("-fsdev").arg(with_path(&options, folder));
            command.args(["-device", &format!("virtio-9p-pci,fsdev={tag},mount_tag={tag}")]);
        };
        export("lab", &run.lab(), "off");
        export("modules", self.kernel(index).modules.as_ref().unwrap_or(&run.no_modules()), "on");
        if let Some(folder) = self.script_folder {
            export("script", folder, "on");
        }
        if let Some(folder) = &self.share {
            export("share", folder, "off");
        }
    }
}

fn add_nic(command: &mut Command, nic: &Nic, index: u8) {
    let unix = |socket| json!({"type": "unix", "path": socket});
    let netdev = match nic {
        Nic::VfioUser { .. } => None,
        Nic::VirtioListening { socket } => {
            Some(json!({"id": "net", "type": "stream", "addr": unix(socket), "server": true}))
        }
        Nic::VirtioConnecting { socket } => {
            Some(json!({"id": "net", "type": "stream", "addr": unix(socket), "reconnect-ms": 100}))
        }
        Nic::VirtioAlone => Some(json!({"id": "net", "type": "hubport", "hubid": 0})),
    };
    let device = match nic {
        Nic::VfioUser { socket } => {
            json!({"driver": "vfio-user-pci", "bus": "nic-port", "socket": unix(socket)})
        }
        _ => {
            let mac = format!("52:54:00:00:00:{:02x}", index + 1);
            json!({"driver": "virtio-net-pci", "bus": "nic-port", "netdev": "net", "mac": mac, "romfile": ""})
        }
    };
    command.args(["-device", "pcie-root-port,id=nic-port,chassis=1"]);
    if let Some(netdev) = netdev {
        command.args(["-netdev", &netdev.to_string()]);
    }
    command.args(["-device", &device.to_string()]);
}

fn add_terminals(command: &mut Command, terminals: &Terminals) {
    let output = if terminals.interactive {
        "stdio,id=output,signal=off,logfile="
    } else {
        "file,id=output,path="
    };
    command.arg("-chardev").arg(with_path("file,id=console,path=", terminals.console));
    command.args(["-serial", "chardev:console"]);
    command.arg("-chardev").arg(with_path(output, terminals.output));
    command.args(["-device", "virtio-serial-pci,max_ports=2"]);
    command.args(["-device", "virtconsole,chardev=output"]);
}

/// Appends a path to a QEMU option list, in which a comma is written twice.
fn with_path(options: &str, path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec([options.as_bytes(), &pieces.join(&b",,"[..])].concat())
}

fn existing_folder(path: &Path) -> Result<PathBuf> {
    let folder =
        fs::canonicalize(path).with_context(|| format!("cannot share {}", path.display()))?;
    ensure!(folder.is_dir(), "cannot share {}: not a folder", path.display());
    Ok(folder)
}
