//! The folder that holds a server's sockets.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// `sun_path` has 108 bytes, and QEMU wants the last for a NUL.
const MAX_SOCKET_PATH: usize = 107;

#[derive(clap::Args, Default)]
pub struct RunFolder {
    /// The folder for the sockets
    #[arg(long = "dir", value_name = "DIR", default_value = ".", global = true)]
    path: PathBuf,
}

impl RunFolder {
    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.path)
            .with_context(|| format!("cannot create the folder {}", self.path.display()))
    }

    pub fn absolute(&self) -> Result<PathBuf> {
        let path = path::absolute(Path::new(".").join(&self.path))
            .context("cannot find the current folder")?;
        Ok(path.components().collect())
    }

    /// A relative folder stays relative: that is how a deep one fits a socket's address.
    pub fn join(&self, socket: &Path) -> PathBuf {
        self.path.join(socket)
    }

    pub fn check_fits(&self, socket: &Path) -> Result<()> {
        let path = self.join(socket);
        ensure!(
            path.as_os_str().len() <= MAX_SOCKET_PATH,
            "the path {} is longer than the {MAX_SOCKET_PATH} bytes that a socket allows; \
             choose a shorter or a relative --dir",
            path.display()
        );
        Ok(())
    }
}
