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

    #[track_caller]
    pub fn place_in_engine(&self) -> (&Network, NicId) {
        let Bus::Engine(network, nic) = &self.bus else { panic!("the NIC is in another process") };
        (network, *nic)
    }

    pub fn read_bar<const N: usize>(&self, offset: u64) -> [u8; N] {
        match &self.bus {
            Bus::Engine(network, nic) => network.read_bar(*nic, offset),
            Bus::Socket(socket) => socket.read_bar(offset),
        }
    }

    pub fn write_bar(&self, offset: u64, data: &[u8]) {
        match &self.bus {
            Bus::Engine(network, nic) => network.write_bar(*nic, offset, data),
            Bus::Socket(socket) => socket.write_bar(offset, data),
        }
    }

    pub fn reset(&self) {
        match &self.bus {
            Bus::Engine(network, nic) => network.engine().nic(*nic).reset(),
            Bus::Socket(socket) => socket.reset(),
        }
    }

    /// Waits for a result that no interrupt announces, until `patience` has run out.
    pub fn poll<T>(&self, patience: Duration, mut result: impl FnMut() -> Option<T>) -> Option<T> {
        match &self.bus {
            Bus::Engine(network, _) => result().or_else(|| network.run_until(patience, result)),
            Bus::Socket(socket) => {
                let start = Instant::now();
                // A read follows the posted writes, whose work is then often done.
                socket.read_bar::<4>(0);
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
