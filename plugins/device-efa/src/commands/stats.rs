//! GET_STATS, which `rdma statistic` shows.

use efa_layout::{acq_get_stats_resp, aq_get_stats_cmd, stats_type};
use firmware::bail;
use firmware::error::{Refusal::*, Result};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Counter;

use crate::objects::Function;
use crate::objects::stats::{COUNTER_SET, Stats};

pub fn get(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    let write = match aq_get_stats_cmd::TYPE.get(input) {
        stats_type::BASIC => basic,
        stats_type::MESSAGES => messages,
        stats_type::RDMA_READ => reads,
        stats_type::RDMA_WRITE => writes,
        stats_type::NETWORK => network,
        other => bail!(BadOpcode, "statistics of type {other} are not supported"),
    };
    write(&function.stats, host, &mut output[acq_get_stats_resp::U.byte_offset()..]);
    Ok(())
}

fn basic(stats: &Stats, host: &mut dyn Host, out: &mut [u8]) {
    use efa_layout::basic_stats::*;
    let ports = [host.port_counters(), stats.port_at_reset];
    let [sent, sent_before] = ports.map(|port| port.sent.rdma.unicast);
    let [received, received_before] = ports.map(|port| port.received.rdma.unicast);
    TX_BYTES.set(out, sent.bytes - sent_before.bytes);
    TX_PKTS.set(out, sent.packets - sent_before.packets);
    RX_BYTES.set(out, received.bytes - received_before.bytes);
    RX_PKTS.set(out, received.packets - received_before.packets);
    let refused =
        [Counter::OutOfBuffer, Counter::KeyViolations].map(|it| host.counter(COUNTER_SET, it));
    RX_DROPS.set(out, refused.iter().sum::<u64>() + ports[0].bad_icrc - ports[1].bad_icrc);
}

fn messages(stats: &Stats, _: &mut dyn Host, out: &mut [u8]) {
    use efa_layout::messages_stats::*;
    SEND_BYTES.set(out, stats.sends.bytes);
    SEND_WRS.set(out, stats.sends.requests);
    RECV_BYTES.set(out, stats.receives.bytes);
    RECV_WRS.set(out, stats.receives.requests);
}

fn reads(stats: &Stats, host: &mut dyn Host, out: &mut [u8]) {
    use efa_layout::rdma_read_stats::*;
    READ_WRS.set(out, stats.reads.requests);
    READ_BYTES.set(out, stats.reads.bytes);
    READ_WR_ERR.set(out, stats.reads.failures);
    READ_RESP_BYTES.set(out, host.counter(COUNTER_SET, Counter::DatagramBytesRead));
}

fn writes(stats: &Stats, host: &mut dyn Host, out: &mut [u8]) {
    use efa_layout::rdma_write_stats::*;
    WRITE_WRS.set(out, stats.writes.requests);
    WRITE_BYTES.set(out, stats.writes.bytes);
    WRITE_WR_ERR.set(out, stats.writes.failures);
    WRITE_RECV_BYTES.set(out, host.counter(COUNTER_SET, Counter::DatagramBytesWritten));
}

fn network(stats: &Stats, host: &mut dyn Host, out: &mut [u8]) {
    use efa_layout::network_stats::*;
    RETRANS_BYTES.set(out, host.counter(COUNTER_SET, Counter::DatagramBytesResent));
    RETRANS_PKTS.set(out, host.counter(COUNTER_SET, Counter::DatagramPacketsResent));
    RETRANS_TIMEOUT_EVENTS.set(out, host.counter(COUNTER_SET, Counter::AckTimeouts));
    UNRESPONSIVE_REMOTE_EVENTS.set(out, stats.unanswered);
}
