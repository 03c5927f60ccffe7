//! What joins the guests: wasmnic, or for the Soft-RoCE baseline a plain socket.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::cli::{DEFAULT_MTU, Options};
use crate::folder::Folder;
use crate::logs::{EMULATOR_LOG, Log};
use crate::process::{self, Process};
use crate::verdict::Failure;

/// Long enough to compile every plugin on a busy machine.
const TIME_TO_LISTEN: Duration = Duration::from_secs(120);

/// How `wasmnic serve` ends after a report under `--strict`, and after a plugin's unasked crash.
const HAS_REPORTS: i32 = 3;
const PLUGIN_CRASHED: i32 = 4;

/// A guest's NIC. Sockets are named relative to the run folder, where QEMU and wasmnic both run,
/// which keeps them below the 108 bytes that a socket's path may have.
pub enum Nic {
    VfioUser {
        socket: String,
        device: String,
        /// The sockets of the guest's other NICs.
        further: Vec<String>,
    },
    VirtioConnecting {
        socket: String,
    },
    VirtioListening {
        socket: String,
    },
    VirtioAlone,
}

impl Nic {
    pub fn is_mlx5(&self) -> bool {
        matches!(self, Self::VfioUser { device, .. } if device == "mlx5")
    }

    fn sockets(&self) -> Vec<&String> {
        match self {
            Self::VfioUser { socket, further, .. } => further.iter().chain([socket]).collect(),
            Self::VirtioConnecting { socket } | Self::VirtioListening { socket } => vec![socket],
            Self::VirtioAlone => Vec::new(),
        }
    }
}

pub fn soft_roce_nics(guests: u8) -> Result<Vec<Nic>> {
    let socket = || "wire.sock".to_owned();
    Ok(match guests {
        1 => vec![Nic::VirtioAlone],
        2 => vec![
            Nic::VirtioListening { socket: socket() },
            Nic::VirtioConnecting { socket: socket() },
        ],
        _ => bail!("--soft-roce joins at most two guests"),
    })
}

/// What `wasmnic check --json` prints.
#[derive(Deserialize)]
struct Topology {
    nics: Vec<NicEntry>,
    ports: Vec<PortEntry>,
}

#[derive(Deserialize)]
struct NicEntry {
    name: String,
    device: String,
    link_layer: String,
}

#[derive(Deserialize)]
struct PortEntry {
    socket: Option<String>,
}

pub struct Emulator {
    program: PathBuf,
    process: Process,
    log: Log,
    sockets: Vec<PathBuf>,
    started: Instant,
}

