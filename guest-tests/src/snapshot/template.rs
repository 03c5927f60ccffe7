//! The guest that boots in order to be saved. `guest/template` is what it runs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::file::{FORMAT, Snapshot};
use crate::board::{self, Board, CHANNELS, FOLDERS, READ_ONLY};
use crate::cli::{Accelerator, Options};
use crate::initramfs;
use crate::kernel::Kernel;
use crate::kernel_log::{PANIC_MARK, WARNING_MARK};
use crate::module::Module;
use crate::process::Process;

/// In the template's folder.
const PARTIAL_FILE: &str = "partial";
const INITRAMFS: &str = "initramfs";
const CONSOLE_LOG: &str = "console.log";
const QEMU_LOG: &str = "qemu.log";

const READY_MARK: &str = "ready to be saved";

type Wait<'a> = &'a dyn Fn() -> Result<()>;

/// The modules that it loads. They have no device to probe yet.
#[derive(Clone, Copy)]
pub enum Drivers {
    None,
    Mlx5,
}

pub struct Template<'a> {
    board: &'a Board<'a>,
    kernel: &'a Kernel,
    drivers: Drivers,
}

impl<'a> Template<'a> {
    /// Returns nothing if the start of the boot is the user's concern, or quick anyway.
    pub fn new(
        board: &'a Board,
        kernel: &'a Kernel,
        rebuilt: &[Module],
        drivers: Drivers,
    ) -> Option<Self> {
        let Options { root, gdb, append, iommu, qemu_arg, no_nic_up, nics, .. } = board.options;
        let is_stock = kernel.is_debian && root.is_none() && !initramfs::has_any(kernel, rebuilt);
        let is_plain =
            gdb.is_none() && append.is_empty() && qemu_arg.is_empty() && !iommu && *nics == 1;
        let is_slow = matches!(board.accelerator, Accelerator::Tcg);
        let drivers = if *no_nic_up || !rebuilt.is_empty() { Drivers::None } else { drivers };
        (is_stock && is_plain && is_slow).then_some(Self { board, kernel, drivers })
    }

    /// It changes with anything that the saved guest depends on.
    pub fn name(&self) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        (format!("{:?}", self.command()), initramfs::INIT, self.script()).hash(&mut hasher);
        // A guest's time stamp counter is the host's, and the guest has measured its rate.
        let cpu = fs::read_to_string("/proc/cpuinfo")?;
        for key in ["model name", "bogomips"] {
            cpu.lines().find(|line| line.starts_with(key)).hash(&mut hasher);
        }
        for file in [&self.board.qemu.program()?, &self.kernel.image, &self.board.stock_disk()] {
            let metadata = file.metadata()?;
            (metadata.len(), metadata.modified()?).hash(&mut hasher);
        }
        Ok(format!("{:016x}", hasher.finish()))
    }

    /// Works in `folder`. `wait` lets a moment pass, or says why not.
    pub fn boot_and_save(&self, folder: &Path, destination: &Path, wait: Wait) -> Result<()> {
        let saved = self.boot(folder, wait).and_then(|console| {
            Snapshot::seal(&folder.join(PARTIAL_FILE), console.as_bytes())?;
            Ok(fs::rename(folder.join(PARTIAL_FILE), destination)?)
        });
        for name in [INITRAMFS, PARTIAL_FILE] {
            let _ = fs::remove_file(folder.join(name));
        }
        saved
    }

    /// Returns what the console has shown.
    fn boot(&self, folder: &Path, wait: Wait) -> Result<String> {
        let at = |name| folder.join(name);
        let (busybox, script) = (self.board.busybox(), self.script());
        initramfs::write(&at(INITRAMFS), &busybox, self.kernel, &[], Some(&script))?;
        File::create(at(CONSOLE_LOG))?;
        File::create(at(PARTIAL_FILE))?;
        let (log, (monitor_input, mut monitor)) = (File::create(at(QEMU_LOG))?, io::pipe()?);
        let mut command = self.command();
        command.current_dir(folder).process_group(0);
        command.stdin(monitor_input).stdout(log.try_clone()?).stderr(log);
        let mut qemu = Process::spawn(&mut command)?;

        let mut await_mark = |log, mark, bad_marks: &[&str]| loop {
            let text = String::from_utf8_lossy(&fs::read(at(log))?).into_owned();
            ensure!(qemu.exit_status()?.is_none(), "{} says why", at(QEMU_LOG).display());
            ensure!(
                !bad_marks.iter().any(|it| text.contains(it)),
                "{} says why",
                at(log).display()
            );
            if let Some((before, _)) = text.split_once(mark) {
                return Ok(before.to_owned());
            }
            wait()?;
        };
        // A guest that has had a warning is not saved, so that the run sees it for itself.
        let console = await_mark(CONSOLE_LOG, READY_MARK, &[WARNING_MARK, PANIC_MARK])?;
        for (name, arguments) in [
            ("qmp_capabilities", json!({})),
            (
                "migrate-set-capabilities",
                json!({"capabilities": [{"capability": "events", "state": true}]}),
            ),
            ("migrate-set-parameters", json!({"max-bandwidth": 1_u64 << 40})),
            ("migrate", json!({"uri": format!("file:{PARTIAL_FILE}")})),
        ] {
            writeln!(monitor, "{}", json!({"execute": name, "arguments": arguments}))?;
        }
        await_mark(QEMU_LOG, r#""completed""#, &[r#""failed""#, r#""error""#])?;
        Ok(console)
    }

    fn script(&self) -> String {
        let drivers = match self.drivers {
            Drivers::None => "",
            Drivers::Mlx5 => "mlx5_core mlx5_ib rdma_ucm",
        };
        format!("drivers='{drivers}'\n{}", include_str!("../guest/template"))
    }

    fn command(&self) -> Command {
        let Self { board, kernel, .. } = self;
        let mut command = board.command(kernel, INITRAMFS.as_ref(), &board.stock_disk());
        let ram = format!("memory-backend-ram,id=ram,size={}M", board.options.memory);
        command.args(["-object", &ram, "-qmp", "stdio"]).args(FORMAT);
        // A port that was empty at the start stays switched off. QEMU saves nothing of this device.
        command.args(["-device", "pci-testdev,bus=nic-port"]);
        for tag in FOLDERS {
            let modules = kernel.modules.as_deref().filter(|_| tag == "modules");
            board::add_folder(&mut command, tag, modules.unwrap_or(".".as_ref()), READ_ONLY);
        }
        command.args(["-chardev", &format!("file,id=console,path={CONSOLE_LOG}")]);
        for name in CHANNELS.into_iter().chain(["output"]) {
            command.args(["-chardev", &format!("null,id={name}")]);
        }
        command
    }
}
