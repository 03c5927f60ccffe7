//! The kinds of file that a run writes. Each may replace only its own kind.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};

const PCAPNG_MAGIC: &str = "\n\r\r\n";

#[derive(Clone, Copy)]
pub enum FileKind {
    Capture,
    Trace,
    Journal,
    Junit,
}

impl FileKind {
    pub fn check_may_replace(self, file: &File) -> Result<()> {
        let mut head = [0; 512];
        let length = file.read_at(&mut head, 0)?;
        let head = String::from_utf8_lossy(&head[..length]);
        let is_same = match self {
            Self::Capture => head.starts_with(PCAPNG_MAGIC),
            Self::Trace => head.starts_with("time_ns=") || head.starts_with(r#"{"time_ns":"#),
            Self::Journal => head.starts_with("wasmnic journal "),
            Self::Junit => head.trim_start().starts_with('<') && head.contains("<testsuite"),
        };
        ensure!(is_same || head.is_empty(), "it exists, and is not a {self}");
        Ok(())
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Capture => "capture",
            Self::Trace => "trace",
            Self::Journal => "journal",
            Self::Junit => "JUnit file",
        })
    }
}
