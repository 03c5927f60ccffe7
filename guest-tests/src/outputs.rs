//! Where a run writes. Before anything else can fail, it clears away what an earlier run left
//! there, and refuses a place that holds anything else.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::Options;
use crate::config::Config;
use crate::file_kind::FileKind;
use crate::folder::{self, Folder};
use crate::junit::{self, Case};
use crate::kernel::KernelChoice;
use crate::logs;

const DEFAULT_PARENT: &str = "wasmnic-lab-out";

/// The lab's own. wasmnic's lead to its log.
const STANDARD_STREAMS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];

/// The files that a run has a use for, and the folders in which it trusts no link.
pub struct Claims {
    taken: Vec<PathBuf>,
    guarded: Vec<PathBuf>,
}

impl Claims {
    /// `inputs` are the files that the command names outside its options.
    pub fn new(options: &Options, inputs: &[&Path]) -> Self {
        let mut taken = Vec::from_iter(inputs.iter().map(PathBuf::from));
        taken.extend(STANDARD_STREAMS.map(PathBuf::from));
        taken.extend(options.module.iter().map(|module| module.file.clone()));
        taken.extend(options.kernel.iter().filter_map(|choice| match choice {
            KernelChoice::Path(path) => Some(path.clone()),
            _ => None,
        }));
        if let Some(path) = &options.config {
            taken.push(path.clone());
            taken.extend(Config::read(path).map(|config| config.files).unwrap_or_default());
        }
        let share = options.share.iter().filter_map(|folder| fs::canonicalize(folder).ok());
        let taken = taken.iter().filter_map(|path| folder::resolve(path, &[]).ok());
        Self { taken: taken.collect(), guarded: share.collect() }
    }

    /// `path` has no link in it.
    pub fn check_free(&self, path: &Path) -> Result<()> {
        ensure!(!self.taken.iter().any(|it| it == path), "the run has another use for that file");
        Ok(())
    }

    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        folder::resolve(path, &self.guarded)
    }

    pub fn logs(&mut self, chosen: Option<&Path>) -> Result<Folder> {
        let named = chosen.unwrap_or(DEFAULT_PARENT.as_ref());
        let mut claim = || {
            let mut path = self.resolve(named)?;
            fs::create_dir_all(&path)?;
            if chosen.is_none() {
                path = create_numbered(&path)?;
            }
            let folder = Folder::open(&path)?;
            ensure!(folder.try_lock(), "another run is using it");
            let files = Vec::from_iter(logs::all_names().map(|name| path.join(name)));
            for (name, file) in logs::all_names().zip(&files) {
                self.check_free(file)
                    .and_then(|()| Ok(folder.remove(name.as_ref())?))
                    .context(name)?;
            }
            self.taken.extend(files);
            self.guarded.push(path);
            Ok::<_, anyhow::Error>(folder)
        };
        claim().with_context(|| format!("cannot keep logs in {}", named.display()))
    }

    /// Until the run ends the file holds a failure, which is what a killed lab leaves.
    pub fn junit(&mut self, path: &Path) -> Result<JunitFile> {
        let mut claim = || {
            let Some(real) = self.file(path, FileKind::Junit)? else {
                return Ok(JunitFile::Stream(File::options().append(true).open(path)?));
            };
            let file = JunitFile::at(real)?;
            file.write(&[Case::of_run(Some("the run did not finish"))])?;
            Ok::<_, anyhow::Error>(file)
        };
        claim().with_context(|| format!("cannot write the JUnit file {}", path.display()))
    }

    /// Makes room for a capture, trace or journal, and returns its file unless it is a stream.
    pub fn recording(&mut self, path: &Path, kind: FileKind) -> Result<Option<PathBuf>> {
        let mut claim = || {
            let is_standard = STANDARD_STREAMS.iter().any(|stream| path == Path::new(stream));
            ensure!(!is_standard, "the lab prints there; use a file or a pipe");
            let real = self.file(path, kind)?;
            if let Some(real) = &real
                && real.metadata().is_ok_and(|found| found.len() > 0 || found.nlink() > 1)
            {
                let is_busy = matches!(File::open(real)?.try_lock(), Err(TryLockError::WouldBlock));
                ensure!(!is_busy, "another run is writing it");
                fs::remove_file(real)?;
            }
            Ok(real)
        };
        claim().with_context(|| format!("cannot write the {kind} {}", path.display()))
    }

    /// Returns nothing for a pipe, a device or an inherited descriptor.
    fn file(&mut self, path: &Path, kind: FileKind) -> Result<Option<PathBuf>> {
        let is_standard = STANDARD_STREAMS.iter().any(|stream| path == Path::new(stream));
        if is_standard || path.starts_with("/dev/fd") {
            return Ok(None);
        }
        let real = self.resolve(path)?;
        match real.metadata() {
            Ok(found) if found.is_dir() => bail!("it is a folder"),
            Ok(found) if !found.is_file() => return Ok(None),
            Ok(_) => {
                self.check_free(&real).and_then(|()| kind.check_may_replace(&File::open(&real)?))?
            }
            Err(_) => self.check_free(&real)?,
        }
        self.taken.push(real.clone());
        Ok(Some(real))
    }
}

