//! Dynamically connected targets. Each is kept as a queue pair that only receives.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Receives;
use wasmnic_plugin::types::{QpState, Service};

use super::qp::{self, MTUS, Qp};
use super::srq;
use crate::command::Command;
use crate::config::Feature;
use crate::error::{Refusal::*, Result, ensure};
use crate::layout::{create_dct_in, dctc, qpc, query_dct_out};
use crate::nic::Nic;
use crate::number::Qpn;
use crate::queue::completion::Reporting;
use crate::queue::eq::Event;

const ACTIVE: u8 = 0;
const DRAINED: u8 = 2;

pub fn create(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    nic.config.require(Feature::Dc)?;
    let (given, holds) = (create_dct_in::DCT_CONTEXT_ENTRY.of(&command.input), &mut command.holds);
    ensure!(MTUS.contains(&dctc::MTU.get(given)), BadParameter, "its MTU code is unknown");
    holds.add(&nic.pds, dctc::PD.get(given))?;
    let cq = holds.add(&nic.cqs.table, dctc::CQN.get(given))?;
    let queue = holds.add(&nic.receive_queues, dctc::SRQN_XRQN.get(given))?;
    srq::find(nic, queue)?;

    let context = &mut [0; qpc::SIZE];
    macro_rules! translate {
        ($($field:ident),*) => { $(qpc::$field.set(context, dctc::$field.get(given));)* };
    }
    translate!(PD, MTU, RRE, RWE, MIN_RNR_NAK, COUNTER_SET_ID, DC_ACCESS_KEY, USER_INDEX);
    qpc::RAE.set(context, dctc::RAE.get(given) && nic.config.has(Feature::Atomics));
    qpc::LOG_RRA_MAX.set(context, nic.config.log_read_depth);
    let reporting = Reporting { cq, user_index: dctc::USER_INDEX.get(given) };
    let dct = Qp {
        source: Receives::SharedQueue(queue.0),
        context: Box::new(*context),
        ..Qp::new(Service::DynamicTarget, reporting)
    };
    let settings = dct.settings();
    let dctn = qp::add(nic, host, dct)?;
    host.configure_qp(dctn.0, settings);
    host.set_qp_state(dctn.0, QpState::ReadyToReceive);
    command.created_with(&mut nic.qps, dctn, create_dct_in::DCT_CONTEXT_ENTRY)
}

fn find(nic: &mut Nic, command: &Command) -> Result<Qpn> {
    let dctn = command.object();
    let dct = nic.qps.get_mut(dctn)?;
    ensure!(dct.service == Service::DynamicTarget, BadResource, "{dctn} is no DCT");
    Ok(dctn)
}

pub fn query(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let dctn = find(nic, command)?;
    let answer = query_dct_out::DCT_CONTEXT_ENTRY.of_mut(&mut command.output);
    answer.copy_from_slice(nic.qps.context(dctn)?);
    dctc::PORT.set(answer, 1);
    dctc::STATE.set(answer, if host.qp_state(dctn.0) == QpState::Error { DRAINED } else { ACTIVE });
    Ok(())
}

pub fn drain(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let dctn = find(nic, command)?;
    host.set_qp_state(dctn.0, QpState::Error);
    nic.eqs.broadcast(host, Event::DctDrained(dctn));
    Ok(())
}

pub fn destroy(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let dctn = find(nic, command)?;
    host.destroy_qp(dctn.0);
    nic.qps.remove(dctn).map(drop)
}
