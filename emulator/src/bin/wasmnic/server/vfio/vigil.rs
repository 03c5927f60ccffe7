//! Waking a thread costs the guest more than a small message does, so the next access is polled
//! for. That stops where it does not pay, as when the guest needs this very core.

use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_micros(100);
/// Each vigil in vain doubles the waits that get none, up to this.
const MOST_SKIPPED: u32 = 255;

#[derive(Default)]
pub struct Vigil {
    penalty: u32,
    to_skip: u32,
}

impl Vigil {
    pub fn keep(&mut self, mut has_come: impl FnMut() -> bool) {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return;
        }
        let start = Instant::now();
        while !has_come() {
            if start.elapsed() > LONGEST {
                self.to_skip = self.penalty;
                self.penalty = MOST_SKIPPED.min(2 * self.penalty + 1);
                return;
            }
        }
        self.penalty /= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_waits_are_polled_while_that_is_in_vain_and_all_once_it_pays() {
        let mut vigil = Vigil::default();
        let mut polled = |comes: bool| {
            let mut has_looked = false;
            vigil.keep(|| {
                has_looked = true;
                comes
            });
            has_looked
        };
        assert_eq!((0..1000).filter(|_| polled(false)).count(), 11);
        (0..MOST_SKIPPED).for_each(|_| _ = polled(true));
        assert!((0..1000).all(|_| polled(true)));
    }
}
