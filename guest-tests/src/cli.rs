//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, FromArgMatches, Parser, Subcommand, ValueEnum, value_parser};

use crate::extra_drivers;
use crate::kernel::KernelChoice;
use crate::module::ModuleChoice;

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Boot guests, run a script in each, and exit with the result
    Run {
        #[command(flatten)]
        options: Options,
        /// The script and its arguments
        #[arg(value_name = "SCRIPT", required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Boot guests and give a prompt in the first
    Shell {
        #[command(flatten)]
        options: Options,
        /// A script for the other guests, and its arguments
        #[arg(value_name = "SCRIPT", trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Boot guests and keep them, for `exec` in this folder
    Start {
        #[command(flatten)]
        options: Options,
        /// End the lab when no script has run for this long
        #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = value_parser!(u32).range(1..))]
        idle: u32,
    },
    /// Run a script in this folder's kept guests, and exit with the result
    Exec {
        /// Run it in this guest only
        #[arg(long, value_name = "INDEX")]
        guest: Option<u8>,
        /// Fail if it takes longer than this
        #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
        timeout: u32,
        /// Run this bash command in place of a script
        #[arg(short = 'c', value_name = "COMMAND", conflicts_with = "command")]
        text: Option<String>,
        /// The script, which is in or below this folder, and its arguments
        #[arg(value_name = "SCRIPT", required_unless_present = "text", trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// End this folder's kept guests
    Stop,
    /// Run rdma-core's tests in one guest
    RdmaCore {
        #[command(flatten)]
        options: Options,
        /// Lines of `pass NAME` and `excused NAME REASON`; no other test may fail
        #[arg(long, value_name = "FILE")]
        expected: Option<PathBuf>,
        /// Run only every other test, so that two labs can share the work
        #[arg(long, value_parser = ["first", "second"])]
        half: Option<String>,
        /// Run only the tests whose names contain one of these
        #[arg(value_name = "PART")]
        only: Vec<String>,
    },
    /// Run the kernel's tests for network drivers, in one guest with two NICs
    #[command(
        mut_arg("kernel", |it| it.default_value("new")),
        mut_arg("cpus", |it| it.default_value("4")),
        mut_arg("memory", |it| it.default_value("2048")),
        mut_arg("timeout", |it| it.default_value("7200"))
    )]
    Selftests {
        #[command(flatten)]
        options: Options,
        /// Lines of `pass NAME` and `excused NAME REASON`; no other case may fail
        #[arg(long, value_name = "FILE")]
        expected: Option<PathBuf>,
        /// Run only these, such as `ping` or `xdp.test_xdp_native_tx*`
        #[arg(value_name = "PROGRAM[.CASE]")]
        only: Vec<String>,
    },
    /// Fault each step of a workload in turn, and see how the driver copes
    Sweep {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        wishes: SweepOptions,
        /// A script or a shipped workload [default: probe], and then the only commands to fault.
        /// The manual lists the shipped ones, such as verbs, link and nvme
        #[arg(value_name = "WORKLOAD|COMMAND")]
        words: Vec<String>,
    },
    /// Write the man pages and shell completions into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// Fill the cache now instead of on first use
    Prepare {
        /// A kernel to fetch: `old`, `stable`, `new` or `debug`. Repeatable
        #[arg(long, default_values = ["stable", "new"])]
        kernel: Vec<KernelChoice>,
        /// Build those kernels' drivers for this device too. Repeatable
        #[arg(long, value_parser = extra_drivers::DEVICES)]
        device: Vec<String>,
        /// Build the file system that has this Debian package added. Repeatable
        #[arg(long, value_name = "NAME[/SUITE]")]
        package: Vec<String>,
    },
    /// Run gcc for the guests, with their C library, libibverbs and librdmacm
    Cc {
        /// Add a Debian package of headers and libraries. Repeatable
        #[arg(long, value_name = "NAME[/SUITE]")]
        package: Vec<String>,
        /// For gcc
        #[arg(
            value_name = "ARGUMENT",
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        arguments: Vec<OsString>,
    },
    /// Build the kernel modules of a folder for a guest kernel
    BuildModule {
        /// `old`, `stable`, `new` or `debug`
        #[arg(long, default_value = "stable")]
        kernel: KernelChoice,
        /// It has a Kbuild file or a Makefile
        folder: PathBuf,
        /// For make
        #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Print the folder of a guest kernel's efa and hns drivers, which the lab builds itself
    DriverSources {
        /// `old`, `stable` or `new`
        #[arg(long, default_value = "stable")]
        kernel: KernelChoice,
    },
    /// Print the folder of a guest kernel's headers
    Headers {
        /// `old`, `stable` or `new`
        #[arg(long, default_value = "stable")]
        kernel: KernelChoice,
    },
}

#[derive(Args)]
pub struct SweepOptions {
    /// Fault every use of each command, not only the first and the last
    #[arg(long)]
    pub all: bool,
    /// [default: all of them, or `fail` if no workload is named]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub faults: Vec<Fault>,
    /// Try only this fault rule, such as 'effect=crash command=CREATE_QP nth=1'
    #[arg(long, value_name = "RULE", conflicts_with_all = ["all", "faults", "shard"])]
    pub case: Option<String>,
    /// Begin no case after this time
    #[arg(long, value_name = "SECONDS")]
    pub budget: Option<u32>,
    /// Try only one share of the cases, from 1/N to N/N
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(u32, u32)>,
    /// Go on with the sweep whose results are in --out
    #[arg(long, requires = "out")]
    pub resume: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Fault {
    /// A command fails once
    Fail,
    /// An event arrives for the object of a command
    Event,
    /// A work request fails
    Request,
    /// A command fails from then on
    KeepFailing,
    /// A command runs, and is answered late
    Late,
    /// The firmware crashes
    Crash,
}

fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|&(index, count)| (1..=count).contains(&index)).ok_or("expected 1/N to N/N")
}

