//! Send entries into the emulator's requests.

use efa_layout::{op_type, remote_mem_addr, tx_buf_desc, tx_meta_desc, tx_wqe};
use firmware::error::WorkResult;
use firmware::{bail, ensure, error};
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::device::{
    Demand, Destination, Host, Operation, Request, RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::Status::{LocalLength, LocalOperation};
use wasmnic_plugin::types::{Message, Recipient, RemoteMemory, Trailer, WriteMessage};

use crate::base::number::{Ahn, Qpn};
use crate::base::{limits, map};
use crate::objects::Function;
use crate::objects::started::Send;

type Entry = [u8; tx_wqe::SIZE];

pub fn fetch(function: &mut Function, host: &mut dyn Host, demands: &[Demand]) -> Requests {
    let mut batch = Requests::default();
    for demand in demands {
        let number = Qpn(demand.queue);
        let Ok(qp) = function.qps.get_mut(number) else { continue };
        let most = demand.count.min(qp.started.room());
        let entries = qp.sends.peek(host, most, format_args!("the send queue of {number}"));
        let entries = entries.as_chunks().0;
        qp.sends.consume(entries.len());
        entries.iter().for_each(|entry| start(function, host, number, entry, &mut batch));
    }
    batch
}

fn start(
    function: &mut Function,
    host: &mut dyn Host,
    number: Qpn,
    entry: &Entry,
    batch: &mut Requests,
) {
    let Ok(qp) = function.qps.get_mut(number) else { return };
    let (meta, first_segment) = (tx_wqe::META.of(entry), batch.segments.len());
    let ah = Ahn(tx_meta_desc::AH.get(meta));
    let peer = function.ahs.get_mut(qp.pd, ah).map(|ah| ah.peer).ok();
    let tag = qp.started.add(Send {
        request_id: tx_meta_desc::REQ_ID.get(meta),
        op_type: tx_meta_desc::OP_TYPE.get(meta),
        ah: peer.map(|_| ah),
        is_signalled: tx_meta_desc::COMP_REQ.get(meta),
    });

    let slot_offset = map::inline_area_offset(number) + tag * limits::INLINE_BYTES;
    let inline_slot = function.own_memory + u64::from(slot_offset);
    let decoded = decode(host, entry, qp.is_reliable(), inline_slot, &mut batch.segments);
    let (operation, target) = match (decoded, peer) {
        (Ok(message), Some(peer)) => {
            let path = Path::Roce(function.identity.node.path_to(peer, number.0 as u16));
            batch.destinations.push(Destination { path, recipient: recipient(meta) });
            (Operation::Message(message), Target::Destination(batch.destinations.len() as u32 - 1))
        }
        (Ok(_), None) => (Operation::Malformed(LocalOperation), Target::Peer),
        (Err(error), _) => {
            host.report(Rule::MalformedRequest, &format!("a send of {number}: {}", error.cause));
            (Operation::Malformed(error.status), Target::Peer)
        }
    };
    // Every slot must be freed, so the device itself keeps quiet about those that are not signalled.
    let (flags, segments) =
        (RequestFlags::SIGNALLED, (batch.segments.len() - first_segment) as u16);
    batch.requests.push(Request { qp: number.0, tag, flags, segments, target, operation });
}

fn recipient(meta: &[u8]) -> Recipient {
    let (qp, queue_key) = (tx_meta_desc::DEST_QP_NUM.get(meta), tx_meta_desc::QKEY.get(meta));
    Recipient { qp, queue_key, access_key: 0 }
}

/// Adds its segments, unless it fails. Inline bytes are copied to `inline_slot`.
fn decode(
    host: &mut dyn Host,
    entry: &Entry,
    is_reliable: bool,
    inline_slot: u64,
    segments: &mut Vec<Segment>,
) -> WorkResult<Message> {
    use tx_meta_desc::*;

    let (meta, data) = (tx_wqe::META.of(entry), tx_wqe::DATA.of(entry));
    let is_whole = META_DESC.get(meta) && FIRST.get(meta) && LAST.get(meta);
    ensure!(is_whole && !META_EXTENSION.get(meta), LocalOperation, "it is not one whole entry");
    let immediate = HAS_IMM.get(meta).then(|| IMMEDIATE_DATA.get(meta));
    let remote = RemoteMemory {
        key: remote_mem_addr::RKEY.get(data),
        address: remote_mem_addr::BUF_ADDR.get(data),
    };
    let (is_inline, length) = (INLINE_MSG.get(meta), usize::from(LENGTH.get(meta)));
    let may_be_rdma = is_reliable && !is_inline;
    let after_remote = &data[remote_mem_addr::SIZE..];
    let (message, buffers) = match OP_TYPE.get(meta) {
        op_type::SEND => {
            (Message::Send(immediate.map_or(Trailer::None, Trailer::Immediate)), &data[..])
        }
        op_type::RDMA_READ if may_be_rdma && immediate.is_none() => {
            (Message::Read(remote), after_remote)
        }
        op_type::RDMA_WRITE if may_be_rdma => {
            (Message::Write(WriteMessage { to: remote, immediate }), after_remote)
        }
        other => bail!(LocalOperation, "operation {other} is not possible here"),
    };

    if is_inline {
        let bytes =
            data.get(..length).ok_or_else(|| error!(LocalLength, "{length} inline bytes"))?;
        host.write(inline_slot, bytes);
        segments.push(Segment { key: None, address: inline_slot, length: length as u32 });
    } else {
        let buffers = buffers.as_chunks().0.get(..length);
        let buffers = buffers.ok_or_else(|| error!(LocalLength, "it has {length} buffers"))?;
        segments.extend(buffers.iter().map(segment));
    }
    Ok(message)
}

fn segment(buffer: &[u8; tx_buf_desc::SIZE]) -> Segment {
    use tx_buf_desc::*;
    Segment {
        key: Some(LKEY.get(buffer)),
        address: BUF_ADDR.get(buffer),
        length: LENGTH.get(buffer),
    }
}
