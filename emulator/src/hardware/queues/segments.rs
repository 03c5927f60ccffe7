//! The buffers of one work entry.

use anyhow::{Context, Result, ensure};
use smallvec::SmallVec;

use crate::base::limits;
use crate::wit::device::Segment;

pub type Segments = SmallVec<[Segment; 1]>;

/// Takes one entry's segments from the front of a device's batch, and adds up their lengths.
#[inline(always)]
pub fn take_segments(batch: &mut &[Segment], count: u16) -> Result<(Segments, u64)> {
    ensure!(usize::from(count) <= limits::SEGMENTS, "it gave an entry {count} segments");
    let segments = batch.split_off(..count.into()).context("an entry's segments are missing")?;
    let length = segments.iter().map(|segment| u64::from(segment.length)).sum();
    Ok((Segments::from_slice(segments), length))
}
