//! Dynamically connected targets. Each is kept as a queue pair that only receives.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::{ads, create_dct_in, dctc, qpc, query_dct_out};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Receives;
use wasmnic_plugin::types::{QpState, Service};

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::objects::cqs::Cqs;
use crate::objects::eqs::Eqs;
use crate::objects::plain::Pds;
use crate::objects::port::Port;
use crate::objects::qp::{MTUS, Qp};
use crate::objects::queues::Queues;
use crate::ring::event::Event;

const ACTIVE: u8 = 0;
const DRAINED: u8 = 2;

pub fn create(
    config: &Config,
    port: &Port,
    pds: &Pds,
    cqs: &Cqs,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    config.require(Feature::Dc)?;
    let (given, holds) = (create_dct_in::DCT_CONTEXT_ENTRY.of(&command.input), &mut command.holds);
    ensure!(MTUS.contains(&dctc::MTU.get(given)), BadParameter, "its MTU code is unknown");
    port.check_partition(dctc::PKEY_INDEX.get(given))?;
    holds.add(pds, dctc::PD.get(given))?;
    let cq = holds.add(cqs.table(), dctc::CQN.get(given))?;
    let queue = holds.add(queues.receivers(), dctc::SRQN_XRQN.get(given))?;
    queues.srq(queue)?;

    let context = &mut [0; qpc::SIZE];
    macro_rules! translate {
        ($($field:ident)*) => { $(qpc::$field.set(context, dctc::$field.get(given));)* };
    }
    translate!(PD MTU RRE RWE MIN_RNR_NAK COUNTER_SET_ID DC_ACCESS_KEY USER_INDEX DP_ORDERING_1);
    qpc::RAE.set(context, dctc::RAE.get(given) && config.has(Feature::Atomics));
    qpc::LOG_RRA_MAX.set(context, config.log_read_depth);
    ads::PKEY_INDEX.set(qpc::PRIMARY_ADDRESS_PATH.of_mut(context), dctc::PKEY_INDEX.get(given));
    qpc::CQN_RCV.set(context, cq.0);
    let dct = Qp::new(Service::DynamicTarget, context, None, Receives::SharedQueue(queue.0));
    let dctn = queues.add_sender(host, dct, command.keep(create_dct_in::DCT_CONTEXT_ENTRY))?;
    queues.senders().get(dctn)?.configure(host, dctn);
    host.set_qp_state(dctn.0, QpState::ReadyToReceive);
    command.created(dctn);
    Ok(())
}

pub fn query(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let dctn = queues.dct(command.object())?;
    let answer = query_dct_out::DCT_CONTEXT_ENTRY.of_mut(&mut command.output);
    answer.copy_from_slice(queues.senders().context(dctn)?);
    dctc::PORT.set(answer, 1);
    dctc::STATE.set(answer, if host.qp_state(dctn.0) == QpState::Error { DRAINED } else { ACTIVE });
    Ok(())
}

pub fn drain(
    queues: &mut Queues,
    eqs: &mut Eqs,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let dctn = queues.dct(command.object())?;
    host.set_qp_state(dctn.0, QpState::Error);
    eqs.broadcast(host, Event::DctDrained(dctn));
    Ok(())
}

pub fn destroy(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let dctn = queues.dct(command.object())?;
    queues.remove_sender(host, dctn)
}
