//! Runs `wasmnic ctl` for the guests, and keeps the files that they name inside their folders.
//!
//! wasmnic never sees a guest's path. The lab opens the file, and names that open file instead, so
//! a guest gains nothing by changing the folder in between.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::OFlags;
use tempfile::TempDir;

use crate::channel::Reply;
use crate::file_kind::FileKind;
use crate::folder::{self, Folder};
use crate::logs::Spool;
use crate::outputs::Outputs;
use crate::process::Process;

/// `--dir` is not among them.
const FLAGS: [&str; 3] = ["--json", "--help", "-h"];

/// A request that is in no list here is refused, since it might name a file.
const REQUESTS_WITHOUT_FILES: [&str; 12] = [
    "counters",
    "faults",
    "help",
    "link",
    "nics",
    "objects",
    "ports",
    "reload",
    "remove-fault",
    "reports",
    "stop-capture",
    "stop-trace",
];
const REQUESTS_WITH_FILES: [&str; 4] = ["add-fault", "inject", "start-capture", "start-trace"];

pub struct Relay<'a> {
    /// wasmnic, unless the run has none.
    pub program: Option<PathBuf>,
    pub run_folder: PathBuf,
    pub outputs: &'a Outputs,
    /// Guests may read it.
    pub script_folder: Option<Folder>,
}

/// A running `wasmnic ctl`.
pub struct Call {
    process: Process,
    out: Spool,
    err: Spool,
    files: Vec<OpenFile>,
}

struct OpenFile {
    /// As the guest has it.
    name: String,
    /// Leads to the open file, and has its name, whose ending picks the format of a trace.
    link: PathBuf,
    _link_folder: TempDir,
    _file: File,
    /// Where it is, if it was made for this call.
    new_in: Option<(Folder, PathBuf)>,
}

impl Relay<'_> {
    pub fn call(&self, words: &[OsString]) -> Result<Call> {
        let program = self.program.as_ref().context("this run has no emulator")?;
        let mut files = Vec::new();
        let confined = self.confine(words, &mut files);
        let words = confined.inspect_err(|_| files.iter().for_each(OpenFile::discard_if_new))?;
        let (out, err) = (Spool::new()?, Spool::new()?);
        let mut command = Command::new(program);
        command.args(["ctl", "--dir", "."]).args(words).current_dir(&self.run_folder);
        command.process_group(0).stdin(Stdio::null()).stdout(out.writer()?).stderr(err.writer()?);
        Ok(Call { process: Process::spawn(&mut command)?, out, err, files })
    }

    fn confine(&self, words: &[OsString], files: &mut Vec<OpenFile>) -> Result<Vec<OsString>> {
        let (mut confined, mut operands, mut takes_flags) = (Vec::new(), Vec::new(), true);
        for word in words {
            if takes_flags && word.as_bytes().starts_with(b"-") {
                takes_flags = word != "--";
                let is_allowed = !takes_flags || FLAGS.iter().any(|flag| word == flag);
                ensure!(is_allowed, "a guest cannot use {}", word.display());
                confined.push(word.clone());
                continue;
            }
            let mut open = |name: &OsStr, kind| {
                let file = self.open(name.as_ref(), kind);
                files.push(file.with_context(|| format!("cannot use {}", name.display()))?);
                anyhow::Ok(files[files.len() - 1].link.clone().into_os_string())
            };
            let capture = word.as_bytes().strip_prefix(b"capture=").map(OsStr::from_bytes);
            confined.push(match (&operands[..], capture) {
                ([], _) => {
                    let mut requests = REQUESTS_WITHOUT_FILES.iter().chain(&REQUESTS_WITH_FILES);
                    let is_known = requests.any(|request| word == request);
                    ensure!(is_known, "there is no request `{}`", word.display());
                    word.clone()
                }
                (["start-capture", ..], _) => open(word, Some(FileKind::Capture))?,
                (["start-trace"], _) => open(word, Some(FileKind::Trace))?,
                (["inject", _, ..], _) => open(word, None)?,
                (["add-fault", ..], Some(name)) => {
                    OsString::from_iter(["capture=".into(), open(name, None)?])
                }
                _ => word.clone(),
            });
            operands.push(word.to_str().unwrap_or_default());
        }
        Ok(confined)
    }

    /// Opens a file to be written as that kind, or with no kind to be read.
    fn open(&self, name: &Path, kind: Option<FileKind>) -> Result<OpenFile> {
        let Outputs { logs, share, claims, .. } = self.outputs;
        let path = claims.resolve(&logs.path().join(name))?;
        let readable = self.script_folder.as_ref().filter(|_| kind.is_none());
        let Some((root, below)) = [Some(logs), share.as_ref(), readable]
            .into_iter()
            .flatten()
            .find_map(|root| Some((root, path.strip_prefix(root.path()).ok()?)))
        else {
            bail!("it is outside the folder of the logs and --share");
        };
        let (folder, file_name) = root.descend(below)?;

        let (file, is_new) = match kind {
            None => (folder.open_file(file_name, OFlags::RDONLY)?, false),
            Some(kind) => {
                claims.check_free(&path)?;
                open_output(&folder, file_name, kind)?
            }
        };
        let link_folder = TempDir::with_prefix_in("file-", &self.run_folder)?;
        let link = link_folder.path().join(file_name);
        symlink(folder::path_of_open(&file), &link)?;
        Ok(OpenFile {
            name: name.display().to_string(),
            link,
            _link_folder: link_folder,
            _file: file,
            new_in: is_new.then(|| (folder, file_name.into())),
        })
    }
}

/// Also says whether the file is new.
fn open_output(folder: &Folder, name: &Path, kind: FileKind) -> Result<(File, bool)> {
    if let Ok(file) = folder.open_file(name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL) {
        return Ok((file, true));
    }
    let file = folder.open_file(name, OFlags::RDWR | OFlags::CREATE)?;
    ensure!(file.metadata()?.nlink() == 1, "it has a second name, which may be anywhere");
    kind.check_may_replace(&file)?;
    Ok((file, false))
}

impl OpenFile {
    fn discard_if_new(&self) {
        if let Some((folder, name)) = &self.new_in {
            let _ = folder.remove(name);
        }
    }
}

impl Call {
    /// Once it has ended.
    pub fn reply(&mut self) -> Result<Option<Reply>> {
        let Some(status) = self.process.exit_status()? else { return Ok(None) };
        let mut err = String::from_utf8_lossy(&self.err.take()?).into_owned();
        for file in &self.files {
            err = err.replace(&*file.link.to_string_lossy(), &file.name);
            if !status.success() {
                file.discard_if_new();
            }
        }
        let status = status.code().map_or(1, |code| code as u8);
        Ok(Some(Reply { status, out: self.out.take()?, err: err.into() }))
    }
}
