//! `wasmnic decode`: a line for each frame of a capture.

use std::path::Path;

use anyhow::Result;

use crate::files::capture_file;
use crate::files::output::print;

pub fn run(file: &Path, json: bool) -> Result<()> {
    capture_file::for_each_frame(file, |frame| {
        let record = frame.decode();
        let line = if json { serde_json::to_string(&record)? } else { record.to_string() };
        print(&(line + "\n"))
    })
}
