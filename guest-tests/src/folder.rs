//! Folders whose content guests can change. The lab holds them open, and follows no link in them.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::process;

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, Mode, OFlags, fgetxattr, openat, unlinkat};
use rustix::io::Errno;

/// As Linux has it.
const MAX_LINKS: usize = 40;

pub struct Folder {
    path: PathBuf,
    handle: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let path = fs::canonicalize(path)?;
        ensure!(path.is_dir(), "not a folder");
        Ok(Self { handle: File::open(&path)?, path })
    }

    /// Where it was when it was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns false if another lab has it. A file system without locks lets everyone in.
    pub fn try_lock(&self) -> bool {
        !matches!(self.handle.try_lock(), Err(TryLockError::WouldBlock))
    }

    pub fn has_extended_attributes(&self) -> bool {
        fgetxattr(&self.handle, "user.virtfs.mode", &mut [0_u8; 4]) != Err(Errno::NOTSUP)
    }

    /// The folder that holds a path below this one, and the name in it.
    pub fn descend<'a>(&self, below: &'a Path) -> Result<(Self, &'a Path)> {
        let name = below.file_name().context("it names no file")?;
        let mut folder = Self { path: self.path.clone(), handle: self.handle.try_clone()? };
        for step in below.parent().into_iter().flatten() {
            ensure!(step != "..", "it leaves {}", self.path.display());
            let handle = folder.open_entry(step.as_ref(), OFlags::DIRECTORY)?;
            folder = Self { path: folder.path.join(step), handle };
        }
        Ok((folder, name.as_ref()))
    }

    /// Opens a plain file, and nothing else.
    pub fn open_file(&self, name: &Path, flags: OFlags) -> io::Result<File> {
        let file = self.open_entry(name, flags)?;
        if file.metadata()?.is_file() {
            Ok(file)
        } else {
            Err(io::Error::other("not a plain file"))
        }
    }

    /// Makes an empty file. A link of either kind gives way to it, and its target stays as it is.
    pub fn replace(&self, name: &Path) -> io::Result<File> {
        if let Ok(file) = self.open_file(name, OFlags::RDWR)
            && file.metadata()?.nlink() == 1
        {
            file.set_len(0)?;
            return Ok(file);
        }
        self.remove(name)?;
        self.open_file(name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
    }

    /// It need not exist.
    pub fn remove(&self, name: &Path) -> io::Result<()> {
        match unlinkat(&self.handle, name, AtFlags::empty()).map_err(io::Error::from) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn open_entry(&self, name: &Path, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(&self.handle, name, flags, Mode::from(0o666))?.into())
    }
}

/// The path with no link in it, whose end need not exist. A link inside `guarded` is refused.
pub fn resolve(path: &Path, guarded: &[PathBuf]) -> Result<PathBuf> {
    let (mut real, mut rest, mut links) = (PathBuf::new(), path::absolute(path)?, 0);
    loop {
        let mut steps = rest.components();
        let Some(step) = steps.next() else { return Ok(real) };
        let (next, after) = (real.join(step), steps.as_path());
        rest = match fs::read_link(&next) {
            _ if step == Component::ParentDir => {
                real.pop();
                after.into()
            }
            Ok(target) => {
                ensure!(
                    !guarded.iter().any(|folder| real.starts_with(folder)),
                    "{} is a link in a folder that guests can change",
                    next.display()
                );
                links += 1;
                ensure!(links <= MAX_LINKS, "it has too many links");
                target.join(after)
            }
            Err(_) => {
                real = next.components().collect();
                after.into()
            }
        };
    }
}

/// A path by which another process reaches this very file, whatever becomes of its name.
pub fn path_of_open(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()).into()
}
