//! How a stream port finds its peer.

use std::io;
use std::net::{TcpListener, ToSocketAddrs};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use socket2::{SockAddr, Socket, TcpKeepalive, Type};
use vmm_sys_util::timerfd::TimerFd;

use crate::config::Address;
use crate::files::RunFolder;
use crate::server::socket_file::{self, SocketFile};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// A peer that vanished without a word must not keep the port from the next.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(10)).with_interval(Duration::from_secs(2));

/// Its descriptor is readable when `next_peer` is worth a try.
pub enum Endpoint {
    Listening { listener: Socket, _file: Option<SocketFile> },
    Connecting { addresses: Vec<SockAddr>, retry: TimerFd },
}

impl Endpoint {
    pub fn listen(address: &Address, folder: &RunFolder) -> Result<Self> {
        let (listener, file) = match address {
            Address::Unix(socket) => {
                let (listener, file) = socket_file::listen(&folder.join(socket))?;
                (listener, Some(file))
            }
            Address::Tcp(address) => {
                let listener = TcpListener::bind(address)
                    .with_context(|| format!("cannot listen on {address}"))?;
                (listener.into(), None)
            }
        };
        listener.set_nonblocking(true)?;
        Ok(Self::Listening { listener, _file: file })
    }

    /// Looks a host's name up now, because the event loop must never wait for DNS.
    pub fn connect(address: &Address, folder: &RunFolder) -> Result<Self> {
        let addresses = match address {
            Address::Unix(socket) => vec![SockAddr::unix(folder.join(socket))?],
            Address::Tcp(address) => {
                let found =
                    address.to_socket_addrs().with_context(|| format!("cannot find {address}"))?;
                found.map(SockAddr::from).collect()
            }
        };
        ensure!(!addresses.is_empty(), "the host has no address");
        let mut retry = TimerFd::new()?;
        retry.reset(Duration::from_nanos(1), None)?;
        Ok(Self::Connecting { addresses, retry })
    }

    /// A socket that does not block, and may still be connecting.
    pub fn next_peer(&mut self) -> io::Result<Socket> {
        match self {
            Self::Listening { listener, .. } => {
                let (socket, address) = listener.accept()?;
                configure(&socket, &address)?;
                Ok(socket)
            }
            Self::Connecting { addresses, retry } => {
                retry.reset(RETRY_INTERVAL, None)?;
                let address = addresses[0].clone();
                addresses.rotate_left(1);
                let socket = Socket::new(address.domain(), Type::STREAM, None)?;
                configure(&socket, &address)?;
                match socket.connect(&address) {
                    Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
                    _ => Ok(socket),
                }
            }
        }
    }
}

impl AsRawFd for Endpoint {
    fn as_raw_fd(&self) -> RawFd {
        match self {
            Self::Listening { listener, .. } => listener.as_raw_fd(),
            Self::Connecting { retry, .. } => retry.as_raw_fd(),
        }
    }
}

fn configure(socket: &Socket, peer: &SockAddr) -> io::Result<()> {
    if !peer.is_unix() {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&KEEPALIVE)?;
    }
    socket.set_nonblocking(true)
}
