//! The life of a queue pair.

use efa_layout::{create_qp_resp, destroy_qp_cmd, qp_state, qp_type, query_qp_cmd, query_qp_resp};
use firmware::error::{Refusal::*, Result};
use firmware::table::{Holds, Kept};
use firmware::{bail, ensure, error};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::QpState::{self, *};
use wasmnic_plugin::types::Service;
use wasmnic_spec::roce::Psn;

use crate::base::limits;
use crate::base::map::{self, Doorbell};
use crate::base::number::Qpn;
use crate::objects::Function;
use crate::objects::qp::{ENDLESS_RNR_RETRIES, Qp};
use crate::objects::work_ring::WorkRing;

const STATES: [(u32, QpState); 6] = [
    (qp_state::RESET, Reset),
    (qp_state::INIT, Init),
    (qp_state::RTR, ReadyToReceive),
    (qp_state::RTS, ReadyToSend),
    (qp_state::SQE, SendError),
    (qp_state::ERR, Error),
];

pub fn create(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    use efa_layout::create_qp_cmd::*;
    let service = match QP_TYPE.get(input) {
        qp_type::UD => Service::Datagram,
        qp_type::SRD => Service::ReliableDatagram,
        other => bail!(BadParameter, "there is no type {other} of queue pair"),
    };
    let mut holds = Holds::default();
    let pd = holds.add(&function.pds, PD.get(input))?;
    let uar = holds.add(&function.uars, UAR.get(input))?;
    let send_cq = holds.add(&function.cqs, SEND_CQ_IDX.get(input))?;
    let receive_cq = holds.add(&function.cqs, RECV_CQ_IDX.get(input))?;
    let (send_bytes, receive_bytes) =
        (SEND_QUEUE_RING_SIZE.get(input), RECV_QUEUE_RING_SIZE.get(input));
    let receives =
        WorkRing::of_bytes(RQ_BASE_ADDR.get(input), receive_bytes, limits::RECEIVE_DESCRIPTORS)?;

    let number = function.qps.insert_with(Kept::new(holds, &[]), |number| {
        let address = function.own_memory + u64::from(map::send_queue_offset(number));
        let sends = WorkRing::of_bytes(address, send_bytes, limits::SEND_ENTRIES)?;
        // Another process may have had this place before.
        host.write(address, &vec![0; send_bytes.next_multiple_of(map::PAGE_SIZE) as usize]);
        let (attributes, started) = Default::default();
        let qp = Qp { service, pd, uar, send_cq, receive_cq, attributes, sends, receives, started };
        qp.create(host, number).map(|()| qp)
    })?;

    create_qp_resp::QP_HANDLE.set(output, number.0);
    create_qp_resp::QP_NUM.set(output, number.0);
    create_qp_resp::SQ_DB_OFFSET.set(output, map::doorbell_offset(uar, Doorbell::Send(number)));
    create_qp_resp::RQ_DB_OFFSET.set(output, map::doorbell_offset(uar, Doorbell::Receive(number)));
    create_qp_resp::LLQ_DESCRIPTORS_OFFSET.set(output, map::send_queue_offset(number));
    Ok(())
}

pub fn modify(function: &mut Function, host: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    use efa_layout::modify_qp_cmd::*;
    let number = Qpn(QP_HANDLE.get(input));
    let qp = function.qps.get_mut(number)?;
    let mut state = host.qp_state(number.0);
    if SETS_QP_STATE.get(input) {
        let code = QP_STATE.get(input);
        let known = STATES.into_iter().find(|(known, _)| *known == code);
        let (_, next) = known.ok_or_else(|| error!(BadOpcode, "state {code} is not supported"))?;
        ensure!(
            is_a_step(state, next),
            BadQpState,
            "{number} cannot go from {state:?} to {next:?}"
        );
        state = next;
    }
    let mut attributes = qp.attributes;
    if SETS_QKEY.get(input) {
        attributes.queue_key = QKEY.get(input);
    }
    if SETS_SQ_PSN.get(input) {
        attributes.send_psn = Psn::new(SQ_PSN.get(input)).value();
    }
    if SETS_RNR_RETRY.get(input) {
        let retries = RNR_RETRY.get(input);
        ensure!(
            retries <= ENDLESS_RNR_RETRIES,
            BadParameter,
            "{retries} is no count of RNR retries"
        );
        attributes.rnr_retries = retries;
    }
    qp.modify(host, number, attributes, state);
    Ok(())
}

fn is_a_step(from: QpState, to: QpState) -> bool {
    matches!(
        (from, to),
        (_, Reset | Error)
            | (Reset | Init, Init)
            | (Init, ReadyToReceive)
            | (ReadyToReceive | ReadyToSend | SendError, ReadyToSend)
    )
}

pub fn query(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    let number = Qpn(query_qp_cmd::QP_HANDLE.get(input));
    let attributes = function.qps.get(number)?.attributes;
    let state = host.qp_state(number.0);
    let code =
        STATES.into_iter().find(|(_, known)| *known == state).map_or(qp_state::ERR, |it| it.0);
    query_qp_resp::QP_STATE.set(output, code);
    query_qp_resp::QKEY.set(output, attributes.queue_key);
    query_qp_resp::SQ_PSN.set(output, attributes.send_psn);
    query_qp_resp::RNR_RETRY.set(output, attributes.rnr_retries);
    Ok(())
}

pub fn destroy(function: &mut Function, host: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    let number = Qpn(destroy_qp_cmd::QP_HANDLE.get(input));
    function.qps.remove(number)?;
    Qp::destroy(host, number);
    Ok(())
}
