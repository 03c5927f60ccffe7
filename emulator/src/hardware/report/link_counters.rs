//! What a physical port counts: every frame on the cable, of whatever kind and for whomever.

use std::sync::Arc;

use wasmnic_spec::inet::{ethernet, ethertype};

use crate::net::{
    Dcb, FlowControlCounts, Frame, LinkLayer, Mac, PRIORITIES, Pause, PauseCounts, Priority,
    SHORTEST_FRAME,
};
use crate::subnet::{Count, Counts};
use crate::wit::counters::{self, ByCast, LinkCounters, Tally};

const CHECK_SEQUENCE: usize = 4;
const SIZE_RANGES: usize = 10;
/// With the check sequence. It ends a range of sizes, as otherwise only powers of two do.
const LONGEST_STANDARD_FRAME: usize = 1518;
/// In place of an ethertype, IEEE 802.3 has a length up to this.
const LONGEST_PAYLOAD: usize = 1500;
const FIRST_ETHERTYPE: u16 = 0x600;

pub struct Link {
    dcb: Arc<Dcb>,
    is_up: bool,
    sent: Line,
    received: Line,
    by_size: [u64; SIZE_RANGES],
    discarded: u64,
    looped_back: Tally,
    downs: u64,
    /// On InfiniBand, these stand for the lines.
    pub subnet: Counts,
}

struct Line {
    frames: [ByCast; PRIORITIES],
    /// But for pause frames, which the switch counts.
    controls: u64,
    wrong_lengths: u64,
    impossible_lengths: u64,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            dcb: Arc::default(),
            is_up: false,
            sent: Line::ZERO,
            received: Line::ZERO,
            by_size: [0; _],
            discarded: 0,
            looped_back: Tally::ZERO,
            downs: 0,
            subnet: Counts::default(),
        }
    }
}

impl Link {
    pub fn classify_by(&mut self, dcb: Arc<Dcb>) {
        self.dcb = dcb;
    }

    pub fn downs(&self) -> u64 {
        self.downs
    }

    pub fn follow(&mut self, is_up: bool) {
        self.downs += u64::from(self.is_up && !is_up);
        self.is_up = is_up;
    }

    /// Each of these counts a number of frames with the same headers and length.
    #[inline]
    pub fn sent(&mut self, frame: &Frame, frames: u64) {
        match (frame.stays_inside(), self.is_up) {
            (true, _) => {}
            _ if self.dcb.link_layer == LinkLayer::Infiniband => self.subnet.sent(frame, frames),
            (false, true) => self.sent.count(frame, self.dcb.classify(frame), frames),
            (false, false) => self.discarded += frames,
        }
    }

    pub fn discard(&mut self, frame: &Frame) {
        self.discarded += u64::from(!frame.stays_inside());
        self.subnet.add(Count::Discards, 1);
    }

    #[inline]
    pub fn received(&mut self, frame: &Frame, frames: u64) {
        if frame.stays_inside() {
            return self.looped_back.count(frame.len(), frames);
        }
        if self.dcb.link_layer == LinkLayer::Infiniband {
            return self.subnet.received(frame, frames);
        }
        self.received.count(frame, self.dcb.classify(frame), frames);
        self.by_size[size_range(frame.len() + CHECK_SEQUENCE)] += frames;
    }

    pub fn read(&self, flow_control: &FlowControlCounts) -> LinkCounters {
        LinkCounters {
            sent: self.sent.read(&flow_control.sent),
            received: self.received.read(&flow_control.received),
            overflows: flow_control.discards.into(),
            by_size: self.by_size.into(),
            wrong_lengths: self.received.wrong_lengths,
            impossible_lengths: self.received.impossible_lengths,
            discarded: self.discarded,
            looped_back: self.looped_back,
            downs: self.downs,
        }
    }
}

#[inline]
fn size_range(bytes: usize) -> usize {
    match bytes {
        ..=64 => 0,
        _ => (bytes.ilog2() as usize - 5 + usize::from(bytes > LONGEST_STANDARD_FRAME))
            .min(SIZE_RANGES - 1),
    }
}

impl Line {
    const ZERO: Self =
        Self { frames: [ByCast::ZERO; _], controls: 0, wrong_lengths: 0, impossible_lengths: 0 };

    #[inline]
    fn count(&mut self, frame: &[u8], priority: Priority, frames: u64) {
        if let kind @ (..FIRST_ETHERTYPE | ethertype::MAC_CONTROL) = ethernet::ETHERTYPE.get(frame)
        {
            self.count_unusual(kind, frame);
        }
        let bytes = frame.len().max(SHORTEST_FRAME);
        self.frames[priority.index()].count(Mac::destination_of(frame).cast(), bytes, frames);
    }

    #[cold]
    fn count_unusual(&mut self, kind: u16, frame: &[u8]) {
        let (length, payload) = (usize::from(kind), &frame[ethernet::SIZE..]);
        if kind == ethertype::MAC_CONTROL {
            self.controls += u64::from(Pause::parse(frame).is_none());
        } else if length > LONGEST_PAYLOAD {
            self.impossible_lengths += 1;
        } else if !(length..=length.max(SHORTEST_FRAME - ethernet::SIZE)).contains(&payload.len()) {
            self.wrong_lengths += 1;
        }
    }

    fn read(&self, pauses: &PauseCounts) -> counters::Line {
        let unicast = Tally::total(self.frames.map(|it| it.unicast));
        let multicast = Tally::total(self.frames.map(|it| it.multicast));
        let broadcast = Tally::total(self.frames.map(|it| it.broadcast));
        counters::Line {
            frames: ByCast { unicast, multicast, broadcast },
            by_priority: self.frames.map(ByCast::total).into(),
            pauses_by_priority: Vec::from(pauses.by_priority.map(|it| counters::Pauses {
                frames: it.frames,
                stops: it.stops,
                nanoseconds: it.nanos,
            })),
            controls: self.controls + pauses.frames,
            pauses: pauses.frames,
        }
    }
}
