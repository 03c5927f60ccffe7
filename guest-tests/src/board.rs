//! A guest's hardware, as far as it is the same in every run. A snapshot holds the state of just this.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cache::Cache;
use crate::cli::{Accelerator, Options};
use crate::kernel::Kernel;
use crate::qemu::{self, Qemu};

/// An oops must end the run. The rest skips boot work that a throwaway guest has no use for.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=5 oops=panic panic=0 \
    mitigations=off cryptomgr.notests no_timer_check tsc=reliable noreplace-smp";

/// x86 cuts off the rest.
const MAX_KERNEL_ARGUMENT_BYTES: usize = 2047;

/// For the lab's own devices. It is in the last free slot, so that no other bus changes its number.
const LAB_PORT: &str = "pcie-root-port,id=lab-port,chassis=255,addr=1e,hotplug=off";
const LAST_FUNCTION: usize = 7;

/// The host's folders that a guest can mount.
pub const FOLDERS: [&str; 4] = ["lab", "modules", "script", "share"];

/// The serial ports on which a guest and the lab talk.
pub const CHANNELS: [&str; 2] = ["wasmnic-lab", "wasmnic-orders"];

pub struct Board<'a> {
    pub options: &'a Options,
    pub qemu: Qemu,
    pub accelerator: Accelerator,
    /// The cache's entry.
    root: PathBuf,
}

impl<'a> Board<'a> {
    /// The kernel serves to try KVM.
    pub fn prepare(cache: &Cache, options: &'a Options, kernel: &Kernel) -> Result<Self> {
        ensure!(
            kernel_arguments(options).len() <= MAX_KERNEL_ARGUMENT_BYTES,
            "--append makes the kernel's command line longer than {MAX_KERNEL_ARGUMENT_BYTES} bytes"
        );
        let qemu = Qemu::find(cache)?;
        let accelerator = match options.accel {
            Some(Accelerator::Kvm) => {
                ensure!(qemu::cpu_can_virtualize()?, "--accel kvm needs a CPU with vmx or svm");
                Accelerator::Kvm
            }
            Some(Accelerator::Tcg) => Accelerator::Tcg,
            None => qemu.best_accelerator(kernel)?,
        };
        Ok(Self { options, qemu, accelerator, root: cache.root(&options.package)? })
    }

    pub fn busybox(&self) -> PathBuf {
        self.root.join("busybox")
    }

    pub fn stock_disk(&self) -> PathBuf {
        self.root.join("root.ext4")
    }

    /// The caller adds a device on the bus `nic-port`, and the host's side of the rest: the memory
    /// `ram`, the [`FOLDERS`], and the character devices `console`, `output` and [`CHANNELS`].
    pub fn command(&self, kernel: &Kernel, initramfs: &Path, disk: &Path) -> Command {
        let mut command = self.qemu.command(self.accelerator);
        command.args(["-machine", "q35,memory-backend=ram,sata=off,smbus=off,i8042=off"]);
        command.args(["-smp", &self.options.cpus.to_string()]);
        if self.options.iommu {
            command.args(["-device", "intel-iommu,caching-mode=on"]);
        }
        // It has guests from one snapshot draw different random numbers.
        command.args(["-device", "vmgenid"]);

        // An ELF file would start sooner, but QEMU loads one again when a guest wakes from a suspend.
        command.arg("-kernel").arg(&kernel.image).arg("-initrd").arg(initramfs);
        command.arg("-append").arg(kernel_arguments(self.options));
        let drive = "if=virtio,format=raw,snapshot=on,file.driver=file,file.filename=";
        command.arg("-drive").arg(with_path(drive, disk));

        command.args(["-device", "pcie-root-port,id=nic-port,chassis=1", "-device", LAB_PORT]);
        for (function, tag) in FOLDERS.into_iter().enumerate() {
            let device = format!("virtio-9p-pci,fsdev={tag},mount_tag={tag}");
            add_spared(&mut command, &device, function);
        }
        add_spared(&mut command, "virtio-serial-pci,max_ports=3", LAST_FUNCTION);
        command.args(["-serial", "chardev:console", "-device", "virtconsole,chardev=output"]);
        for name in CHANNELS {
            command.args(["-device", &format!("virtserialport,chardev={name},name={name}")]);
        }
        command
    }
}

fn kernel_arguments(options: &Options) -> String {
    let mut arguments = vec![KERNEL_ARGUMENTS];
    arguments.extend(options.iommu.then_some("intel_iommu=on"));
    arguments.extend(options.gdb.map(|_| "nokaslr"));
    arguments.extend(options.append.iter().map(String::as_str));
    arguments.join(" ")
}

/// Adds a device that is spared the reset of a suspend, which takes a place behind a port. 9P does
/// not outlive a reset, and on Linux 7.3 neither does a serial port.
fn add_spared(command: &mut Command, device: &str, function: usize) {
    let place = format!("bus=lab-port,addr=0.{function},multifunction=on");
    command.args(["-device", &format!("{device},{place},x-pcie-pm-no-soft-reset=on")]);
}

pub const READ_ONLY: &str = "security_model=none,readonly=on";

/// Gives the host's side of one of the [`FOLDERS`].
pub fn add_folder(command: &mut Command, tag: &str, folder: &Path, access: &str) {
    let options = format!("local,id={tag},multidevs=remap,{access},path=");
    command.arg("-fsdev").arg(with_path(&options, folder));
}

/// Appends a path to a QEMU option list, in which a comma is written twice.
pub fn with_path(options: &str, path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec([options.as_bytes(), &pieces.join(&b",,"[..])].concat())
}
