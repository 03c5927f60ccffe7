//! Keeps a guest, a peer or a plugin from flooding the log.

use std::time::{Duration, Instant};

const BURST: u32 = 50;
const PERIOD: Duration = Duration::from_secs(10);

/// Lets 50 messages through in any period of 10 seconds.
#[derive(Default)]
pub struct LogLimit {
    period_start: Option<Instant>,
    offered: u32,
}

impl LogLimit {
    pub fn allow(&mut self) -> bool {
        self.allow_at(Instant::now())
    }

    fn allow_at(&mut self, now: Instant) -> bool {
        if self.period_start.is_none_or(|start| now - start >= PERIOD) {
            *self = Self { period_start: Some(now), offered: 0 };
        }
        self.offered = self.offered.saturating_add(1);
        if self.offered == BURST + 1 {
            log::warn!("too many messages of the last kind; leaving some out");
        }
        self.offered <= BURST
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_off_until_the_next_period() {
        let mut limit = LogLimit::default();
        let start = Instant::now();
        assert_eq!((0..1000).filter(|_| limit.allow_at(start)).count(), 50);
        assert!(limit.allow_at(start + PERIOD));
    }
}
