//! The QEMU command line of a guest.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cache::{self, Cache};
use crate::cli::{Accelerator, Options};
use crate::folder::Folder;
use crate::initramfs;
use crate::job::Job;
use crate::kernel::Kernel;
use crate::module::{self, Module};
use crate::network::Nic;
use crate::process;
use crate::qemu::{self, Qemu};
use crate::run_folder::RunFolder;

/// An oops must end the run. The rest skips boot work that a throwaway guest has no use for.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=5 oops=panic panic=0 \
    mitigations=off cryptomgr.notests no_timer_check tsc=reliable noreplace-smp";

/// x86 cuts off the rest.
const MAX_KERNEL_ARGUMENT_BYTES: usize = 2047;

/// For the lab's own devices. It is in the last free slot, so that no other bus changes its number.
const LAB_PORT: &str = "pcie-root-port,id=lab-port,chassis=255,addr=1e,hotplug=off";
const LAST_FUNCTION: usize = 7;

/// The file is sparse.
const OWN_ROOT_SIZE: &str = "32G";

/// What all guests of a run have in common.
pub struct Machine<'a> {
    options: &'a Options,
    qemu: Qemu,
    accelerator: Accelerator,
    /// The last serves all further guests.
    kernels: Vec<Kernel>,
    /// For each guest.
    modules: Vec<Vec<Module>>,
    root: PathBuf,
    script_folder: Option<&'a Path>,
    share: Option<&'a Folder>,
}

/// Where a guest's character devices lead.
pub struct Terminals<'a> {
    pub console: &'a File,
    pub output: &'a File,
    pub channel: &'a UnixStream,
    pub orders: &'a UnixStream,
    pub interactive: bool,
}

impl<'a> Machine<'a> {
    pub fn prepare(
        cache: &Cache,
        options: &'a Options,
        job: &'a Job,
        share: Option<&'a Folder>,
    ) -> Result<Self> {
        let modules = module::assign(&options.module, options.guests)?;
        ensure!(
            kernel_arguments(options).len() <= MAX_KERNEL_ARGUMENT_BYTES,
            "--append makes the kernel's command line longer than {MAX_KERNEL_ARGUMENT_BYTES} bytes"
        );
        let kernels = options.kernel.iter().map(|choice| Kernel::find(cache, choice));
        let kernels = kernels.collect::<Result<Vec<_>>>()?;
        let qemu = Qemu::find(cache)?;
        let accelerator = match options.accel {
            Some(Accelerator::Kvm) => {
                ensure!(qemu::cpu_can_virtualize()?, "--accel kvm needs a CPU with vmx or svm");
                Accelerator::Kvm
            }
            Some(Accelerator::Tcg) => Accelerator::Tcg,
            None => qemu.best_accelerator(&kernels[0])?,
        };
        Ok(Self {
            options,
            qemu,
            accelerator,
            kernels,
            modules,
            root: cache.root(&options.package)?,
            script_folder: job.folder(),
            share,
        })
    }

    fn kernel(&self, guest: u8) -> &Kernel {
        &self.kernels[usize::from(guest).min(self.kernels.len() - 1)]
    }

    pub fn modules(&self, guest: u8) -> &[Module] {
        &self.modules[usize::from(guest)]
    }

