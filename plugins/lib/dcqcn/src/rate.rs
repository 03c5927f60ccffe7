//! The sender's side of DCQCN: a rate that notifications cut, and that time and bytes raise again.

use wasmnic_plugin::types::Instant;

use crate::knobs::{ALPHA_SCALE, Knobs, MEGA, micros};

const BYTE_UNIT: u64 = 64;

/// Exists from the first notification until the rate is back at the full one.
pub struct Rate {
    pub current: f64,
    target: f64,
    alpha: f64,
    last_cut: Option<Instant>,
    pub next_rise: Instant,
    timed_rises: u32,
    counted_rises: u32,
    bytes: u64,
}

impl Rate {
    pub fn new(full: f64, knobs: &Knobs) -> Self {
        Self {
            current: full,
            target: full,
            alpha: f64::from(knobs.initial_alpha) / ALPHA_SCALE,
            last_cut: None,
            next_rise: 0,
            timed_rises: 0,
            counted_rises: 0,
            bytes: 0,
        }
    }

    /// Returns false if the last cut was too recent.
    pub fn cut(&mut self, now: Instant, knobs: &Knobs) -> bool {
        let retention = f64::from(knobs.alpha_retention) / ALPHA_SCALE;
        if let Some(elapsed) = self.last_cut.map(|last| now - last) {
            if elapsed < micros(knobs.decrease_interval_us) {
                return false;
            }
            self.alpha *= retention.powf((elapsed / micros(knobs.alpha_interval_us)) as f64);
        }
        let kept = (1.0 - self.alpha / 2.0).max(f64::from(knobs.min_decrease_percent) / 100.0);
        self.target = self.current;
        self.current = (self.current * kept).max(f64::from(knobs.min_rate_mbps) * MEGA);
        self.alpha = self.alpha * retention + (1.0 - retention);
        (self.timed_rises, self.counted_rises, self.bytes) = (0, 0, 0);
        self.last_cut = Some(now);
        self.next_rise = now + micros(knobs.increase_interval_us);
        true
    }

    pub fn rise_with_time(&mut self, now: Instant, knobs: &Knobs) {
        self.timed_rises += 1;
        self.next_rise = now + micros(knobs.increase_interval_us);
        self.rise(knobs);
    }

    /// Returns whether the rate rose.
    pub fn count(&mut self, bytes: u32, knobs: &Knobs) -> bool {
        self.bytes += u64::from(bytes);
        let rises = self.bytes >= u64::from(knobs.increase_bytes_64) * BYTE_UNIT;
        if rises {
            (self.bytes, self.counted_rises) = (0, self.counted_rises + 1);
            self.rise(knobs);
        }
        rises
    }

    fn rise(&mut self, knobs: &Knobs) {
        let recovered = [self.timed_rises, self.counted_rises].map(|it| it > knobs.recovery_steps);
        let step = match recovered {
            [false, false] => 0,
            [true, true] => knobs.hyper_mbps,
            _ => knobs.additive_mbps,
        };
        self.target += f64::from(step) * MEGA;
        self.current = self.current.midpoint(self.target);
    }
}
