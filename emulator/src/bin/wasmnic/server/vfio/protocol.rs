//! Answers whole messages.
//!
//! `vfio_user`'s server takes only connections that it accepts itself, and misreads a header that
//! comes in pieces. So it gets each message on a connection of its own. Region accesses, and the maps
//! of a guest with an IOMMU, are too frequent for that, and go straight to its backend.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::process;

use anyhow::Result;
use vfio_bindings::bindings::vfio::VFIO_PCI_NUM_REGIONS;
use vfio_user::{
    Command, DmaMapFlags, DmaUnmapFlags, IrqInfo, Server, ServerBackend, ServerRegion,
};
use vmm_sys_util::sock_ctrl_msg::ScmSocket;

use super::incoming::Incoming;
use super::message::{HEADER, MOST_DATA, Message};
use super::session::Session;
use crate::files::RunFolder;
use crate::server::socket_file;

const READ: u16 = Command::RegionRead as u16;
const WRITE: u16 = Command::RegionWrite as u16;
const MAP: u16 = Command::DmaMap as u16;
const UNMAP: u16 = Command::DmaUnmap as u16;

/// Any other message and its reply must fit the socket, since one thread is at both its ends.
const LONGEST_OTHER: usize = 2048;

pub struct Protocol {
    server: Server,
    /// The only way to the server's socket, whose name is gone.
    socket: File,
}

impl Protocol {
    pub fn new(folder: &RunFolder, irqs: Vec<IrqInfo>, regions: Vec<ServerRegion>) -> Result<Self> {
        let path = folder.join(format!(".{}", process::id()).as_ref());
        let (listener, _name) = socket_file::listen(&path)?;
        let socket = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
        let resettable = true;
        Ok(Self {
            server: Server::from_owned_fd(listener.into(), resettable, irqs, regions),
            socket,
        })
    }

    /// Ends with an error, which is `UnexpectedEof` if the client has left.
    pub fn serve(&self, mut client: &UnixStream, backend: &mut Session) -> io::Result<()> {
        let (mut incoming, mut message) = (Incoming::new(client), Message::default());
        loop {
            message.receive(&mut incoming, || backend.work())?;
            let wants_reply = message.wants_reply();
            match message.command() {
                READ | WRITE | MAP | UNMAP => match carry_out(&mut message, backend) {
                    Some(()) => message.turn_into_reply(),
                    None => message.turn_into_refusal(libc::EINVAL),
                },
                _ if message.bytes.len() > LONGEST_OTHER => message.turn_into_refusal(libc::E2BIG),
                _ => self.ask_server(&mut message, backend)?,
            }
            if wants_reply {
                client.write_all(&message.bytes)?;
            }
        }
    }

    /// The message becomes its reply, if it wants one.
    fn ask_server(&self, message: &mut Message, backend: &mut dyn ServerBackend) -> io::Result<()> {
        let stream = UnixStream::connect(format!("/proc/self/fd/{}", self.socket.as_raw_fd()))?;
        let fds = Vec::from_iter(message.files.iter().map(File::as_raw_fd));
        let sent = stream.send_with_fds(&[&message.bytes[..]], &fds);
        message.files.clear();
        stream.shutdown(Shutdown::Write)?;
        // Also after a failure, or the connection would be taken for the next.
        self.server.run(backend).map_err(io::Error::other)?;
        sent?;
        if message.wants_reply() {
            message.receive(&mut Incoming::new(&stream), || false)
        } else {
            Ok(())
        }
    }
}

/// Leaves the body of the reply in the message.
fn carry_out(message: &mut Message, backend: &mut dyn ServerBackend) -> Option<()> {
    let (command, mut body) = (message.command(), Fields(&message.bytes[HEADER..]));
    if command == MAP {
        let (_size, flags) = (body.u32()?, DmaMapFlags::from_bits_truncate(body.u32()?));
        let (offset, address, size) = (body.u64()?, body.u64()?, body.u64()?);
        message.bytes.truncate(HEADER);
        return backend.dma_map(flags, offset, address, size, message.files.pop()).ok();
    }
    if command == UNMAP {
        let (_size, flags) = (body.u32()?, DmaUnmapFlags::from_bits_truncate(body.u32()?));
        return backend.dma_unmap(flags, body.u64()?, body.u64()?).ok();
    }
    let (offset, region, count) = (body.u64()?, body.u32()?, body.u32()? as usize);
    let (data, data_start) = (body.0, message.bytes.len() - body.0.len());
    match command {
        _ if region >= VFIO_PCI_NUM_REGIONS || count > MOST_DATA => None,
        READ => {
            message.bytes.resize(data_start + count, 0);
            backend.region_read(region, offset, &mut message.bytes[data_start..]).ok()
        }
        _ if count != data.len() => None,
        _ => {
            backend.region_write(region, offset, data).ok()?;
            message.bytes.truncate(data_start);
            Some(())
        }
    }
}

/// The fields that have not been read yet.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn u32(&mut self) -> Option<u32> {
        self.0.split_off(..size_of::<u32>())?.try_into().ok().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.0.split_off(..size_of::<u64>())?.try_into().ok().map(u64::from_le_bytes)
    }
}
