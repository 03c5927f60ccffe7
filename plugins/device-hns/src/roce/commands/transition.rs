//! A queue pair's life, all of which is one command that changes bits of its context.

use firmware::error::{Error, Refusal::*, Result};
use firmware::{bail, ensure, error};
use hns_layout::qpc;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::QpState::{self, Init, ReadyToReceive, ReadyToSend, Reset, SendError};

use super::letter::Change;
use crate::base::config::Config;
use crate::base::number::Qpn;
use crate::roce::engine::Engine;
use crate::roce::objects::qp::{Context, Qp, Rings, Route};

const STATES: [(u8, QpState); 5] =
    [(0, Reset), (1, Init), (2, ReadyToReceive), (3, ReadyToSend), (6, QpState::Error)];

/// The driver knows no way out of SQE, not even to RESET, so that state shows as ERR.
pub fn code(state: QpState) -> u8 {
    let state = if state == SendError { QpState::Error } else { state };
    STATES.iter().find(|(_, it)| *it == state).expect("all are listed").0
}

/// It changes nothing unless it succeeds.
pub fn modify(
    config: &Config,
    engine: &mut Engine,
    host: &mut dyn Host,
    qpn: Qpn,
    change: &Change,
) -> Result {
    let existing = engine.queues.qps.get(qpn).ok();
    let from = existing.map_or(Reset, |_| host.qp_state(qpn.0));
    let mut context = existing.map_or([0; qpc::SIZE], |qp| *qp.context);
    change.apply(&mut context);
    let code = qpc::QP_ST.get(&context);
    let Some(&(_, to)) = STATES.iter().find(|(it, _)| *it == code) else {
        bail!(BadParameter, "state {code} is not supported");
    };
    check_step(qpn, from, to)?;

    match existing {
        _ if to == Reset => {
            engine.queues.remove_qp(host, qpn);
            return Ok(());
        }
        Some(qp) => check_fixed_fields(&qp.context, &context)?,
        None => engine.queues.add_qp(host, &engine.cqs, qpn, Qp::new(qpn, &context)?)?,
    }
    let qp = engine.queues.qps.get_mut(qpn)?;
    if to == ReadyToReceive {
        let route =
            (!qp.is_datagram()).then(|| Route::new(config, &engine.gids, &context)).transpose()?;
        qp.rings = Rings::new(host, &engine.ring_pages, &context)?;
        qp.route = route.map(Box::new);
    }
    *qp.context = context;
    host.configure_qp(qpn.0, qp.settings());
    host.set_qp_state(qpn.0, to);
    if to == QpState::Error {
        flush(host, qpn, qp, change);
    }
    Ok(())
}

fn check_step(qpn: Qpn, from: QpState, to: QpState) -> Result {
    match (from, to) {
        (_, Reset)
        | (Reset | Init, Init)
        | (Init, ReadyToReceive)
        | (ReadyToReceive | ReadyToSend, ReadyToSend) => return Ok(()),
        (_, QpState::Error) if from != Reset => return Ok(()),
        _ => {}
    }
    // A queue pair can fail just before the command.
    let is_excused = matches!(from, SendError | QpState::Error) && to == ReadyToSend;
    Err(Error { is_excused, ..error!(BadQpState, "{qpn} cannot go from {from:?} to {to:?}") })
}

/// What the queue pair was made with.
fn check_fixed_fields(old: &Context, new: &Context) -> Result {
    macro_rules! fixed {
        ($($field:ident),+) => {$(
            let is_same = qpc::$field.get(old) == qpc::$field.get(new);
            ensure!(is_same, BadParameter, "{} cannot change outside RESET", stringify!($field));
        )+};
    }
    fixed!(TST, XRC_QP_TYPE, PD, TX_CQN, RX_CQN, SRQ_EN, SRQN, SQ_SHIFT, RQ_SHIFT);
    fixed!(RQ_RECORD_EN, RQ_DB_RECORD_ADDR);
    Ok(())
}

/// In ERR the driver rings no doorbells. It repeats the command, with both producer indices.
fn flush(host: &mut dyn Host, qpn: Qpn, qp: &mut Qp, change: &Change) {
    if qpc::SQ_PRODUCER_IDX.get(change.mask()) == 0 {
        qp.sends.flush_to(qpc::SQ_PRODUCER_IDX.get(&*qp.context));
        host.ring(qpn.0);
    }
    if qpc::RQ_PRODUCER_IDX.get(change.mask()) == 0 {
        qp.receives.flush_to(qpc::RQ_PRODUCER_IDX.get(&*qp.context));
    }
}
