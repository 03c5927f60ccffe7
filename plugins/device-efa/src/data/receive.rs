//! Chains of receive descriptors into the emulator's entries.

use efa_layout::rx_desc::{self, BUF_ADDR, LAST, LENGTH, LKEY, REQ_ID};
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::{Demand, Host, Receive, Receives, Segment};

use crate::base::limits;
use crate::base::number::Qpn;
use crate::objects::Function;

const LONGEST_CHAIN: usize = limits::RECEIVE_SEGMENTS as usize;

pub fn fetch(function: &mut Function, host: &mut dyn Host, demands: &[Demand]) -> Receives {
    let mut batch = Receives::default();
    for &Demand { queue, count, .. } in demands {
        let number = Qpn(queue);
        let Ok(qp) = function.qps.get_mut(number) else { continue };
        let most = count.saturating_mul(LONGEST_CHAIN as u32);
        let bytes = qp.receives.peek(host, most, format_args!("the receive queue of {number}"));
        let mut rest = bytes.as_chunks::<{ rx_desc::SIZE }>().0;
        for _ in 0..count {
            let length = match rest.iter().take(LONGEST_CHAIN).position(|it| LAST.get(it)) {
                Some(last) => last + 1,
                // The rest of it has yet to be posted.
                None if rest.len() < LONGEST_CHAIN => break,
                None => {
                    let message = format!("a receive of {number} has over {LONGEST_CHAIN} buffers");
                    host.report(Rule::MalformedRequest, &message);
                    LONGEST_CHAIN
                }
            };
            let chain;
            (chain, rest) = rest.split_at(length);
            batch.receives.push(Receive {
                queue,
                tag: REQ_ID.get(&chain[0]),
                segments: length as u16,
            });
            batch.segments.extend(chain.iter().map(|it| segment(it)));
            qp.receives.consume(length);
        }
    }
    batch
}

fn segment(descriptor: &[u8]) -> Segment {
    let (address, length) = (BUF_ADDR.get(descriptor), LENGTH.get(descriptor));
    Segment { key: Some(LKEY.get(descriptor)), address, length }
}