pub struct Outputs {
    pub logs: Folder,
    pub share: Option<Folder>,
    pub claims: Claims,
    recordings: Vec<PathBuf>,
}

impl Outputs {
    pub fn claim(options: &Options, mut claims: Claims, logs: Folder) -> Result<Self> {
        let named = [
            (&options.capture, FileKind::Capture),
            (&options.trace, FileKind::Trace),
            (&options.record, FileKind::Journal),
        ];
        let recordings = named.map(|(path, kind)| {
            path.as_ref().map_or(Ok(None), |path| claims.recording(path, kind))
        });
        let recordings = recordings.into_iter().filter_map(Result::transpose);
        let recordings = recordings.collect::<Result<_>>()?;
        let open =
            |path| Folder::open(path).with_context(|| format!("cannot share {}", path.display()));
        Ok(Self {
            logs,
            share: options.share.as_deref().map(open).transpose()?,
            claims,
            recordings,
        })
    }

    pub fn check_recordings_exist(&self) -> Result<()> {
        let missing = self.recordings.iter().find(|path| !path.exists());
        missing.map_or(Ok(()), |path| bail!("{} was removed during the run", path.display()))
    }
}

pub enum JunitFile {
    Named { folder: Folder, name: PathBuf },
    Stream(File),
}

impl JunitFile {
    fn at(path: PathBuf) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().into();
        Ok(Self::Named { folder: Folder::open(&path.with_file_name(""))?, name })
    }

    /// The file at this path, if an earlier run wrote it.
    pub fn earlier(path: &Path) -> Option<Self> {
        let path = fs::canonicalize(path).ok()?;
        path.metadata().ok().filter(|found| found.is_file() && found.len() > 0)?;
        FileKind::Junit.check_may_replace(&File::open(&path).ok()?).ok()?;
        Self::at(path).ok()
    }

    pub fn write(&self, cases: &[Case]) -> Result<()> {
        let mut file = match self {
            Self::Named { folder, name } => folder.replace(name)?,
            Self::Stream(file) => file.try_clone()?,
        };
        Ok(file.write_all(&junit::render(cases)?)?)
    }
}

/// The highest number is the latest run's.
fn create_numbered(parent: &Path) -> Result<PathBuf> {
    let numbers =
        fs::read_dir(parent)?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let mut number = u64::from(numbers.max().unwrap_or(0_u32));
    loop {
        number += 1;
        let numbered = parent.join(number.to_string());
        match fs::create_dir(&numbered) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return Ok(result.map(|()| numbered)?),
        }
    }
}
