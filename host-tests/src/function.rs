//! A PCI function, as its driver reaches it.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use wasmnic::NicId;

use crate::network::Network;
use crate::ram::Ram;
use crate::socket::Socket;

const POLL_INTERVAL: Duration = Duration::from_micros(100);

pub(crate) struct Function {
    pub bus: Bus,
    pub ram: Ram,
}

pub(crate) enum Bus {
    /// In this thread, and in virtual time.
    Engine(Network, NicId),
    /// In a `wasmnic serve`.
    Socket(Box<Socket>),
}

impl Function {
    pub fn in_engine(network: &Network, nic: NicId) -> Self {
        let ram = Ram::new();
        ram.share(network.engine().nic(nic).memory(), 0, 0);
        Self { bus: Bus::Engine(network.clone(), nic), ram }
    }

    pub fn at_socket(path: &Path) -> Self {
        let ram = Ram::new();
        Self { bus: Bus::Socket(Socket::connect(path, &ram).into()), ram }
    }

    pub fn read_bar<const N: usize>(&self, offset: u64) -> [u8; N] {
        self.bus.read(0, offset)
    }

    pub fn write_bar(&self, offset: u64, data: &[u8]) {
        self.bus.write(0, offset, data);
    }
}

impl Bus {
    #[track_caller]
    pub fn place_in_engine(&self) -> (&Network, NicId) {
        let Self::Engine(network, nic) = self else { panic!("the NIC is in another process") };
        (network, *nic)
    }

    pub fn read<const N: usize>(&self, bar: u8, offset: u64) -> [u8; N] {
        match self {
            Self::Engine(network, nic) => network.read_bar(*nic, bar, offset),
            Self::Socket(socket) => socket.read(bar.into(), offset),
        }
    }

    pub fn write(&self, bar: u8, offset: u64, data: &[u8]) {
        match self {
            Self::Engine(network, nic) => network.write_bar(*nic, bar, offset, data),
            Self::Socket(socket) => socket.write(bar.into(), offset, data),
        }
    }

    pub fn reset(&self) {
        match self {
            Self::Engine(network, nic) => network.engine().nic(*nic).reset(),
            Self::Socket(socket) => socket.reset(),
        }
    }

    /// Returns once the device has taken the posted writes, which a read follows.
    pub fn flush(&self) {
        if let Self::Socket(socket) = self {
            socket.read::<4>(0, 0);
        }
    }

    /// Waits for a result that no interrupt announces, until `patience` has run out.
    pub fn poll<T>(&self, patience: Duration, mut result: impl FnMut() -> Option<T>) -> Option<T> {
        match self {
            Self::Engine(network, _) => result().or_else(|| network.run_until(patience, result)),
            Self::Socket(_) => {
                let start = Instant::now();
                self.flush();
                loop {
                    match result() {
                        None if start.elapsed() < patience => thread::sleep(POLL_INTERVAL),
                        outcome => return outcome,
                    }
                }
            }
        }
    }
}
