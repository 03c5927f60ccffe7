//! Receive rings. They have no doorbell: the emulator asks when a message needs an entry.

use wasmnic_plugin::device::receive_queues::{self, QueueState};
use wasmnic_plugin::device::{Demand, Host, Receive, Receives, Segment};

use super::completion::Reporting;
use super::eq::Event;
use super::ring::{Broken, Buffer, PageQuota, Record, Shape, WorkRing};
use crate::error::{self, Refusal::*, ensure, granted};
use crate::layout::{wqe_data_seg, wqe_srq_next_seg};
use crate::limits;
use crate::nic::Nic;
use crate::number::Rqn;

/// The key that ends a scatter list before its entry does.
const END_OF_LIST: u32 = 0x100;
/// The smallest entry is one data segment. Some contexts give their stride relative to it.
pub const LOG_LEAST_STRIDE: u8 = wqe_data_seg::SIZE.ilog2() as u8;

pub struct ReceiveQueue {
    pub ring: WorkRing,
    /// Whether each entry's first 16 bytes are a link or a signature, and no data segment.
    pub has_header: bool,
    pub kind: Kind,
    pub settings: receive_queues::ReceiveQueue,
}

pub enum Kind {
    /// Part of a queue pair.
    Own(Reporting),
    Ethernet(Reporting),
    Shared(Shared),
}

pub struct Shared {
    /// The head of the list that the entries form, since they complete in any order. A cyclic
    /// queue has none.
    pub next: Option<u16>,
    /// One event is due when fewer entries than this remain.
    pub limit: u16,
    /// An XRC queue has a CQ of its own. Any other reports through the queue pair that received.
    pub xrc: Option<Reporting>,
}

pub fn ring(
    quota: &PageQuota,
    buffer: &Buffer,
    shape: Shape,
    record: u64,
) -> error::Result<WorkRing> {
    let strides = LOG_LEAST_STRIDE..=limits::RECEIVE_WQE_SIZE.ilog2() as u8 + 1;
    let log_stride = shape.log_stride;
    ensure!(strides.contains(&log_stride), BadParameter, "entries of 2^{log_stride} bytes");
    WorkRing::new(quota, buffer, shape, Record::first_word(record))
}

pub fn settings(state: QueueState, protection_domain: u32) -> receive_queues::ReceiveQueue {
    receive_queues::ReceiveQueue {
        state,
        protection_domain,
        xrc_domain: None,
        counter_set: 0,
        strip_vlan: false,
    }
}

pub fn add(nic: &mut Nic, host: &mut dyn Host, queue: ReceiveQueue) -> error::Result<Rqn> {
    nic.receive_queues.insert_with(|rqn| {
        granted(host.put_receive_queue(rqn.0, queue.settings))?;
        Ok(queue)
    })
}

pub fn remove(nic: &mut Nic, host: &mut dyn Host, rqn: Rqn) -> error::Result {
    nic.receive_queues.remove(rqn)?;
    host.remove_receive_queue(rqn.0);
    Ok(())
}

pub fn fetch(nic: &mut Nic, host: &mut dyn Host, demands: &[Demand]) -> Receives {
    let mut batch = Receives::default();
    for demand in demands {
        let rqn = Rqn(demand.queue);
        let Ok(queue) = nic.receive_queues.get_mut(rqn) else { continue };
        match queue.take(host, demand, &mut batch) {
            Ok(left) => {
                if let Kind::Shared(shared) = &mut queue.kind
                    && left < shared.limit
                {
                    shared.limit = 0;
                    nic.eqs.broadcast(host, Event::SrqLimit(rqn));
                }
            }
            Err((rule, cause)) => host.report(rule, &format!("{rqn}: {cause}")),
        }
    }
    batch
}

impl ReceiveQueue {
    /// Returns how many entries remain posted.
    fn take(
        &mut self,
        host: &mut dyn Host,
        demand: &Demand,
        batch: &mut Receives,
    ) -> Result<u16, Broken> {
        let Self { ring, has_header, kind, .. } = self;
        let posted = ring.posted(host)?;
        let count = demand.count.min(posted.into()) as u16;
        let mut add = |tag: u16, entry: &[u8]| {
            let before = batch.segments.len();
            batch.segments.extend(scatter_list(entry, *has_header));
            let segments = (batch.segments.len() - before) as u16;
            batch.receives.push(Receive { queue: demand.queue, tag: tag.into(), segments });
        };

        if let Kind::Shared(Shared { next: Some(next), .. }) = kind {
            for _ in 0..count {
                let entry = ring.read(host, *next, 1)?;
                add(*next, &entry);
                // Drivers index their own arrays with the tag, so it must lie within the ring.
                *next = wqe_srq_next_seg::NEXT_WQE_INDEX.get(&entry) % (1 << ring.log_entries());
                ring.consumer = ring.consumer.wrapping_add(1);
            }
        } else if count > 0 {
            for entry in ring.read(host, ring.consumer, count)?.chunks(1 << ring.log_stride) {
                add(ring.consumer, entry);
                ring.consumer = ring.consumer.wrapping_add(1);
            }
        }
        Ok(posted - count)
    }
}

fn scatter_list(entry: &[u8], has_header: bool) -> impl Iterator<Item = Segment> {
    let (segments, _) = entry.as_chunks::<{ wqe_data_seg::SIZE }>();
    (segments.iter().skip(has_header.into()))
        .map(|segment| super::wqe::pointer(segment))
        .take_while(|segment| segment.key != Some(END_OF_LIST))
        .filter(|segment| segment.length > 0)
}
