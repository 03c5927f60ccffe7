//! The actions of one step, and the headers of its bursts.

use wasmnic_plugin::transport::{Action, Burst, Outcome, Source};
use wasmnic_plugin::types::{Counter, DropCause, Instant};
use wasmnic_spec::roce::{Psn, bth};

use crate::identity::Identity;
use crate::opcode::Operation;

const TYPICAL_HEADER: usize = 32;

pub struct Outbox {
    actions: Vec<Action>,
    headers: Vec<u8>,
}

impl Outbox {
    pub fn for_events(events: usize) -> Self {
        let expected = events + 2;
        Self {
            actions: Vec::with_capacity(expected),
            headers: Vec::with_capacity(expected * TYPICAL_HEADER),
        }
    }

    pub fn finish(self, deadline: Option<Instant>) -> Outcome {
        Outcome { actions: self.actions, headers: self.headers, deadline }
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn count(&mut self, qp: &Identity, counter: Counter) {
        self.act(Action::Count((qp.number, counter)));
    }

    pub fn dropped(&mut self, cause: DropCause, packets: u32) {
        self.act(Action::Dropped((cause, packets)));
    }

    /// Sends `packets` packets. `header` writes the headers of the one with the given index, and
    /// is asked about the first, the second and the last.
    #[inline]
    pub fn burst(
        &mut self,
        qp: &Identity,
        source: Source,
        (length, packets): (u32, u32),
        mut header: impl FnMut(&mut Self, u32),
    ) {
        let mut write = |index, exists: bool| {
            let start = self.headers.len();
            if exists {
                header(self, index);
            }
            (self.headers.len() - start) as u8
        };
        let first_header = write(0, true);
        let middle_header = write(1, packets > 2);
        let last_header = write(packets - 1, packets > 1);
        let burst =
            Burst { qp: qp.number, source, length, first_header, middle_header, last_header };
        self.act(Action::Send(burst));
    }

    /// Begins a packet's headers.
    #[inline]
    pub fn bth(&mut self, qp: &Identity, operation: Operation, psn: Psn) -> &mut [u8; bth::SIZE] {
        let header = self.extension();
        bth::OPCODE.set(header, qp.class.encode(operation));
        bth::MIGRATED.set(header, true);
        bth::PARTITION_KEY.set(header, qp.connection.partition_key);
        bth::DESTINATION_QP.set(header, qp.connection.remote_qp);
        bth::PSN.set(header, psn.value());
        header
    }

    /// Adds a header of zeros.
    #[inline]
    pub fn extension<const SIZE: usize>(&mut self) -> &mut [u8; SIZE] {
        self.headers.extend_from_slice(&[0; SIZE]);
        self.headers.last_chunk_mut().expect("it was just added")
    }
}
