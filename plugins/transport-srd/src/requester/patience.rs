//! How long a piece waits before it is sent again.

use crate::base::time::{MICROSECOND, MILLISECOND};

/// Both ends are software, which is often off the CPU for a while.
const SHORTEST_TIMEOUT: u64 = 4 * MILLISECOND;
const LONGEST_BACKOFF: u64 = 500 * MILLISECOND;
const ROUND_TRIPS_PER_TIMEOUT: u64 = 3;
/// A sample has this much less weight than the past.
const SMOOTHING: u64 = 8;
const FIRST_RNR_DELAY: u64 = 250 * MICROSECOND;
const MOST_RNR_DOUBLINGS: u8 = 8;

#[derive(Default)]
pub struct Patience {
    round_trip: u64,
}

impl Patience {
    pub fn sample(&mut self, round_trip: u64) {
        let round_trip = round_trip.min(LONGEST_BACKOFF);
        self.round_trip = (self.round_trip * (SMOOTHING - 1) + round_trip) / SMOOTHING;
    }

    pub fn timeout(&self, timeouts_so_far: u8) -> u64 {
        let first = (self.round_trip * ROUND_TRIPS_PER_TIMEOUT).max(SHORTEST_TIMEOUT);
        first.saturating_mul(2u64.saturating_pow(timeouts_so_far.into())).min(LONGEST_BACKOFF)
    }
}

/// After the peer has had no receive entry.
pub fn rnr_delay(refusals_before: u8) -> u64 {
    FIRST_RNR_DELAY << refusals_before.min(MOST_RNR_DOUBLINGS)
}
