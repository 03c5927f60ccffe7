//! The folder that keeps a run's logs, and following them as they grow.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

const DEFAULT_PARENT: &str = "wasmnic-lab-out";

/// Enough for an oops with its registers and call trace.
const TAIL_LINES: usize = 80;

pub fn create_folder(chosen: Option<&Path>) -> Result<PathBuf> {
    let folder = path::absolute(chosen.unwrap_or(DEFAULT_PARENT.as_ref()))?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    if chosen.is_some() {
        return Ok(folder);
    }
    let mut number = 1;
    loop {
        let numbered = folder.join(number.to_string());
        match fs::create_dir(&numbered) {
            Ok(()) => return Ok(numbered),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => {
                return Err(error).context(format!("cannot create {}", numbered.display()));
            }
        }
    }
}

/// A file that another process writes.
pub struct Log {
    path: PathBuf,
    reader: BufReader<File>,
    partial_line: Vec<u8>,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { reader: BufReader::new(File::open(&path)?), partial_line: Vec::new(), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn writer(&self) -> io::Result<File> {
        File::options().append(true).open(&self.path)
    }

    /// The lines that were completed since the last call.
    pub fn new_lines(&mut self) -> io::Result<Vec<String>> {
        let mut lines = Vec::new();
        while self.reader.read_until(b'\n', &mut self.partial_line)? > 0 {
            if self.partial_line.ends_with(b"\n") {
                lines.extend(self.take_partial_line());
            }
        }
        Ok(lines)
    }

    pub fn take_partial_line(&mut self) -> Option<String> {
        let line = std::mem::take(&mut self.partial_line);
        let text = String::from_utf8_lossy(&line);
        (!line.is_empty()).then(|| text.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// Shows the end of the file on stderr, or the part around the first `mark` in it.
    pub fn show(&self, mark: Option<&str>) {
        let content = fs::read(&self.path).unwrap_or_default();
        let content = String::from_utf8_lossy(&content);
        let lines: Vec<_> = content.lines().collect();
        let marked = mark.and_then(|mark| lines.iter().position(|line| line.contains(mark)));
        let end = marked.map_or(lines.len(), |line| lines.len().min(line + TAIL_LINES / 2));
        if end > 0 {
            let excerpt = lines[end.saturating_sub(TAIL_LINES)..end].join("\n");
            eprintln!("--- {}\n{excerpt}", self.path.display());
        }
    }
}
