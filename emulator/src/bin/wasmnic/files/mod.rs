//! The files that commands read and write, and the folder of a running emulator.
//!
//! May import: nothing.

pub mod capture_file;
pub mod journal_file;
pub mod output;
mod run_folder;

pub use run_folder::RunFolder;
