//! Work that meets an absent page: the device is told, and the work waits for its answer.

use super::Hardware;
use super::access::{Denied, Hole};
use super::hardware::Task;
use crate::ids::Qpn;
use crate::plugin::wit::device::Event;
use crate::plugin::wit::keys::PageFault;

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

impl Paging {
    #[inline]
    pub fn waits(&self, stream: Stream) -> bool {
        self.0.as_ref().is_some_and(|states| matches!(states[stream as usize], State::Waiting(_)))
    }
}

impl Hardware {
    /// Deals with a failed access. True means that it is worth another try, and false that the
    /// work fails.
    #[cold]
    pub fn may_retry(&mut self, number: Qpn, stream: Stream, cause: Denied) -> bool {
        if let (Denied::Absent(Hole { key, address, reach, .. }), Some(qp)) =
            (cause, self.qps.get_mut(&number))
        {
            let state = &mut qp.paging.0.get_or_insert_default()[stream as usize];
            if *state == State::Unresolved((key, address)) {
                *state = State::Running;
            } else {
                if !matches!(state, State::Waiting(_)) {
                    *state = State::Waiting((key, address));
                    let ticket = u64::from(number.0) * STREAMS as u64 + stream as u64;
                    let fault = PageFault { ticket, key, address, length: reach };
                    self.reports.events.push_back(Event::PageFault(fault));
                }
                return true;
            }
        }
        self.note_denial(format_args!("{number}"), cause);
        false
    }

    /// The queue pair may have been reset or destroyed since the fault.
    pub fn resume(&mut self, ticket: u64, resolved: bool) {
        let Some(qp) = self.qps.get_mut(&Qpn((ticket / STREAMS as u64) as u32)) else { return };
        let Some(states) = &mut qp.paging.0 else { return };
        let state = &mut states[ticket as usize % STREAMS];
        if let State::Waiting(place) = *state {
            *state = if resolved { State::Running } else { State::Unresolved(place) };
            self.agenda.add(Task::Send, qp);
        }
    }
}
