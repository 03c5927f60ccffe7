//! Those who are shown the frames: a capture, a trace, a journal, and a simulation's meter.

use std::ops::Range;
use std::time::Duration;

use crate::base::ids::Nanos;
use crate::base::record::Record;
use crate::base::trace::Tracer;
use crate::journal::Tape;
use crate::journal::entry::{Digest, Output};
use crate::net::decode::decode_frame;
use crate::net::{Frame, LinkLayer};

/// A frame as its sender hands it to the switch.
pub struct Sighting<'a> {
    /// The name of the NIC or port, or of a switch for its own frames.
    pub sender: &'a str,
    pub time: Duration,
    pub link_layer: LinkLayer,
    pub frame: &'a [u8],
    /// What faults did to it, or nothing.
    pub note: &'a str,
}

/// A frame on its way from the switch.
pub struct Arrival<'a> {
    /// The name of the NIC or port.
    pub receiver: &'a str,
    /// From its first bit to its last.
    pub nanos: Range<u64>,
    pub frame: &'a [u8],
}

pub type Observer = Box<dyn FnMut(Sighting) + Send>;
pub type ArrivalObserver = Box<dyn FnMut(Arrival) + Send>;

#[derive(Default)]
pub struct Observers {
    pub capture: Option<Observer>,
    pub arrivals: Option<ArrivalObserver>,
    pub tracer: Option<Tracer>,
    pub tape: Tape,
}

impl Observers {
    #[inline(always)]
    pub fn show(
        &mut self,
        now: Nanos,
        sender: &str,
        (link_layer, frame): (LinkLayer, &Frame),
        note: &str,
    ) {
        self.tape
            .output(|| Output::Frame { port: frame.sender().0 as u32, content: Digest::of(frame) });
        if let Some(observer) = &mut self.capture {
            observer(Sighting { sender, time: Duration::from_nanos(now), link_layer, frame, note });
        }
        if let Some(tracer) = &self.tracer {
            let noted = if note.is_empty() { Record::default() } else { Record::of("note", note) };
            tracer.emit(now, sender, "packet", noted.join(decode_frame(link_layer, frame)));
        }
    }
}
