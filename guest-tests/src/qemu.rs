//! Finds a QEMU that speaks vfio-user, and the best accelerator that works.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use tempfile::NamedTempFile;

use crate::cache::Cache;
use crate::cli::Accelerator;
use crate::kernel::Kernel;
use crate::process::{self, POLL_INTERVAL, Process};

const PROGRAM: &str = "qemu-system-x86_64";

/// 10.1.0 has `vfio-user-pci`, but with a regression.
const OLDEST_VERSION: [u32; 3] = [10, 1, 1];

/// Told that byte-wise string instructions are fast, a guest clears and copies all memory with them.
/// With 40 bits of address, the BIOS puts large BARs into a range that this AMD model reserves.
const TCG_CPU: &str = "max,erms=off,fsrm=off,fsrs=off,fsrc=off,fzrm=off,phys-bits=42";

const KVM_PROBE_TIME: Duration = Duration::from_secs(5);

pub enum Qemu {
    Host,
    Cached(PathBuf),
}

impl Qemu {
    pub fn find(cache: &Cache) -> Result<Self> {
        if host_qemu_fits() { Ok(Self::Host) } else { cache.qemu().map(Self::Cached) }
    }

    pub fn program(&self) -> Result<PathBuf> {
        match self {
            Self::Host => Ok(which::which(PROGRAM)?),
            Self::Cached(folder) => Ok(folder.join("usr/bin").join(PROGRAM)),
        }
    }

    /// A command for a machine with no devices.
    pub fn command(&self, accelerator: Accelerator) -> Command {
        let mut command = match self {
            Self::Host => Command::new(PROGRAM),
            Self::Cached(folder) => {
                let libraries = folder.join("usr/lib/x86_64-linux-gnu");
                let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
                command.arg("--library-path").arg(&libraries);
                command.arg(folder.join("usr/bin").join(PROGRAM));
                command.arg("-L").arg(folder.join("usr/share/qemu"));
                command.arg("-L").arg(folder.join("usr/share/seabios"));
                command.env("QEMU_MODULE_DIR", libraries.join("qemu"));
                command
            }
        };
        command.args(["-nodefaults", "-no-user-config", "-display", "none"]);
        command.args(match accelerator {
            Accelerator::Kvm => ["-accel", "kvm", "-cpu", "host"],
            Accelerator::Tcg => ["-accel", "tcg", "-cpu", TCG_CPU],
        });
        command
    }

    /// In a nested VM `/dev/kvm` can open and yet run no guest, so this starts a kernel on it.
    pub fn best_accelerator(&self, kernel: &Kernel) -> Result<Accelerator> {
        if !cpu_can_virtualize()? {
            return Ok(Accelerator::Tcg);
        }

        let console = NamedTempFile::new()?;
        let mut probe = Process::spawn(
            self.command(Accelerator::Kvm)
                .args(["-m", "256", "-no-reboot", "-serial", "stdio"])
                .args(["-append", "earlyprintk=serial", "-kernel"])
                .arg(&kernel.image)
                .stdin(Stdio::null())
                .stdout(console.reopen()?)
                .stderr(Stdio::null()),
        )?;
        let deadline = Instant::now() + KVM_PROBE_TIME;
        while probe.exit_status()?.is_none() && Instant::now() < deadline {
            if String::from_utf8_lossy(&fs::read(&console)?).contains("Linux version") {
                return Ok(Accelerator::Kvm);
            }
            sleep(POLL_INTERVAL);
        }
        Ok(Accelerator::Tcg)
    }
}

pub fn cpu_can_virtualize() -> Result<bool> {
    let cpu = fs::read_to_string("/proc/cpuinfo")?;
    Ok(cpu.split_whitespace().any(|flag| matches!(flag, "vmx" | "svm")))
}

fn host_qemu_fits() -> bool {
    let ask = |arguments: &[&str]| process::output(Command::new(PROGRAM).args(arguments));
    let has_devices =
        |list: String| list.contains("vfio-user-pci") && list.contains("virtio-9p-pci");
    ask(&["--version"]).is_ok_and(|banner| is_new_enough(&banner))
        && ask(&["-device", "help"]).is_ok_and(has_devices)
}

fn is_new_enough(banner: &str) -> bool {
    let version = banner.split_whitespace().nth(3).unwrap_or_default();
    let numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    numbers.ge(OLDEST_VERSION)
}

#[cfg(test)]
mod tests {
    use super::is_new_enough;

    #[test]
    fn versions_compare_by_number() {
        assert!(is_new_enough("QEMU emulator version 10.1.1\nCopyright"));
        assert!(is_new_enough("QEMU emulator version 11.0.0 (Debian 1:11.0.0+ds-1)"));
        assert!(!is_new_enough("QEMU emulator version 10.1.0"));
        assert!(!is_new_enough("QEMU emulator version 9.2.4"));
        assert!(!is_new_enough("something else"));
    }
}
