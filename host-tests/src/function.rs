//! A PCI function, as its driver reaches it.

use std::time::Duration;

use wasmnic::NicId;

use crate::network::Network;
use crate::ram::Ram;

pub(crate) struct Function {
    pub network: Network,
    pub nic: NicId,
    pub ram: Ram,
}

impl Function {
    pub fn new(network: &Network, nic: NicId) -> Self {
        let ram = Ram::new();
        ram.share(network.engine().memory(nic), 0, 0);
        Self { network: network.clone(), nic, ram }
    }

    pub fn write_bar(&self, offset: u64, data: &[u8]) {
        self.network.engine().write_bar(self.nic, self.network.now(), 0, offset, data);
    }

    /// Lets time pass until there is a result, or `patience` has run out.
    pub fn poll<T>(&self, patience: Duration, mut result: impl FnMut() -> Option<T>) -> Option<T> {
        result().or_else(|| self.network.run_until(patience, result))
    }
}
