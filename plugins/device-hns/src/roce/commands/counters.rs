//! RoCE's counters, three to a descriptor. Those that tell services apart stay zero.

use firmware::error::Result;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::counters::ByCast;

use crate::base::command::Command;
use crate::roce::engine::Engine;

const PER_DESCRIPTOR: usize = 3;

const RX_PKT: usize = 4;
const RX_ERR_PKT: usize = 5;
const RX_CNP_PKT: usize = 6;
const TX_PKT: usize = 11;
const TX_CNP_PKT: usize = 13;
const ECN_DB: usize = 16;
const CQ_CQE: usize = 19;
const CQ_NOTIFY: usize = 21;

pub fn query(engine: &Engine, host: &mut dyn Host, command: &mut Command) -> Result {
    let port = host.port_counters();
    let packets = |it: ByCast| it.unicast.packets + it.multicast.packets + it.broadcast.packets;
    for (position, value) in [
        (RX_PKT, packets(port.received.rdma)),
        (RX_ERR_PKT, port.bad_icrc),
        (RX_CNP_PKT, port.notifications_handled + port.notifications_ignored),
        (TX_PKT, packets(port.sent.rdma)),
        (TX_CNP_PKT, port.notifications_sent),
        (ECN_DB, port.marked),
        (CQ_CQE, engine.cqs.entries_written),
        (CQ_NOTIFY, engine.eqs.completion_events),
    ] {
        let (places, _) = command.part(position / PER_DESCRIPTOR)?.as_chunks_mut();
        places[position % PER_DESCRIPTOR] = value.to_le_bytes();
    }
    Ok(())
}
