//! Counters of the virtual port, of sets of queues, and of flows.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::table::Kept;
use mlx5_layout::{
    alloc_flow_counter_in, flow_counter, query_flow_counter_in, query_flow_counter_out,
    query_q_counter_in, query_q_counter_out, query_vnic_env_out, query_vport_counter_out,
    traffic_counter, vnic_diagnostic_statistics,
};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::counters::Tally;
use wasmnic_plugin::device::eswitch::VportTraffic;
use wasmnic_plugin::types::Counter;

use crate::base::command::Command;
use crate::base::config::Config;
use crate::base::family::VportId;
use crate::objects::counter_set::{CounterSets, ErrorCounts};
use crate::objects::flow_counters::{COUNTERS_PER_BULK_UNIT, FlowCounters};

pub fn allocate_set(
    counter_sets: &mut CounterSets,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let id = counter_sets.insert(ErrorCounts::default(), Kept::default())?;
    host.clear_counters(id.0);
    command.created(id);
    Ok(())
}

pub fn query_set(
    counter_sets: &mut CounterSets,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    use query_q_counter_out::*;
    let id = counter_sets.known(query_q_counter_in::COUNTER_SET_ID.get(&command.input))?;
    let (errors, output) = (counter_sets.get_mut(id)?, &mut command.output);
    let mut read = |counter| host.counter(id.0, counter) as u32;
    RX_WRITE_REQUESTS.set(output, read(Counter::WriteRequests));
    RX_READ_REQUESTS.set(output, read(Counter::ReadRequests));
    RX_ATOMIC_REQUESTS.set(output, read(Counter::AtomicRequests));
    RX_DCT_CONNECT.set(output, read(Counter::DynamicConnects));
    OUT_OF_BUFFER.set(output, read(Counter::OutOfBuffer));
    OUT_OF_SEQUENCE.set(output, read(Counter::OutOfSequence));
    DUPLICATE_REQUEST.set(output, read(Counter::DuplicateRequests));
    RNR_NAK_RETRY_ERR.set(output, read(Counter::RnrNaksReceived));
    PACKET_SEQ_ERR.set(output, read(Counter::SequenceNaksReceived));
    IMPLIED_NAK_SEQ_ERR.set(output, read(Counter::ImpliedNaks));
    LOCAL_ACK_TIMEOUT_ERR.set(output, read(Counter::AckTimeouts));
    errors.describe(output);
    if query_q_counter_in::CLEAR.get(&command.input) {
        *errors = ErrorCounts::default();
        host.clear_counters(id.0);
    }
    Ok(())
}

fn put_tally(counter: &mut [u8], tally: Tally) {
    traffic_counter::PACKETS.set(counter, tally.packets);
    traffic_counter::OCTETS.set(counter, tally.bytes);
}

pub fn allocate_flow(
    flow_counters: &mut FlowCounters,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let bulk = u32::from(alloc_flow_counter_in::FLOW_COUNTER_BULK.get(&command.input));
    let first = flow_counters.allocate(host, (bulk * COUNTERS_PER_BULK_UNIT).max(1))?;
    flow_counter::FLOW_COUNTER_ID.set(&mut command.output, first);
    Ok(())
}

pub fn free_flow(
    flow_counters: &mut FlowCounters,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    flow_counters.free(flow_counter::FLOW_COUNTER_ID.get(&command.input))
}

/// The driver reads whole ranges, so a counter that is not allocated reads as zero.
pub fn query_flows(
    flow_counters: &FlowCounters,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let first = query_flow_counter_in::FLOW_COUNTER_ID.get(&command.input);
    let wanted = query_flow_counter_in::NUM_OF_COUNTERS.get(&command.input).max(1).into();
    let answers = &mut command.output[query_flow_counter_out::FLOW_STATISTICS.byte_offset()..];
    let answers = answers.chunks_exact_mut(traffic_counter::SIZE);
    ensure!(answers.len() >= wanted, BadOutputLength, "no room for {wanted} counters");
    for (id, answer) in (first..=u32::MAX).zip(answers).take(wanted) {
        if flow_counters.known(id).is_ok() {
            put_tally(answer, host.flow_counter(id));
            if query_flow_counter_in::CLEAR.get(&command.input) {
                host.clear_flow_counter(id);
            }
        }
    }
    Ok(())
}

pub fn query_vport(config: &Config, host: &mut dyn Host, command: &mut Command) -> Result {
    use query_vport_counter_out::*;
    let vport = config.family.vport_in(&command.input)?;
    let (port, output) = (host.port_counters(), &mut command.output);
    let VportTraffic { sent, received } = match vport {
        VportId::OWN => VportTraffic { sent: port.sent, received: port.received },
        _ => host.vport_traffic(vport.0),
    };
    put_tally(RECEIVED_ETH_UNICAST.of_mut(output), received.ethernet.unicast);
    put_tally(RECEIVED_ETH_MULTICAST.of_mut(output), received.ethernet.multicast);
    put_tally(RECEIVED_ETH_BROADCAST.of_mut(output), received.ethernet.broadcast);
    put_tally(RECEIVED_IB_UNICAST.of_mut(output), received.rdma.unicast);
    put_tally(RECEIVED_IB_MULTICAST.of_mut(output), received.rdma.multicast);
    put_tally(TRANSMITTED_ETH_UNICAST.of_mut(output), sent.ethernet.unicast);
    put_tally(TRANSMITTED_ETH_MULTICAST.of_mut(output), sent.ethernet.multicast);
    put_tally(TRANSMITTED_ETH_BROADCAST.of_mut(output), sent.ethernet.broadcast);
    put_tally(TRANSMITTED_IB_UNICAST.of_mut(output), sent.rdma.unicast);
    put_tally(TRANSMITTED_IB_MULTICAST.of_mut(output), sent.rdma.multicast);
    if vport != VportId::OWN {
        return Ok(());
    }
    put_tally(LOCAL_LOOPBACK.of_mut(output), host.link_counters().looped_back);
    let receive_errors = port.bad_icrc + port.too_long_to_receive;
    traffic_counter::PACKETS.set(RECEIVED_ERRORS.of_mut(output), receive_errors);
    traffic_counter::PACKETS.set(TRANSMIT_ERRORS.of_mut(output), port.too_long_to_send);
    Ok(())
}

pub fn query_environment(host: &mut dyn Host, command: &mut Command) -> Result {
    let statistics = query_vnic_env_out::VPORT_ENV.of_mut(&mut command.output);
    let port = host.port_counters();
    vnic_diagnostic_statistics::NIC_RECEIVE_STEERING_DISCARD.set(statistics, port.not_steered);
    vnic_diagnostic_statistics::ETH_WQE_TOO_SMALL.set(statistics, port.too_long_for_entry as u32);
    Ok(())
}
