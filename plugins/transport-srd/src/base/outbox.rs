//! The actions of one step, and the headers of its bursts.

use wasmnic_plugin::transport::{Action, Burst, Finished, Outcome, Packets, Source};
use wasmnic_plugin::types::{Counter, DropCause, Instant, Qpn, Status};
use wasmnic_spec::roce::{Psn, bth};

/// SRD has no partitions.
const PARTITION_KEY: u16 = 0xffff;

#[derive(Default)]
pub struct Outbox {
    actions: Vec<Action>,
    headers: Vec<u8>,
    /// Where those of the next burst start.
    next_headers: usize,
}

impl Outbox {
    pub fn finish(self, deadline: Option<Instant>) -> Outcome {
        Outcome { actions: self.actions, headers: self.headers, deadline }
    }

    pub fn append(&mut self, outcome: Outcome) {
        self.actions.extend(outcome.actions);
        self.headers.extend(outcome.headers);
    }

    pub fn end_request(&mut self, qp: Qpn, request: u32, status: Status) {
        self.actions.push(Action::Finish(Finished { qp, request, status }));
    }

    pub fn count(&mut self, qp: Qpn, counter: Counter, amount: u32) {
        self.actions.push(Action::CountMany((qp, counter, amount)));
    }

    pub fn dropped(&mut self, cause: DropCause, packets: u32) {
        self.actions.push(Action::Dropped((cause, packets)));
    }

    pub fn drop_foreign(&mut self, packets: &Packets) {
        self.dropped(DropCause::WrongService, packets.count.into());
    }

    /// Begins the headers of a burst.
    pub fn bth(&mut self, opcode: u8, destination: Qpn, psn: Psn) -> &mut [u8; bth::SIZE] {
        self.next_headers = self.headers.len();
        let header = self.extension();
        bth::OPCODE.set(header, opcode);
        bth::PARTITION_KEY.set(header, PARTITION_KEY);
        bth::DESTINATION_QP.set(header, destination);
        bth::PSN.set(header, psn.value());
        header
    }

    /// Adds a header of zeros.
    pub fn extension<const SIZE: usize>(&mut self) -> &mut [u8; SIZE] {
        self.headers.extend_from_slice(&[0; SIZE]);
        self.headers.last_chunk_mut().expect("it was just added")
    }

    /// Sends `packets` packets, each with the headers that were just written.
    pub fn send(&mut self, qp: Qpn, source: Source, length: u32, packets: u32) {
        let written = self.next_headers..self.headers.len();
        let first_header = written.len() as u8;
        let [middle_header, last_header] = [packets > 2, packets > 1].map(|exists| {
            if !exists {
                return 0;
            }
            self.headers.extend_from_within(written.clone());
            first_header
        });
        let burst = Burst { qp, source, length, first_header, middle_header, last_header };
        self.actions.push(Action::Send(burst));
    }
}
