//! What the guests are to do.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

const MAX_COPIED_BYTES: u64 = 1 << 20;

pub enum Job {
    Script(Script),
    /// A prompt in the first guest.
    Shell {
        others: Option<Script>,
    },
    /// Nothing at first. Each [`Task`] brings its script, from this folder.
    Kept {
        project: PathBuf,
    },
    /// As `Kept`, and their output is only logged.
    Sweep {
        folder: Option<PathBuf>,
    },
}

impl Job {
    pub fn kept() -> Result<Self> {
        Ok(Self::Kept { project: env::current_dir()? })
    }

    /// What the guests see as /lab/script.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Kept { project } => Some(project),
            Self::Sweep { folder } => folder.as_deref(),
            _ => self.script()?.folder.as_deref(),
        }
    }

    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Script(script) => Some(script),
            Self::Shell { others } => others.as_ref(),
            Self::Kept { .. } | Self::Sweep { .. } => None,
        }
    }

    pub fn is_interactive(&self, guest: u8) -> bool {
        matches!(self, Self::Shell { .. }) && guest == 0
    }
}

/// A script for the guests of a kept lab.
#[derive(Deserialize, Serialize)]
pub struct Task {
    pub command_line: String,
    /// If only one is to run it.
    pub guest: Option<u8>,
    pub timeout: u32,
}

/// What a guest runs to start a script.
pub fn commands(command_line: &str) -> String {
    let on_failure = ". /lab/channel\nask_lab broken 'cannot start its script'";
    format!("shopt -s execfail\nexec {command_line}\n{on_failure}\n")
}

pub struct Script {
    /// The guests see all of it, so that a script can use the files beside it.
    pub folder: Option<PathBuf>,
    /// Its own file, if that is small enough for the guests to hold a copy.
    pub text_file: Option<PathBuf>,
    pub command_line: String,
}

impl Script {
    pub fn new(command: &[String]) -> Result<Self> {
        Self::below(None, command)
    }

    /// For guests that see the current folder.
    pub fn of_project(command: &[String]) -> Result<Self> {
        Self::below(Some(env::current_dir()?), command)
    }

    fn below(folder: Option<PathBuf>, command: &[String]) -> Result<Self> {
        let (name, arguments) = command.split_first().context("no script was given")?;
        let path =
            fs::canonicalize(name).with_context(|| format!("cannot find the script {name}"))?;
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "the script {name} is not a file");
        File::open(&path).with_context(|| format!("cannot read the script {name}"))?;

        let folder = folder.unwrap_or_else(|| path.with_file_name(""));
        let below = path.strip_prefix(&folder).ok();
        let below = below.with_context(|| format!("the script {name} is outside this folder"))?;
        let in_guest = format!("/lab/script/{}", below.display());
        let is_executable = metadata.permissions().mode() & 0o111 != 0;
        let words = (!is_executable)
            .then_some("bash")
            .into_iter()
            .chain([in_guest.as_str()])
            .chain(arguments.iter().map(String::as_str));
        let script = Self::in_guest(words, Some(folder))?;
        Ok(Self { text_file: (metadata.len() <= MAX_COPIED_BYTES).then_some(path), ..script })
    }

    pub fn rdma_core(expected: Option<&Path>, half: Option<&str>, only: &[String]) -> Result<Self> {
        let find = |file: &Path| {
            let found = fs::canonicalize(file).ok().filter(|found| found.is_file());
            found.with_context(|| format!("cannot find the file {}", file.display()))
        };
        let expected = expected.map(find).transpose()?;
        let name = expected.as_deref().and_then(Path::file_name);
        let option = name.map(|name| format!("--expected=/lab/script/{}", name.display()));
        let options = [option, half.map(|half| format!("--half={half}"))];
        let options = options.iter().flatten().map(String::as_str);
        let words = ["rdma-core-tests"].into_iter().chain(options).chain(["--"]);
        let folder = expected.as_ref().map(|file| file.with_file_name(""));
        Self::in_guest(words.chain(only.iter().map(String::as_str)), folder)
    }

    /// A command that the guests have. They see `folder` as /lab/script.
    pub fn in_guest<'a>(
        words: impl IntoIterator<Item = &'a str>,
        folder: Option<PathBuf>,
    ) -> Result<Self> {
        Ok(Self { folder, text_file: None, command_line: shlex::try_join(words)? })
    }
}