#[derive(Args, Clone)]
pub struct Options {
    /// How many guests to boot
    #[arg(long, value_name = "COUNT", default_value_t = 2, value_parser = value_parser!(u8).range(1..=254))]
    pub guests: u8,
    /// How many NICs each guest takes from the config
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = value_parser!(u8).range(1..=4), conflicts_with = "soft_roce")]
    pub nics: u8,
    /// The wasmnic config [default: mlx5 NICs for each guest]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Whether the NICs are physical functions, if there is no config.
    #[arg(skip)]
    pub is_physical: bool,
    /// Join the guests by QEMU's virtio-net and Soft-RoCE, without wasmnic
    #[arg(long, conflicts_with_all = ["config", "capture", "trace", "record", "strict"])]
    pub soft_roce: bool,
    /// Have wasmnic write the frames on its switch to this file
    #[arg(long, value_name = "FILE")]
    pub capture: Option<PathBuf>,
    /// Have wasmnic write a trace to this file
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Keep only the trace's lines that meet this, such as event=command,report
    #[arg(long, value_name = "CONDITION", requires = "trace")]
    pub trace_filter: Vec<String>,
    /// Have wasmnic write a journal to this file, for `wasmnic replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Fail the run if the driver checker reports anything
    #[arg(long)]
    pub strict: bool,
    /// Fail the run if the guests take longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// `old`, `stable`, `new`, `debug`, a build tree, an image, or a folder with vmlinuz and lib/modules.
    /// Given again, it is for the next guest; the last serves the rest
    #[arg(long, default_value = "stable")]
    pub kernel: Vec<KernelChoice>,
    /// Use this .ko file in place of the kernel's own, in all guests or in one
    #[arg(long, value_name = "[GUEST:]FILE")]
    pub module: Vec<ModuleChoice>,
    /// Add a Debian package to the guests' file system
    #[arg(long, value_name = "NAME[/SUITE]")]
    pub package: Vec<String>,
    /// Use a copy of this folder as the guests' file system
    #[arg(long, value_name = "FOLDER", conflicts_with = "package")]
    pub root: Option<PathBuf>,
    /// Start each guest stopped, with no timeout, and with gdb's port at this number plus its index
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1024..65000))]
    pub gdb: Option<u16>,
    /// Give each QEMU a monitor, on the socket guestN.monitor in this folder
    #[arg(long, value_name = "FOLDER")]
    pub monitor: Option<PathBuf>,
    /// Add the lines that ran in the NIC drivers of `--kernel debug` to the report in this folder
    #[arg(long, value_name = "FOLDER")]
    pub coverage: Option<PathBuf>,
    /// Write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Add to the kernel's command line
    #[arg(long, value_name = "ARGUMENTS")]
    pub append: Vec<String>,
    /// How QEMU runs the guests [default: kvm if it works, else tcg]
    #[arg(long)]
    pub accel: Option<Accelerator>,
    /// Memory of each guest
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = value_parser!(u32).range(256..))]
    pub memory: u32,
    /// CPUs of each guest
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    pub cpus: u8,
    /// Put the NIC behind an IOMMU
    #[arg(long)]
    pub iommu: bool,
    /// The MTU of an Ethernet NIC; the default leaves room for RoCE packets of 4096 bytes
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_MTU, value_parser = value_parser!(u16).range(1280..))]
    pub mtu: u16,
    /// Start the script with the NIC's driver not yet loaded
    #[arg(long)]
    pub no_nic_up: bool,
    /// On InfiniBand, leave it to the script to start a subnet manager
    #[arg(long)]
    pub no_opensm: bool,
    /// Mount this folder, writable, at /share in every guest
    #[arg(long, value_name = "FOLDER")]
    pub share: Option<PathBuf>,
    /// Where to keep consoles and logs [default: a new folder in wasmnic-lab-out]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,
    /// Add one argument to every QEMU command line
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    pub qemu_arg: Vec<String>,
}

pub const DEFAULT_MTU: u16 = 4200;

impl Options {
    pub fn all_nics(&self) -> usize {
        usize::from(self.guests) * usize::from(self.nics)
    }
}

impl Default for Options {
    fn default() -> Self {
        let nothing_given = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&nothing_given).expect("no option is required")
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Accelerator {
    Kvm,
    Tcg,
}
