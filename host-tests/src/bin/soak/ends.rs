//! One end of a reliable connection, whatever its vendor. Places in its memory are offsets.

use std::ops::Range;
use std::time::Duration;

use mlx5_driver::hns::layout::{cqe, qpc};
use mlx5_driver::hns::{Congestion, Hns, HnsQp};
use mlx5_driver::{Address, Endpoint, Kind, Link, Piece, Server, Work, efa};

/// 134 ms, since the drivers and the server share few cores.
const ACK_TIMEOUT: u8 = 15;

#[derive(Clone, Copy, Debug)]
pub enum Vendor {
    Mlx5,
    Hns,
    Efa,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Write,
    Read,
    Send,
}

/// A key and an address.
type Remote = (u32, u64);

pub trait End {
    fn operations(&self) -> &'static [Operation] {
        &[Operation::Write, Operation::Read, Operation::Send]
    }
    fn fill(&self, bytes: &[u8]);
    fn read(&self, offset: usize, into: &mut [u8]);
    fn name(&self, offset: usize) -> Remote;
    fn post(&mut self, operation: Operation, own: Range<usize>, theirs: Remote);
    fn receive(&mut self, place: Range<usize>);
    /// Returns the next completion's status, and panics if none comes.
    fn wait(&mut self) -> u8;
    fn reset(&self);
}

pub fn connect(
    server: &Server,
    nics: [u8; 2],
    vendors: [Vendor; 2],
    mtu_code: u8,
) -> [Box<dyn End>; 2] {
    let link = Link { mtu_code, ack_timeout: ACK_TIMEOUT, ..Link::default() };
    match vendors {
        [Vendor::Mlx5, Vendor::Mlx5] => {
            let (here, there) =
                Endpoint::pair(&server.driver(nics[0]), &server.driver(nics[1]), link);
            [Box::new(here), Box::new(there)]
        }
        [Vendor::Mlx5, Vendor::Hns] => {
            let (here, address) =
                (Endpoint::new(&server.driver(nics[0]), Kind::Reliable), Server::address(nics[1]));
            let hns = Hns::connect(&server.socket(nics[1]), address.mac as u8);
            let mut qp = HnsQp::new(&hns, 8);
            here.qp.connect(address, qp.number, link);
            let peer = (Address::from(&here.driver), here.qp.number);
            assert!(qp.connect_with(&hns, peer, Congestion::default(), |context| {
                qpc::MTU.set(context, mtu_code);
                qpc::AT.set(context, ACK_TIMEOUT);
            }));
            [Box::new(here), Box::new(HnsEnd { hns, qp })]
        }
        [Vendor::Efa, Vendor::Efa] => {
            let open = |nic| efa::Efa::connect(&server.socket(nic));
            let [here, there] =
                nics.map(|nic| efa::Endpoint::new(&open(nic), efa::layout::qp_type::SRD));
            let (out, back) = (here.meet(&there), there.meet(&here));
            [Box::new(EfaEnd { own: here, peer: out }), Box::new(EfaEnd { own: there, peer: back })]
        }
        _ => unreachable!("the soak has no such pair"),
    }
}

impl End for Endpoint {
    fn fill(&self, bytes: &[u8]) {
        self.region.write(0, bytes);
    }

    fn read(&self, offset: usize, into: &mut [u8]) {
        self.driver.ram().read_into(self.name(offset).1, into);
    }

    fn name(&self, offset: usize) -> Remote {
        (self.region.key, self.region.address + offset as u64)
    }

    fn post(&mut self, operation: Operation, own: Range<usize>, (key, address): Remote) {
        let own = self.region.piece(own.start, own.len());
        self.qp.send(match operation {
            Operation::Write => Work::write(own, Piece { key, address, ..own }),
            Operation::Read => Work::read(own, Piece { key, address, ..own }),
            Operation::Send => Work::send(own),
        });
    }

    fn receive(&mut self, place: Range<usize>) {
        self.qp.receive(self.region.piece(place.start, place.len()));
    }

    fn wait(&mut self) -> u8 {
        Endpoint::wait(self).syndrome
    }

    fn reset(&self) {
        self.driver.reset();
    }
}

struct HnsEnd {
    hns: Hns,
    qp: HnsQp,
}

impl End for HnsEnd {
    fn fill(&self, bytes: &[u8]) {
        self.hns.ram.write(self.hns.region, bytes);
    }

    fn read(&self, offset: usize, into: &mut [u8]) {
        self.hns.ram.read_into(self.name(offset).1, into);
    }

    fn name(&self, offset: usize) -> Remote {
        (Hns::KEY, self.hns.region + offset as u64)
    }

    fn post(&mut self, operation: Operation, own: Range<usize>, theirs: Remote) {
        let opcode = match operation {
            Operation::Send => 0,
            Operation::Write => 3,
            Operation::Read => 5,
        };
        let own = (self.name(own.start).1, own.len() as u32);
        self.qp.send(&self.hns, &HnsQp::entry_between(opcode, own, theirs));
    }

    fn receive(&mut self, place: Range<usize>) {
        self.qp.receive_at(&self.hns, self.name(place.start).1, place.len() as u32);
    }

    fn wait(&mut self) -> u8 {
        cqe::STATUS.get(&self.hns.wait_for(Duration::from_secs(60)))
    }

    fn reset(&self) {
        self.hns.reset();
    }
}

struct EfaEnd {
    own: efa::Endpoint,
    peer: efa::Peer,
}

impl End for EfaEnd {
    /// Its sends are one packet each, and take their buffers in any order.
    fn operations(&self) -> &'static [Operation] {
        &[Operation::Write, Operation::Read]
    }

    fn fill(&self, bytes: &[u8]) {
        self.own.write(0, bytes);
    }

    fn read(&self, offset: usize, into: &mut [u8]) {
        self.own.efa.ram.read_into(self.name(offset).1, into);
    }

    fn name(&self, offset: usize) -> Remote {
        (self.own.key, self.own.buffer(offset, 0).address)
    }

    fn post(&mut self, operation: Operation, own: Range<usize>, (key, address): Remote) {
        let own = self.own.buffer(own.start, own.len());
        let work = if operation == Operation::Read { efa::Work::read } else { efa::Work::write };
        self.own.post(work(own, efa::Buffer { key, address, ..own }).to(self.peer));
    }

    fn receive(&mut self, place: Range<usize>) {
        self.own.receive(0, self.own.buffer(place.start, place.len()));
    }

    fn wait(&mut self) -> u8 {
        self.own.wait().status()
    }

    fn reset(&self) {
        self.own.efa.reset();
    }
}
