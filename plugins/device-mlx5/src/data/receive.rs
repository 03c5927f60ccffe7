//! Decodes receive WQEs. They have no doorbell: the emulator asks when a message needs an entry.

use mlx5_layout::wqe_data_seg;
use wasmnic_plugin::device::{Demand, Host, Receive, Receives, Segment};

use crate::base::number::Rqn;
use crate::objects::eqs::Eqs;
use crate::objects::queues::Queues;
use crate::ring::event::Event;
use crate::ring::wqe;

/// The key that ends a scatter list before its entry does.
const END_OF_LIST: u32 = 0x100;

pub fn fetch(
    queues: &mut Queues,
    eqs: &mut Eqs,
    host: &mut dyn Host,
    demands: &[Demand],
) -> Receives {
    let mut batch = Receives::default();
    for demand in demands {
        let rqn = Rqn(demand.queue);
        let Ok(queue) = queues.receiver_mut(rqn) else { continue };
        let add = |tag: u16, list: &[u8]| {
            let before = batch.segments.len();
            batch.segments.extend(scatter_list(list));
            let segments = (batch.segments.len() - before) as u16;
            batch.receives.push(Receive { queue: rqn.0, tag: tag.into(), segments });
        };
        match queue.take(host, demand.count, add) {
            Ok(false) => {}
            Ok(true) => eqs.broadcast(host, Event::SrqLimit(rqn)),
            Err((rule, cause)) => host.report(rule, &format!("{rqn}: {cause}")),
        }
    }
    batch
}

fn scatter_list(list: &[u8]) -> impl Iterator<Item = Segment> {
    let (segments, _) = list.as_chunks::<{ wqe_data_seg::SIZE }>();
    (segments.iter())
        .map(|segment| wqe::pointer(segment))
        .take_while(|segment| segment.key != Some(END_OF_LIST))
        .filter(|segment| segment.length > 0)
}
