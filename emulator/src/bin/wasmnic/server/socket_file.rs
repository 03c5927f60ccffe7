//! Listening Unix sockets, and their names in the file system.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Mode, fchmod};
use socket2::{Domain, SockAddr, Socket, Type};

const BACKLOG: i32 = 16;

/// Removes the socket's name when dropped.
pub struct SocketFile(PathBuf);

/// Listens on a socket that only this user can open.
pub fn listen(path: &Path) -> Result<(Socket, SocketFile)> {
    let listen = || -> Result<_> {
        remove_stale(path)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        // The file takes its mode from the socket, so it is never open to others.
        fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
        socket.bind(&SockAddr::unix(path)?)?;
        let file = SocketFile(path.to_owned());
        socket.listen(BACKLOG)?;
        Ok((socket, file))
    };
    listen().with_context(|| format!("cannot listen on {}", path.display()))
}

fn remove_stale(path: &Path) -> Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    ensure!(metadata.file_type().is_socket(), "a file that is not a socket has this name");
    // A live stream socket turns a datagram socket away for its type, and its owner never notices.
    match UnixDatagram::unbound()?.connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) if error.raw_os_error() != Some(libc::EPROTOTYPE) => Err(error.into()),
        _ => bail!("another process is serving it; stop that one, or choose another --dir"),
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            log::warn!("cannot remove {}: {error}", self.0.display());
        }
    }
}
