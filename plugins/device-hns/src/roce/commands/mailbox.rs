//! The commands that come by mailbox. They make, change, describe and destroy objects.

use firmware::error::{Refusal::*, Result};
use firmware::table::{Holds, Kept};
use firmware::{bail, ensure};
use hns_layout::mailbox_opcode::*;
use hns_layout::{cqc, eqc, mpt, qpc, srqc};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Progress;

use super::capabilities::CONGESTION_STATE_BYTES;
use super::letter::Letter;
use super::transition;
use crate::base::config::Config;
use crate::base::number::{Cqn, Eqn, Qpn};
use crate::roce::engine::Engine;
use crate::roce::objects::srq::Srq;
use crate::roce::ring::cq::Cq;
use crate::roce::ring::eq::Eq;

/// What a command needs before it has its answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Remaining {
    Nothing,
    /// Calls of [`go_on`].
    Steps,
    /// A call of [`describe_qp`], once the emulator has said how far this queue pair is.
    Progress(Qpn),
}

pub fn execute(
    config: &Config,
    engine: &mut Engine,
    host: &mut dyn Host,
    letter: &mut Letter,
) -> Result<Remaining> {
    match letter.opcode() {
        _ if letter.row().is_some_and(|row| row.is_ignored) => {}
        MODIFY_QPC => {
            let change = letter.read_change(host, qpc::LAYOUT)?;
            transition::modify(config, engine, host, letter.object(), &change)?;
        }
        // Linux also asks about those in RESET.
        QUERY_QPC if engine.queues.qps.get(letter.object()).is_err() => {
            letter.answer(host, Some(qpc::LAYOUT), vec![0; qpc::SIZE])?;
        }
        QUERY_QPC => {
            host.query_qp(letter.object());
            return Ok(Remaining::Progress(letter.object()));
        }
        // Its form is not published.
        QUERY_SCCC => letter.answer(host, None, vec![0; CONGESTION_STATE_BYTES])?,

        CREATE_MPT => {
            let context = letter.read(host, mpt::LAYOUT)?;
            engine.keys.add(host, letter.object(), &context)?;
            return go_on(engine, host);
        }
        QUERY_MPT => {
            let context = engine.keys.query(host, letter.object())?;
            letter.answer(host, Some(mpt::LAYOUT), context)?;
        }
        DESTROY_MPT => engine.keys.remove(host, letter.object())?,

        CREATE_CQC => create_cq(engine, host, letter)?,
        MODIFY_CQC => {
            let mut context = engine.cqs.describe(host, letter.object())?;
            letter.read_change(host, cqc::LAYOUT)?.apply(&mut context);
            engine.cqs.modify(host, &mut engine.eqs, letter.object(), &context)?;
        }
        QUERY_CQC => {
            let context = engine.cqs.describe(host, letter.object())?;
            letter.answer(host, Some(cqc::LAYOUT), context)?;
        }
        DESTROY_CQC => destroy_cq(engine, host, letter.object())?,

        CREATE_SRQ => create_srq(engine, host, letter)?,
        MODIFY_SRQC => {
            let mut context = describe_srq(engine, letter)?;
            letter.read_change(host, srqc::LAYOUT)?.apply(&mut context);
            engine.queues.srqs.get_mut(letter.object())?.limit = srqc::LIMIT_WL.get(&context);
        }
        QUERY_SRQC => letter.answer(host, Some(srqc::LAYOUT), describe_srq(engine, letter)?)?,
        DESTROY_SRQ => engine.queues.remove_srq(host, letter.object())?,

        CREATE_AEQC | CREATE_CEQC => create_eq(engine, host, letter)?,
        DESTROY_AEQC | DESTROY_CEQC => engine.eqs.remove(letter.object())?,
        _ => bail!(BadOpcode, "the opcode is not supported"),
    }
    Ok(Remaining::Nothing)
}

pub fn go_on(engine: &mut Engine, host: &mut dyn Host) -> Result<Remaining> {
    engine.keys.load(host)?;
    Ok(if engine.keys.is_loading() { Remaining::Steps } else { Remaining::Nothing })
}

pub fn describe_qp(
    engine: &Engine,
    host: &mut dyn Host,
    letter: &mut Letter,
    progress: Progress,
) -> Result {
    let qpn = letter.object();
    let qp = engine.queues.qps.get(qpn)?;
    let mut context = qp.context.to_vec();
    qpc::QP_ST.set(&mut context, transition::code(host.qp_state(qpn.0)));
    qpc::SQ_CUR_PSN.set(&mut context, progress.send_psn);
    qpc::RX_REQ_EPSN.set(&mut context, progress.receive_psn);
    qpc::SQ_PRODUCER_IDX.set(&mut context, qp.sends.producer());
    qpc::RQ_PRODUCER_IDX.set(&mut context, qp.receives.producer());
    letter.answer(host, Some(qpc::LAYOUT), context)
}

fn create_eq(engine: &mut Engine, host: &mut dyn Host, letter: &mut Letter) -> Result {
    let (eqn, context) = (letter.object::<Eqn>(), letter.read(host, eqc::LAYOUT)?);
    let is_its_kind = (eqn == Eqn::ASYNCHRONOUS) == (letter.opcode() == CREATE_AEQC);
    ensure!(is_its_kind, BadParameter, "{eqn} is of the other kind");
    engine.eqs.add(eqn, Eq::new(host, &engine.ring_pages, &context)?)
}

fn create_cq(engine: &mut Engine, host: &mut dyn Host, letter: &mut Letter) -> Result {
    let (context, mut holds) = (letter.read(host, cqc::LAYOUT)?, Holds::default());
    let eqn = holds.add(engine.eqs.table(), cqc::CEQN.get(&context))?;
    ensure!(eqn != Eqn::ASYNCHRONOUS, BadParameter, "{eqn} takes no completions");
    let cq = Cq::new(host, &engine.ring_pages, &context, eqn)?;
    engine.cqs.add(letter.object(), cq, Kept::new(holds, &context))
}

/// Linux frees QP 1 without a word to the firmware, and then destroys its CQ.
fn destroy_cq(engine: &mut Engine, host: &mut dyn Host, cqn: Cqn) -> Result {
    let management = engine.queues.qps.get(Qpn::MANAGEMENT);
    if management.is_ok_and(|qp| [qp.send_cq(), qp.receive_cq()].contains(&Some(cqn))) {
        engine.queues.remove_qp(host, Qpn::MANAGEMENT);
    }
    engine.cqs.remove(cqn)
}

fn create_srq(engine: &mut Engine, host: &mut dyn Host, letter: &mut Letter) -> Result {
    let (context, mut holds) = (letter.read(host, srqc::LAYOUT)?, Holds::default());
    let xrc_cq = srqc::SRQ_TYPE.get(&context).then(|| srqc::XRC_CQN.get(&context));
    let xrc_cq = xrc_cq.map(|cqn| holds.add(engine.cqs.table(), cqn)).transpose()?;
    let srq = Srq::new(host, &engine.ring_pages, &context, xrc_cq)?;
    engine.queues.add_srq(host, letter.object(), srq, holds, &context)
}

fn describe_srq(engine: &Engine, letter: &Letter) -> Result<Vec<u8>> {
    let srqs = &engine.queues.srqs;
    let mut context = srqs.context(letter.object())?.to_vec();
    srqc::LIMIT_WL.set(&mut context, srqs.get(letter.object())?.limit);
    Ok(context)
}
