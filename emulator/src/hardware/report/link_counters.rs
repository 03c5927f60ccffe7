//! What a physical port counts: every frame on the cable, of whatever kind and for whomever.

use wasmnic_spec::inet::{ethernet, ethertype, mac_control, vlan_tag};

use crate::net::{Frame, Mac, SHORTEST_FRAME};
use crate::wit::counters::{self, ByCast, LinkCounters, Tally};

const CHECK_SEQUENCE: usize = 4;
const PRIORITIES: usize = 8;
const SIZE_RANGES: usize = 10;
/// With the check sequence. It ends a range of sizes, as otherwise only powers of two do.
const LONGEST_STANDARD_FRAME: usize = 1518;
/// In place of an ethertype, IEEE 802.3 has a length up to this.
const LONGEST_PAYLOAD: usize = 1500;
const FIRST_ETHERTYPE: u16 = 0x600;
/// The opcodes for all priorities, and for some.
const PAUSES: [u16; 2] = [0x0001, 0x0101];

pub struct Link {
    is_up: bool,
    sent: Line,
    received: Line,
    by_size: [u64; SIZE_RANGES],
    discarded: u64,
    looped_back: Tally,
    downs: u64,
}

struct Line {
    frames: [ByCast; PRIORITIES],
    controls: u64,
    pauses: u64,
    wrong_lengths: u64,
    impossible_lengths: u64,
}

impl Link {
    pub const ZERO: Self = Self {
        is_up: false,
        sent: Line::ZERO,
        received: Line::ZERO,
        by_size: [0; _],
        discarded: 0,
        looped_back: Tally::ZERO,
        downs: 0,
    };

    pub fn follow(&mut self, is_up: bool) {
        self.downs += u64::from(self.is_up && !is_up);
        self.is_up = is_up;
    }

    /// Each of these counts a number of frames with the same headers and length.
    #[inline]
    pub fn sent(&mut self, frame: &Frame, frames: u64) {
        match (frame.stays_inside(), self.is_up) {
            (true, _) => {}
            (false, true) => self.sent.count(frame, frames),
            (false, false) => self.discarded += frames,
        }
    }

    #[inline]
    pub fn received(&mut self, frame: &Frame, frames: u64) {
        if frame.stays_inside() {
            return self.looped_back.count(frame.len(), frames);
        }
        self.received.count(frame, frames);
        self.by_size[size_range(frame.len() + CHECK_SEQUENCE)] += frames;
    }

    /// The switch pauses a sender without frames, and a port counts those that it would have got.
    #[inline]
    pub fn paused(&mut self, times: u64) {
        self.received.controls += times;
        self.received.pauses += times;
    }

    pub fn read(&self) -> LinkCounters {
        LinkCounters {
            sent: self.sent.read(),
            received: self.received.read(),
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
    const ZERO: Self = Self {
        frames: [ByCast::ZERO; _],
        controls: 0,
        pauses: 0,
        wrong_lengths: 0,
        impossible_lengths: 0,
    };

    #[inline]
    fn count(&mut self, frame: &[u8], frames: u64) {
        let payload = &frame[ethernet::SIZE..];
        let priority = match ethernet::ETHERTYPE.get(frame) {
            ethertype::CUSTOMER_VLAN | ethertype::SERVICE_VLAN => {
                payload.get(..vlan_tag::SIZE).map_or(0, |tag| vlan_tag::PRIORITY.get(tag))
            }
            kind @ (..FIRST_ETHERTYPE | ethertype::MAC_CONTROL) => {
                self.count_unusual(kind, payload);
                0
            }
            _ => 0,
        };
        let bytes = frame.len().max(SHORTEST_FRAME);
        self.frames[usize::from(priority)].count(Mac::destination_of(frame), bytes, frames);
    }

    #[cold]
    fn count_unusual(&mut self, kind: u16, payload: &[u8]) {
        let length = usize::from(kind);
        if kind == ethertype::MAC_CONTROL {
            let opcode = payload.get(..mac_control::SIZE).map(|it| mac_control::OPCODE.get(it));
            self.controls += 1;
            self.pauses += u64::from(opcode.is_some_and(|opcode| PAUSES.contains(&opcode)));
        } else if length > LONGEST_PAYLOAD {
            self.impossible_lengths += 1;
        } else if !(length..=length.max(SHORTEST_FRAME - ethernet::SIZE)).contains(&payload.len()) {
            self.wrong_lengths += 1;
        }
    }

    fn read(&self) -> counters::Line {
        let unicast = Tally::total(self.frames.map(|it| it.unicast));
        let multicast = Tally::total(self.frames.map(|it| it.multicast));
        let broadcast = Tally::total(self.frames.map(|it| it.broadcast));
        counters::Line {
            frames: ByCast { unicast, multicast, broadcast },
            by_priority: self.frames.map(ByCast::total).into(),
            controls: self.controls,
            pauses: self.pauses,
        }
    }
}
