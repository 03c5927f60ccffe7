//! Selective repeat's record of what is missing.
//!
//! Repairs come in the order in which they were asked for. So when one arrives, those asked for
//! before it have been lost again, and that takes no timer to find out.

use std::collections::VecDeque;
use std::ops::Range;

use crate::work::Sequence;

#[derive(Default)]
pub struct Gaps {
    /// The end of all that has arrived.
    pub highest: Sequence,
    /// In the order in which they were asked for.
    open: VecDeque<Range<Sequence>>,
    /// How many of the last have yet to be asked for.
    unreported: usize,
}

impl Gaps {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn open(&mut self, gap: Range<Sequence>) {
        if !gap.is_empty() {
            self.open.push_back(gap);
            self.unreported += 1;
        }
    }

    pub fn fill(&mut self, arrived: &Range<Sequence>) {
        let overlaps = |gap: &Range<Sequence>| gap.start < arrived.end && arrived.start < gap.end;
        while let Some(position) = self.open.iter().position(overlaps) {
            self.open.rotate_left(position);
            let gap = self.open.pop_front().expect("it was found");
            self.unreported = (self.unreported + position).min(self.open.len());
            if arrived.end < gap.end {
                self.open.push_front(arrived.end..gap.end);
            }
            self.open(gap.start..arrived.start);
        }
    }

    /// Everything before this has arrived.
    pub fn complete_to(&self) -> Sequence {
        self.open.iter().map(|gap| gap.start).min().unwrap_or(self.highest)
    }

    pub fn take_unreported(&mut self) -> impl Iterator<Item = Range<Sequence>> {
        let first = self.open.len() - std::mem::take(&mut self.unreported);
        self.open.range(first..).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repair_shows_which_earlier_ones_were_lost() {
        let mut gaps = Gaps { highest: 50, ..Gaps::default() };
        [10..12, 20..26, 40..41].into_iter().for_each(|gap| gaps.open(gap));
        assert_eq!(gaps.take_unreported().count(), 3);
        gaps.fill(&(22..24));
        assert_eq!(Vec::from_iter(gaps.take_unreported()), [10..12, 20..22]);
        [24..26, 40..41, 10..12].iter().for_each(|arrived| gaps.fill(arrived));
        assert_eq!((gaps.take_unreported().count(), gaps.complete_to()), (0, 20));
    }
}
