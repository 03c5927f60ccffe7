//! The command line, and a file for each command.
//!
//! May import: `server`.

mod cli;
mod ctl;
mod decode;
mod manual;
mod plugin;
mod qemu_args;
mod recordings;
mod replay;
mod serve;
mod simulate;
mod summary;
mod table;
mod verdict;

pub use cli::Cli;
pub use verdict::Verdict;