impl Emulator {
    /// Starts wasmnic, and says which NIC each guest gets.
    pub fn start(options: &Options, run_folder: &Path, logs: &Folder) -> Result<(Self, Vec<Nic>)> {
        let program = find_program()?;
        let config = match &options.config {
            Some(config) => path::absolute(config)?,
            None => write_default_config(run_folder, options)?,
        };
        let topology =
            process::output(Command::new(&program).arg("check").arg(&config).arg("--json"))?;
        let topology =
            serde_json::from_str(&topology).context("cannot read `wasmnic check --json`")?;
        let nics = assign_nics(topology, options)?;
        let has_driver = nics.iter().any(|nic| matches!(nic, Nic::VfioUser { .. }));
        ensure!(has_driver || !options.strict, "--strict checks nothing: the config has no NIC");

        let log = Log::create(logs, EMULATOR_LOG)?;
        let mut command = Command::new(&program);
        command.arg("serve").arg(config).args(["--dir", "."]);
        let Options { capture, trace, record, .. } = options;
        for (flag, file) in [("--capture", capture), ("--trace", trace), ("--record", record)] {
            if let Some(file) = file {
                command.arg(flag).arg(path::absolute(file)?);
            }
        }
        command.args(options.trace_filter.iter().map(|it| format!("--trace-filter={it}")));
        command.args(options.strict.then_some("--strict"));
        // In a group of its own it outlasts Ctrl-C, so that no guest sees its NIC vanish.
        command.current_dir(run_folder).process_group(0);
        command.stdin(Stdio::null()).stdout(log.spool().writer()?).stderr(log.spool().writer()?);
        let process = Process::spawn(&mut command)?;

        let sockets = nics.iter().flat_map(Nic::sockets).map(|name| run_folder.join(name));
        let sockets = sockets.collect();
        Ok((Self { program, process, log, sockets, started: Instant::now() }, nics))
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Whether every guest's NIC can be connected to.
    pub fn is_listening(&mut self) -> Result<bool> {
        self.check_running()?;
        let Some(missing) = self.sockets.iter().find(|socket| !socket.exists()) else {
            return Ok(true);
        };
        let is_in_time = self.started.elapsed() < TIME_TO_LISTEN;
        ensure!(is_in_time, "wasmnic did not create {}", missing.display());
        Ok(false)
    }

    pub fn check_running(&mut self) -> Result<()> {
        let status = self.process.exit_status()?;
        self.log.new_lines()?;
        if let Some(status) = status {
            self.show_log();
            bail!("wasmnic ended early with {status}: {}", self.cause());
        }
        Ok(())
    }

    pub fn show_log(&self) {
        self.log.show(None);
    }

    /// Returns what wasmnic holds against the run.
    pub fn stop(&mut self) -> Result<Option<Failure>> {
        let status = self.process.stop()?;
        self.log.finish()?;
        let cause = self.cause();
        Ok(match status.code() {
            Some(0) => None,
            Some(HAS_REPORTS) => {
                Some(Failure::finding(format!("the driver checker has reports: {cause}")))
            }
            Some(PLUGIN_CRASHED) => Some(Failure::finding(format!("a plugin crashed: {cause}"))),
            _ => Some(Failure::broken(format!("wasmnic ended with {status}: {cause}"))),
        })
    }

    fn cause(&self) -> &str {
        self.log.last_line().trim_start_matches("wasmnic: ")
    }
}

fn find_program() -> Result<PathBuf> {
    let beside_lab = env::current_exe()?.with_file_name("wasmnic");
    let name = env::var_os("WASMNIC")
        .or_else(|| beside_lab.exists().then(|| beside_lab.into()))
        .unwrap_or_else(|| OsString::from("wasmnic"));
    which::which(&name).with_context(|| {
        format!("cannot find {}: set WASMNIC to the wasmnic binary", name.display())
    })
}

fn write_default_config(run_folder: &Path, options: &Options) -> Result<PathBuf> {
    let path = run_folder.join("wasmnic.toml");
    let device = if options.is_physical { "device.identity = \"connectx-6-dx\"\n" } else { "" };
    let tables =
        (0..options.all_nics()).map(|index| format!("[[nic]]\nname = \"nic{index}\"\n{device}"));
    fs::write(&path, tables.collect::<String>())?;
    Ok(path)
}

fn assign_nics(topology: Topology, options: &Options) -> Result<Vec<Nic>> {
    if topology.nics.iter().any(|nic| nic.link_layer == "infiniband") {
        ensure!(options.mtu == DEFAULT_MTU, "--mtu is for Ethernet; here opensm sets the MTU");
    } else {
        ensure!(!options.no_opensm, "--no-opensm is for InfiniBand, and the config has none");
    }
    let (guests, socket) = (options.guests, |nic: &NicEntry| format!("{}.sock", nic.name));
    let nics = topology.nics.chunks_exact(options.nics.into()).map(|own| Nic::VfioUser {
        socket: socket(&own[0]),
        device: own[0].device.clone(),
        further: own[1..].iter().map(socket).collect(),
    });
    let sockets = topology.ports.into_iter().filter_map(|port| port.socket);
    let ports = sockets.map(|socket| Nic::VirtioConnecting { socket });
    let assigned: Vec<_> = nics.chain(ports).take(guests.into()).collect();
    ensure!(
        assigned.len() == usize::from(guests),
        "the config has NICs and listening stream ports for {} of the {guests} guests",
        assigned.len()
    );
    Ok(assigned)
}
