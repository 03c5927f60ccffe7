//! Units of time, and a deadline that stands for many.

use wasmnic_plugin::types::Instant;

pub const MICROSECOND: u64 = 1_000;
pub const MILLISECOND: u64 = 1_000 * MICROSECOND;
pub const SECOND: u64 = 1_000 * MILLISECOND;

/// At or before the earliest of some deadlines. Most of them are never reached, so it is not moved
/// when one goes away: it rings early, and its owner sets it anew.
#[derive(Default)]
pub struct Alarm(Option<Instant>);

impl Alarm {
    pub fn set_by(&mut self, deadline: Instant) {
        self.0 = Some(self.0.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// Having rung, it is unset.
    pub fn rings(&mut self, now: Instant) -> bool {
        self.0.take_if(|deadline| *deadline <= now).is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0
    }
}

/// The time as headers carry it.
pub fn stamp(now: Instant) -> u32 {
    (now / MICROSECOND) as u32
}

pub fn since_stamp(then: u32, now: Instant) -> u64 {
    u64::from(stamp(now).wrapping_sub(then)) * MICROSECOND
}
