//! Counters of the virtual port, of sets of queues, and of flows.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::counters::Tally;
use wasmnic_plugin::types::{Counter, Status};

use crate::command::Command;
use crate::error::{Refusal::*, Result, ensure};
use crate::layout::*;
use crate::nic::Nic;
use crate::number::FlowCounterId;

/// The part of a counter set that the device counts itself, as it reports failures.
#[derive(Default)]
pub struct ErrorCounts {
    requests: u32,
    requests_flushed: u32,
    remote_invalid_requests: u32,
    remote_access_errors: u32,
    retries_exceeded: u32,
    rnr_retries_exceeded: u32,
    receives: u32,
    receives_flushed: u32,
    receives_too_short: u32,
    accesses_refused: u32,
}

fn count(counter: &mut u32) {
    *counter = counter.wrapping_add(1);
}

impl ErrorCounts {
    pub fn request_failed(&mut self, status: Status) {
        count(&mut self.requests);
        match status {
            Status::Flushed => count(&mut self.requests_flushed),
            Status::RemoteInvalidRequest => count(&mut self.remote_invalid_requests),
            Status::RemoteAccess => count(&mut self.remote_access_errors),
            Status::RetriesExceeded => count(&mut self.retries_exceeded),
            Status::RnrRetriesExceeded => count(&mut self.rnr_retries_exceeded),
            _ => {}
        }
    }

    pub fn receive_failed(&mut self, status: Status) {
        count(&mut self.receives);
        match status {
            Status::Flushed => count(&mut self.receives_flushed),
            Status::LocalLength => count(&mut self.receives_too_short),
            Status::LocalAccess => self.access_refused(),
            _ => {}
        }
    }

    pub fn access_refused(&mut self) {
        count(&mut self.accesses_refused);
    }
}

pub fn allocate_set(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let id = nic.counter_sets.insert(ErrorCounts::default())?;
    host.clear_counters(id.0);
    command.created(id);
    Ok(())
}

pub fn free_set(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.counter_sets.remove(command.object()).map(|_| ())
}

pub fn query_set(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    use query_q_counter_out::*;
    let id = nic.counter_sets.known(query_q_counter_in::COUNTER_SET_ID.get(&command.input))?;
    let (errors, output) = (nic.counter_sets.get_mut(id)?, &mut command.output);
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
    REQ_CQE_ERROR.set(output, errors.requests);
    REQ_CQE_FLUSH_ERROR.set(output, errors.requests_flushed);
    REQ_REMOTE_INVALID_REQUEST.set(output, errors.remote_invalid_requests);
    REQ_REMOTE_ACCESS_ERRORS.set(output, errors.remote_access_errors);
    REQ_TRANSPORT_RETRIES_EXCEEDED.set(output, errors.retries_exceeded);
    REQ_RNR_RETRIES_EXCEEDED.set(output, errors.rnr_retries_exceeded);
    RESP_CQE_ERROR.set(output, errors.receives);
    RESP_CQE_FLUSH_ERROR.set(output, errors.receives_flushed);
    RESP_LOCAL_LENGTH_ERROR.set(output, errors.receives_too_short);
    RESP_REMOTE_ACCESS_ERRORS.set(output, errors.accesses_refused);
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

pub fn allocate_flow(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let id = nic.flow_counters.insert(())?;
    host.clear_flow_counter(id.0);
    flow_counter::FLOW_COUNTER_ID.set(&mut command.output, id.0);
    Ok(())
}

pub fn free_flow(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.flow_counters.remove(flow_counter::FLOW_COUNTER_ID.get(&command.input).into())
}

/// The driver reads whole ranges, so a counter that is not allocated reads as zero.
pub fn query_flows(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let first = query_flow_counter_in::FLOW_COUNTER_ID.get(&command.input);
    let wanted = query_flow_counter_in::NUM_OF_COUNTERS.get(&command.input).max(1).into();
    let answers = &mut command.output[query_flow_counter_out::FLOW_STATISTICS.byte_offset()..];
    let answers = answers.chunks_exact_mut(traffic_counter::SIZE);
    ensure!(answers.len() >= wanted, BadOutputLength, "no room for {wanted} counters");
    for (id, answer) in (first..=u32::MAX).zip(answers).take(wanted) {
        if nic.flow_counters.get(FlowCounterId(id)).is_ok() {
            put_tally(answer, host.flow_counter(id));
            if query_flow_counter_in::CLEAR.get(&command.input) {
                host.clear_flow_counter(id);
            }
        }
    }
    Ok(())
}

pub fn query_vport(_: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    use query_vport_counter_out::*;
    let (port, output) = (host.port_counters(), &mut command.output);
    let (sent, received) = (port.sent, port.received);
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
    put_tally(LOCAL_LOOPBACK.of_mut(output), host.link_counters().looped_back);
    let receive_errors = port.bad_icrc + port.too_long_to_receive;
    traffic_counter::PACKETS.set(RECEIVED_ERRORS.of_mut(output), receive_errors);
    traffic_counter::PACKETS.set(TRANSMIT_ERRORS.of_mut(output), port.too_long_to_send);
    Ok(())
}

pub fn query_environment(_: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let statistics = query_vnic_env_out::VPORT_ENV.of_mut(&mut command.output);
    let port = host.port_counters();
    vnic_diagnostic_statistics::NIC_RECEIVE_STEERING_DISCARD.set(statistics, port.not_steered);
    vnic_diagnostic_statistics::ETH_WQE_TOO_SMALL.set(statistics, port.too_long_for_entry as u32);
    Ok(())
}
