//! Work that meets an absent page: the device is told, and the work waits for its answer.

use crate::base::ids::Qpn;
use crate::memory::Hole;
use crate::wit::keys::PageFault;

/// The kinds of work of a queue pair that stop independently of each other.
#[derive(Clone, Copy)]
pub enum Stream {
    Requests,
    Responses,
    IncomingRequests,
    IncomingResponses,
}

const STREAMS: usize = 4;

/// A key and an address.
type Place = (u32, u64);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Running,
    Waiting(Place),
    /// The device could not bring this page in.
    Unresolved(Place),
}

#[derive(Default)]
pub struct Paging(Option<Box<[State; STREAMS]>>);

pub enum Verdict {
    /// The work waits, and the device is to be told of this.
    Report(PageFault),
    StillWaiting,
    Fail,
}

impl Paging {
    #[inline]
    pub fn waits(&self, stream: Stream) -> bool {
        self.0.as_ref().is_some_and(|states| matches!(states[stream as usize], State::Waiting(_)))
    }

    pub fn meet(&mut self, Qpn(qp): Qpn, stream: Stream, hole: Hole) -> Verdict {
        let Hole { key, address, reach: length, .. } = hole;
        let state = &mut self.0.get_or_insert_default()[stream as usize];
        match *state {
            State::Waiting(_) => Verdict::StillWaiting,
            State::Unresolved(place) if place == (key, address) => {
                *state = State::Running;
                Verdict::Fail
            }
            _ => {
                *state = State::Waiting((key, address));
                let ticket = u64::from(qp) * STREAMS as u64 + stream as u64;
                Verdict::Report(PageFault { ticket, key, address, length })
            }
        }
    }

    pub fn holder_of(ticket: u64) -> Qpn {
        Qpn((ticket / STREAMS as u64) as u32)
    }

    /// Returns whether work was waiting. The queue pair may have been reset since the fault.
    pub fn resume(&mut self, ticket: u64, resolved: bool) -> bool {
        let Some(states) = &mut self.0 else { return false };
        let state = &mut states[ticket as usize % STREAMS];
        let State::Waiting(place) = *state else { return false };
        *state = if resolved { State::Running } else { State::Unresolved(place) };
        true
    }
}