    pub fn write_images(&self, run: &RunFolder) -> Result<()> {
        let busybox = self.root.join("busybox");
        for guest in 0..self.options.guests {
            let (kernel, modules) = (self.kernel(guest), self.modules(guest));
            for module in modules {
                module.check_fits(kernel)?;
                run.add_module(guest, module)?;
            }
            initramfs::write(&run.initramfs(guest), &busybox, kernel, modules)?;
            if self.options.root.is_some() {
                // The user's root need not have it.
                fs::copy(&busybox, run.guest(guest).join("bin/busybox"))?;
            }
        }
        if let Some(folder) = &self.options.root {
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
        add_nic(&mut command, nic, index, self.options.iommu);
        command.args(["-device", LAB_PORT]);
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
        // An ELF file would start sooner, but QEMU loads one again when a guest wakes from a suspend.
        command.arg("-kernel").arg(&self.kernel(index).image);
        command.arg("-initrd").arg(run.initramfs(index));
        command.arg("-append").arg(kernel_arguments(self.options));
    }

    fn add_storage(&self, command: &mut Command, run: &RunFolder, index: u8) {
        let drive = "if=virtio,format=raw,snapshot=on,file.driver=file,file.filename=";
        let root =
            self.options.root.as_ref().map_or(self.root.join("root.ext4"), |_| run.own_root());
        command.arg("-drive").arg(with_path(drive, &root));

        let read_only = "security_model=none,readonly=on";
        let (own, no_modules) = (run.guest(index), run.no_modules());
        let modules = self.kernel(index).modules.as_ref().unwrap_or(&no_modules);
        let folders = [
            Some(("lab", own.as_path(), read_only)),
            Some(("modules", modules.as_path(), read_only)),
            self.script_folder.map(|folder| ("script", folder, read_only)),
            self.share.map(|folder| ("share", folder.path(), writable(folder))),
        ];
        for (function, (tag, folder, access)) in folders.into_iter().flatten().enumerate() {
            let options = format!("local,id={tag},multidevs=remap,{access},path=");
            command.arg("-fsdev").arg(with_path(&options, folder));
            let device = format!("virtio-9p-pci,fsdev={tag},mount_tag={tag}");
            add_spared(command, &device, function);
        }
        process::forbid_keeping_setuid(command);
    }
}

fn kernel_arguments(options: &Options) -> String {
    let mut arguments = vec![KERNEL_ARGUMENTS];
    arguments.extend(options.iommu.then_some("intel_iommu=on"));
    arguments.extend(options.gdb.map(|_| "nokaslr"));
    arguments.extend(options.append.iter().map(String::as_str));
    arguments.join(" ")
}

/// Whatever a guest makes is a plain file or folder on the host. QEMU notes the owner, the mode
/// and the kind that guests see in extended attributes, or where there are none in hidden files.
fn writable(share: &Folder) -> &'static str {
    if share.has_extended_attributes() {
        "security_model=mapped-xattr,fmode=0666,dmode=0777"
    } else {
        "security_model=mapped-file,fmode=0666,dmode=0777"
    }
}

/// Adds a device that is spared the reset of a suspend, which takes a place behind a port. 9P does
/// not outlive a reset, and on Linux 7.3 neither does a serial port.
fn add_spared(command: &mut Command, device: &str, function: usize) {
    let place = format!("bus=lab-port,addr=0.{function},multifunction=on");
    command.args(["-device", &format!("{device},{place},x-pcie-pm-no-soft-reset=on")]);
}

fn add_nic(command: &mut Command, nic: &Nic, index: u8, iommu: bool) {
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
            json!({
                "driver": "virtio-net-pci", "bus": "nic-port", "netdev": "net", "mac": mac,
                "romfile": "", "iommu_platform": iommu,
            })
        }
    };
    command.args(["-device", "pcie-root-port,id=nic-port,chassis=1"]);
    if let Some(netdev) = netdev {
        command.args(["-netdev", &netdev.to_string()]);
    }
    command.args(["-device", &device.to_string()]);
}

/// They append, as the logs may have been another QEMU's before.
fn add_terminals(command: &mut Command, terminals: &Terminals) {
    let console = process::pass_on(command, terminals.console);
    command.args(["-chardev", &format!("file,id=console,append=on,path=/proc/self/fd/{console}")]);
    command.args(["-serial", "chardev:console"]);

    add_spared(command, "virtio-serial-pci,max_ports=3", LAST_FUNCTION);
    let output = process::pass_on(command, terminals.output);
    let kind =
        if terminals.interactive { "stdio,signal=off,logfile" } else { "file,append=on,path" };
    command.args(["-chardev", &format!("{kind}=/proc/self/fd/{output},id=output")]);
    command.args(["-device", "virtconsole,chardev=output"]);
    for (name, socket) in [("wasmnic-lab", terminals.channel), ("wasmnic-orders", terminals.orders)]
    {
        let socket = process::pass_on(command, socket);
        command.args(["-chardev", &format!("socket,id={name},fd={socket}")]);
        command.args(["-device", &format!("virtserialport,chardev={name},name={name}")]);
    }
}

/// Appends a path to a QEMU option list, in which a comma is written twice.
fn with_path(options: &str, path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec([options.as_bytes(), &pieces.join(&b",,"[..])].concat())
}
