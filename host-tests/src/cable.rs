//! Two NICs in engines of their own, so that a test carries each frame between them by hand.

use std::time::Duration;

use wasmnic::PortId;
use wasmnic_spec::inet::{ethernet, ethertype, ipv4, ipv6, udp};
use wasmnic_spec::roce::bth;

use crate::driver::Driver;
use crate::network::Network;

/// A RoCE frame without a VLAN tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Packet(pub Vec<u8>);

impl Packet {
    pub fn bth_start(&self) -> usize {
        let is_ipv4 = ethernet::ETHERTYPE.get(&self.0) == ethertype::IPV4;
        ethernet::SIZE + if is_ipv4 { ipv4::SIZE } else { ipv6::SIZE } + udp::SIZE
    }

    pub fn opcode(&self) -> u8 {
        bth::OPCODE.get(&self.0[self.bth_start()..])
    }

    pub fn psn(&self) -> u32 {
        bth::PSN.get(&self.0[self.bth_start()..])
    }
}

/// Its ends are numbered 0 and 1.
pub struct Cable {
    pub drivers: [Driver; 2],
    ports: [PortId; 2],
}

impl Default for Cable {
    fn default() -> Self {
        Self::between([0, 1].map(|index| Network::new().add_nic(index)))
    }
}

impl Cable {
    pub fn between(drivers: [Driver; 2]) -> Self {
        let ports = drivers.each_ref().map(|driver| driver.network().cable());
        Self { drivers, ports }
    }

    /// What one end sends in a round, and whether it has more to do without time passing.
    pub fn take_round(&self, from: usize) -> (Vec<Packet>, bool) {
        let network = self.drivers[from].network();
        let is_busy = network.step().is_some_and(|next| next <= network.now());
        (network.take_frames(self.ports[from]).into_iter().map(Packet).collect(), is_busy)
    }

    /// All that one end has sent, and will send without time passing.
    pub fn take(&self, from: usize) -> Vec<Packet> {
        let mut all = Vec::new();
        loop {
            let (packets, is_busy) = self.take_round(from);
            all.extend(packets);
            if !is_busy {
                return all;
            }
        }
    }

    pub fn give<'a>(&self, to: usize, packets: impl IntoIterator<Item = &'a Packet>) {
        let network = self.drivers[to].network();
        for packet in packets {
            while !network.engine().inject(self.ports[to], network.now(), &packet.0) {
                network.step();
            }
        }
    }

    /// Carries frames both ways until there are none.
    pub fn flush(&self) {
        let carry = |from| {
            let packets = self.take(from);
            self.give(1 - from, &packets);
            packets.len()
        };
        while carry(0) + carry(1) > 0 {}
    }

    pub fn advance(&self, time: Duration) {
        for network in self.drivers.iter().map(Driver::network) {
            network.set_time(network.now() + time);
        }
    }
}
