//! A link with a rate and a delay, and the switch's buffer in front of it.
//!
//! Nothing ticks. Each direction remembers when it will have sent all that it was given, and both
//! the depth of the queue and each frame's time of arrival follow from that.

use std::ops::Range;
use std::time::Duration;

use crate::base::ids::Nanos;

/// The preamble, the frame check sequence and the gap between frames.
const FRAMING_BYTES: u64 = 24;
const BIT_NANOS_PER_BYTE_SECOND: u128 = 8 * 1_000_000_000;
/// How far a NIC works ahead of its link. The rest waits in its queue pairs, where congestion
/// control can still hold it back.
const NIC_FIFO_BYTES: u64 = 8 << 10;
const LARGE_PACKET_BYTES: u64 = 4 << 10;

#[derive(Clone, Copy, Debug)]
pub struct LinkSpec {
    /// Above zero.
    pub bits_per_second: u64,
    /// In each direction.
    pub delay: Duration,
    /// For frames that wait to leave the switch on this link.
    pub buffer_bytes: u64,
    pub ecn: Option<EcnSpec>,
    /// Senders are paused when the buffer is half full, until it is a quarter full. The other half
    /// is the headroom for what is on their links by then.
    pub pfc: bool,
}

/// The chance of a mark rises from 0 at `min_bytes` to `probability` at `max_bytes`, and is 1 above.
#[derive(Clone, Copy, Debug)]
pub struct EcnSpec {
    pub min_bytes: u64,
    pub max_bytes: u64,
    pub probability: f64,
}

#[derive(Clone, Copy)]
pub struct ShapedLink {
    spec: LinkSpec,
    /// When the last frame towards the switch will have left its sender.
    up_free_at: Nanos,
    down_free_at: Nanos,
}

impl ShapedLink {
    pub fn new(spec: LinkSpec) -> Self {
        Self { spec, up_free_at: 0, down_free_at: 0 }
    }

    fn time_for(&self, bytes: u64) -> Nanos {
        let rate = u128::from(self.spec.bits_per_second);
        (u128::from(bytes) * BIT_NANOS_PER_BYTE_SECOND).div_ceil(rate) as Nanos
    }

    fn bytes_in(&self, time: Nanos) -> u64 {
        (u128::from(time) * u128::from(self.spec.bits_per_second) / BIT_NANOS_PER_BYTE_SECOND)
            as u64
    }

    fn frame_time(&self, bytes: usize) -> Nanos {
        self.time_for(bytes as u64 + FRAMING_BYTES)
    }

    /// Returns when the frame starts to leave its sender.
    pub fn send_up(&mut self, earliest: Nanos, bytes: usize) -> Nanos {
        let start = self.up_free_at.max(earliest);
        self.up_free_at = start + self.frame_time(bytes);
        start
    }

    /// A pause makes all that waits at the sender later by this much.
    pub fn hold_up(&mut self, now: Nanos, time: Nanos) {
        if self.up_free_at > now {
            self.up_free_at += time;
        }
    }

    /// When the first and the last bit of a frame reach the far end.
    pub fn arrival(&self, start: Nanos, bytes: usize) -> Range<Nanos> {
        let first_bit = start + self.spec.delay.as_nanos() as Nanos;
        first_bit..first_bit + self.frame_time(bytes)
    }

    /// Returns when the frame starts to leave the switch.
    pub fn send_down(&mut self, now: Nanos, bytes: usize) -> Nanos {
        let start = self.down_free_at.max(now);
        self.down_free_at = start + self.frame_time(bytes);
        start
    }

    /// How many frames the NIC may add, if it cannot be sure to run again before `horizon`.
    pub fn room(&self, horizon: Nanos, now: Nanos) -> usize {
        let end = horizon + self.time_for(NIC_FIFO_BYTES);
        let free = self.bytes_in(end.saturating_sub(self.up_free_at.max(now)));
        (free / LARGE_PACKET_BYTES) as usize
    }

    /// When the NIC's FIFO is down to its last packet.
    pub fn runs_low_at(&self) -> Nanos {
        self.up_free_at.saturating_sub(self.time_for(LARGE_PACKET_BYTES / 2))
    }

    pub fn queued_bytes(&self, now: Nanos) -> u64 {
        self.bytes_in(self.down_free_at.saturating_sub(now))
    }

    pub fn has_buffer_for(&self, now: Nanos, bytes: usize) -> bool {
        let queued = self.down_free_at.saturating_sub(now) + self.frame_time(bytes);
        self.bytes_in(queued) <= self.spec.buffer_bytes
    }

    pub fn chance_of_mark(&self, now: Nanos) -> f64 {
        let Some(EcnSpec { min_bytes, max_bytes, probability }) = self.spec.ecn else { return 0.0 };
        match self.queued_bytes(now) {
            queued if queued <= min_bytes => 0.0,
            queued if queued > max_bytes => 1.0,
            queued => probability * (queued - min_bytes) as f64 / (max_bytes - min_bytes) as f64,
        }
    }

    /// Until when the sender of the last frame must pause, if it must.
    pub fn pause(&self, now: Nanos) -> Option<Nanos> {
        let pauses = self.spec.pfc && self.queued_bytes(now) > self.spec.buffer_bytes / 2;
        pauses.then(|| self.down_free_at - self.time_for(self.spec.buffer_bytes / 4))
    }
}
