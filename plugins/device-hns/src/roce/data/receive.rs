//! Decodes receive entries. The emulator asks for them when a message needs one.

use wasmnic_plugin::device::{Demand, Host, Receive, Receives};

use super::send::pointer;
use crate::roce::objects::qp::Qp;
use crate::roce::objects::srq::Srq;
use crate::roce::ring::cursor::{Broken, UNMAPPED};

pub fn fetch_own(
    qp: &mut Qp,
    host: &mut dyn Host,
    demand: &Demand,
    batch: &mut Receives,
) -> Result<(), Broken> {
    qp.receives.read_record(host)?;
    let (first, count) = qp.receives.take(demand.count);
    let indices = (0..count).map(|position| first.wrapping_add(position));
    match &qp.rings.receive {
        Some(ring) if count > 0 => {
            let stride = ring.size() >> qp.receives.log_entries();
            let [offset, length] = [first, count].map(|entries| u32::from(entries) * stride);
            let entries = ring.read(host, offset, length).ok_or(UNMAPPED)?;
            for (index, entry) in indices.zip(entries.chunks(stride as usize)) {
                add(batch, demand.queue, index, entry);
            }
        }
        // It may have failed before it learnt where its rings are. Only counts are needed to flush.
        _ => indices.for_each(|index| add(batch, demand.queue, index, &[])),
    }
    Ok(())
}

pub fn fetch_shared(
    srq: &mut Srq,
    host: &mut dyn Host,
    demand: &Demand,
    batch: &mut Receives,
) -> Result<(), Broken> {
    srq.take(host, demand.count, |index, entry| add(batch, demand.queue, index, entry))
}

#[inline]
fn add(batch: &mut Receives, queue: u32, index: u16, entry: &[u8]) {
    let before = batch.segments.len();
    let segments = entry.as_chunks().0.iter().map(pointer);
    batch.segments.extend(segments.take_while(|segment| segment.length > 0));
    let segments = (batch.segments.len() - before) as u16;
    batch.receives.push(Receive { queue, tag: index.into(), segments });
}
