//! The imports of a transport.

use std::collections::VecDeque;

use crate::transport::{Fault, Placement};
use crate::types::{Arrival, AtomicOperation, IpAddress, Qpn, RemoteMemory};

/// A call of [`Placement`], with its arguments after `packets`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placed {
    Write { to: RemoteMemory, rest: u32, begins: bool },
    Read { source: RemoteMemory, length: u32, repeated: bool },
    Atomic { at: RemoteMemory, operation: AtomicOperation },
    Receive { offset: u32 },
    Deliver(Arrival),
    Scatter { request: u32, offset: u32 },
    ScatterValue { request: u32, value: u64 },
    Hold,
}

/// Notes what a transport does with packets. Everything succeeds unless the test says otherwise.
#[derive(Default)]
pub struct FakePlacement {
    /// Each call that succeeded, after the id of its packets.
    pub placed: Vec<(u32, Placed)>,
    /// The next calls fail with these.
    pub faults: VecDeque<Fault>,
    /// What every atomic finds.
    pub atomic_value: u64,
    /// The congestion window of every queue pair.
    pub window: Option<u32>,
    /// Where all packets come from, and all requests go.
    pub peer: IpAddress,
}

impl FakePlacement {
    fn place(&mut self, packets: u32, placed: Placed) -> Result<(), Fault> {
        self.faults.pop_front().map_or(Ok(()), Err).map(|()| self.placed.push((packets, placed)))
    }
}

impl Placement for FakePlacement {
    fn write(
        &mut self,
        packets: u32,
        to: RemoteMemory,
        rest: u32,
        begins: bool,
    ) -> Result<(), Fault> {
        self.place(packets, Placed::Write { to, rest, begins })
    }

    fn admit_read(
        &mut self,
        packets: u32,
        source: RemoteMemory,
        length: u32,
        repeated: bool,
    ) -> Result<(), Fault> {
        self.place(packets, Placed::Read { source, length, repeated })
    }

    fn atomic(
        &mut self,
        packets: u32,
        at: RemoteMemory,
        operation: AtomicOperation,
    ) -> Result<u64, Fault> {
        self.place(packets, Placed::Atomic { at, operation }).map(|()| self.atomic_value)
    }

    fn receive(&mut self, packets: u32, offset: u32) -> Result<(), Fault> {
        self.place(packets, Placed::Receive { offset })
    }

    fn deliver(&mut self, packets: u32, arrival: Arrival) -> Result<(), Fault> {
        self.place(packets, Placed::Deliver(arrival))
    }

    fn scatter(&mut self, packets: u32, request: u32, offset: u32) -> Result<(), Fault> {
        self.place(packets, Placed::Scatter { request, offset })
    }

    fn scatter_value(&mut self, packets: u32, request: u32, value: u64) -> Result<(), Fault> {
        self.place(packets, Placed::ScatterValue { request, value })
    }

    fn hold(&mut self, packets: u32) -> bool {
        self.place(packets, Placed::Hold).is_ok()
    }

    fn sender(&mut self, _: u32) -> IpAddress {
        self.peer
    }

    fn destination(&mut self, _: Qpn, _: u32) -> Option<IpAddress> {
        Some(self.peer)
    }

    fn window(&mut self, _: Qpn) -> Option<u32> {
        self.window
    }
}
