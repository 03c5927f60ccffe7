//! The QEMU command line of a guest: its board, and what a run connects to that.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::board::{self, Board, CHANNELS, FOLDERS, READ_ONLY};
use crate::cache::{self, Cache};
use crate::cli::Options;
use crate::config;
use crate::extra_drivers::kernel_for;
use crate::folder::Folder;
use crate::initramfs;
use crate::job::Job;
use crate::kernel::Kernel;
use crate::module::{self, Module};
use crate::network::Nic;
use crate::process::{self, Interruption};
use crate::run_folder::RunFolder;
use crate::side_network;
use crate::snapshot::{Drivers, Shelf, Snapshot, Template};

/// The file is sparse.
const OWN_ROOT_SIZE: &str = "32G";

/// It lies between the first NIC's port and the lab's, and buses are numbered in that order.
const FURTHER_PORTS_SLOT: u8 = 0x10;

/// What all guests of a run have in common.
pub struct Machine<'a> {
    options: &'a Options,
    board: Board<'a>,
    /// The last serves all further guests.
    kernels: Vec<Kernel>,
    /// For each guest.
    modules: Vec<Vec<Module>>,
    /// For each guest.
    snapshots: Vec<Option<Arc<Snapshot>>>,
    script_folder: Option<&'a Path>,
    /// Of each guest's NIC.
    devices: Vec<String>,
    share: Option<&'a Folder>,
    monitors: Option<PathBuf>,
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
        let devices = config::devices(options);
        let has_side_network = devices.iter().any(|it| side_network::is_needed_by(it));
        ensure!(options.nics == 1 || !has_side_network, "a guest with an efa NIC has no other");
        let kernels = options.kernel.iter().map(|it| kernel_for(cache, it, &devices));
        let kernels = kernels.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            options,
            board: Board::prepare(cache, options, &kernels[0])?,
            kernels,
            modules,
            snapshots: Vec::new(),
            script_folder: job.folder(),
            devices,
            share,
            monitors: options.monitor.as_ref().map(path::absolute).transpose()?,
        })
    }

    fn kernel(&self, guest: u8) -> &Kernel {
        &self.kernels[usize::from(guest).min(self.kernels.len() - 1)]
    }

    pub fn modules(&self, guest: u8) -> &[Module] {
        &self.modules[usize::from(guest)]
    }

    pub fn write_images(&self, run: &RunFolder) -> Result<()> {
        let busybox = self.board.busybox();
        for guest in 0..self.options.guests {
            let (kernel, modules) = (self.kernel(guest), self.modules(guest));
            for module in modules {
                module.check_fits(kernel)?;
                run.add_module(guest, module)?;
            }
            initramfs::write(&run.initramfs(guest), &busybox, kernel, modules, None)?;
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

    pub fn fetch_snapshots(&mut self, shelf: &Shelf, nics: &[Nic], interruption: &Interruption) {
        let template = |(guest, nic): (u8, &Nic)| {
            let drivers = if nic.is_mlx5() { Drivers::Mlx5 } else { Drivers::None };
            Template::new(&self.board, self.kernel(guest), self.modules(guest), drivers)
        };
        let templates = Vec::from_iter((0..).zip(nics).map(template));
        self.snapshots = shelf.fetch(&templates, interruption);
    }

    pub fn snapshot(&self, guest: u8) -> Option<&Snapshot> {
        self.snapshots[usize::from(guest)].as_deref()
    }

    /// Returns whether the guest had one.
    pub fn discard_snapshot(&mut self, guest: u8) -> bool {
        self.snapshots[usize::from(guest)].take().inspect(|it| it.discard()).is_some()
    }

    pub fn command(&self, run: &RunFolder, index: u8, nic: &Nic, terminals: &Terminals) -> Command {
        let disk = self.options.root.as_ref().map_or(self.board.stock_disk(), |_| run.own_root());
        let mut command = self.board.command(self.kernel(index), &run.initramfs(index), &disk);
        command.current_dir(run.path());
        // wasmnic can only reach memory that is shared.
        let ram = format!("memory-backend-memfd,id=ram,size={}M,share=on", self.options.memory);
        command.args(["-object", &ram]);
        add_nic(&mut command, nic, index, self.options.iommu);
        self.add_folders(&mut command, run, index);
        if let Some(snapshot) = self.snapshot(index) {
            snapshot.load_in(&mut command);
        }
        if let Some(first_port) = self.options.gdb {
            let address = format!("127.0.0.1:{}", first_port + u16::from(index));
            eprintln!("wasmnic-lab: guest {index} waits for gdb's `target remote {address}`");
            command.args(["-S", "-gdb", &format!("tcp:{address}")]);
        }
        if let Some(folder) = &self.monitors {
            let socket = folder.join(format!("guest{index}.monitor"));
            let options = board::with_path("socket,id=monitor,server=on,wait=off,path=", &socket);
            command.arg("-chardev").arg(options).args(["-mon", "monitor"]);
        }
        add_terminals(&mut command, terminals);
        side_network::connect(&mut command, &self.devices, index);
        command.args(&self.options.qemu_arg);
        command
    }

    fn add_folders(&self, command: &mut Command, run: &RunFolder, index: u8) {
        let (own, empty) = (run.guest(index), run.empty_folder());
        let folders = [
            Some((own.as_path(), READ_ONLY)),
            self.kernel(index).modules.as_deref().map(|folder| (folder, READ_ONLY)),
            self.script_folder.map(|folder| (folder, READ_ONLY)),
            self.share.map(|folder| (folder.path(), writable(folder))),
        ];
        for (tag, folder) in FOLDERS.into_iter().zip(folders) {
            let (folder, access) = folder.unwrap_or((&empty, READ_ONLY));
            board::add_folder(command, tag, folder, access);
        }
        process::forbid_keeping_setuid(command);
    }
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
        Nic::VfioUser { socket, .. } => {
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
    if let Some(netdev) = netdev {
        command.args(["-netdev", &netdev.to_string()]);
    }
    command.args(["-device", &device.to_string()]);
    let Nic::VfioUser { further, .. } = nic else { return };
    for (number, socket) in (1..).zip(further) {
        let (port, slot) = (format!("nic-port{number}"), FURTHER_PORTS_SLOT + number);
        let chassis = 1 + number;
        command.args([
            "-device",
            &format!("pcie-root-port,id={port},chassis={chassis},addr={slot:x}"),
        ]);
        let device = json!({"driver": "vfio-user-pci", "bus": port, "socket": unix(socket)});
        command.args(["-device", &device.to_string()]);
    }
}

/// They append, as the logs may have been another QEMU's before.
fn add_terminals(command: &mut Command, terminals: &Terminals) {
    let console = process::pass_on(command, terminals.console);
    command.args(["-chardev", &format!("file,id=console,append=on,path=/proc/self/fd/{console}")]);
    let output = process::pass_on(command, terminals.output);
    let kind =
        if terminals.interactive { "stdio,signal=off,logfile" } else { "file,append=on,path" };
    command.args(["-chardev", &format!("{kind}=/proc/self/fd/{output},id=output")]);
    for (name, socket) in CHANNELS.into_iter().zip([terminals.channel, terminals.orders]) {
        let socket = process::pass_on(command, socket);
        command.args(["-chardev", &format!("socket,id={name},fd={socket}")]);
    }
}
