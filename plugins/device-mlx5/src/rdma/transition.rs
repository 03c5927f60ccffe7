//! A queue pair's changes of state.
//!
//! The driver builds each command's context from zeros, so a transition copies only the fields
//! that it owns, and the optional ones that its mask names.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Receives;
use wasmnic_plugin::types::QpState::{self, *};

use super::qp::{self, Context, MTUS};
use crate::command::Command;
use crate::config::Feature;
use crate::error::{Refusal::*, Result, ensure, error};
use crate::layout::{ads, modify_qp_in, qp_optpar, qpc};
use crate::nic::Nic;
use crate::number::{Qpn, Rqn};

macro_rules! copy {
    ($from:expr => $to:expr, $layout:ident: $($field:ident),+) => {{
        $($layout::$field.copy($from, $to);)+
    }};
}

fn path(context: &Context) -> &[u8] {
    qpc::PRIMARY_ADDRESS_PATH.of(context)
}

fn path_mut(context: &mut Context) -> &mut [u8] {
    qpc::PRIMARY_ADDRESS_PATH.of_mut(context)
}

pub fn reset_to_init(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    // A raw command leaves out the PD, which it gave at creation.
    let pd = Some(qpc::PD.get(modify_qp_in::QPC.of(&command.input))).filter(|&pd| pd != 0);
    let pd = pd.map(|pd| nic.pds.known(pd)).transpose()?;
    step(nic, host, command, Reset, Init, |given, kept| {
        pd.inspect(|pd| qpc::PD.set(kept, pd.0));
        copy!(given => kept, qpc: Q_KEY, RRE, RWE, RAE, COUNTER_SET_ID, MTU);
        copy!(path(given) => path_mut(kept), ads: PKEY_INDEX, VHCA_PORT_NUM);
    })
}

pub fn init_to_init(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    step(nic, host, command, Init, Init, |_, _| {})
}

pub fn init_to_rtr(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    step(nic, host, command, Init, ReadyToReceive, |given, kept| {
        copy!(given => kept, qpc: MTU, LOG_MSG_MAX, REMOTE_QPN, NEXT_RCV_PSN);
        copy!(given => kept, qpc: LOG_RRA_MAX, MIN_RNR_NAK);
        let (given, kept) = (path(given), path_mut(kept));
        copy!(given => kept, ads: SRC_ADDR_INDEX, RMAC, ETH_PRIO, STAT_RATE);
        copy!(given => kept, ads: HOP_LIMIT, TCLASS, DSCP, FLOW_LABEL, UDP_SPORT);
        *ads::RGID_RIP.of_mut(kept) = *ads::RGID_RIP.of(given);
    })
}

pub fn rtr_to_rts(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    step(nic, host, command, ReadyToReceive, ReadyToSend, |given, kept| {
        copy!(given => kept, qpc: NEXT_SEND_PSN, LOG_SRA_MAX, RETRY_COUNT, RNR_RETRY);
        copy!(path(given) => path_mut(kept), ads: ACK_TIMEOUT);
    })
}

pub fn rts_to_rts(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    step(nic, host, command, ReadyToSend, ReadyToSend, |_, _| {})
}

pub fn send_error_to_rts(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    step(nic, host, command, SendError, ReadyToSend, |_, _| {})
}

pub fn to_error(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn: Qpn = command.object();
    // From reset too, where the emulator has not yet heard which receive ring to flush.
    host.configure_qp(qpn.0, qp::find(nic, qpn)?.settings());
    host.set_qp_state(qpn.0, Error);
    Ok(())
}

pub fn to_reset(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn = command.object();
    let qp = qp::find(nic, qpn)?;
    host.set_qp_state(qpn.0, Reset);
    qp.path = None;
    if let Some(ring) = &mut qp.send_ring {
        ring.consumer = 0;
    }
    if let Receives::OwnQueue(queue) = qp.source {
        nic.receive_queues.get_mut(Rqn(queue))?.ring.consumer = 0;
    }
    Ok(())
}

/// Changes nothing unless it succeeds.
fn step(
    nic: &mut Nic,
    host: &mut dyn Host,
    command: &Command,
    from: QpState,
    to: QpState,
    copy_owned: impl FnOnce(&Context, &mut Context),
) -> Result {
    let qpn = command.object();
    let qp = qp::find(nic, qpn)?;
    let (state, is_connected) = (host.qp_state(qpn.0), qp.is_connected());
    if state != from {
        // A queue pair can fail just before the command.
        let is_excused = matches!(state, SendError | Error) && from != Reset;
        let refusal = error!(BadQpState, "{qpn} is in {state:?}, not in {from:?}");
        return Err(crate::error::Error { is_excused, ..refusal });
    }

    let given = modify_qp_in::QPC.of(&command.input);
    let mut context = *qp.context;
    copy_owned(given, &mut context);
    copy_optional(modify_qp_in::OPT_PARAM_MASK.of(&command.input), given, &mut context)?;
    // Linux's connection manager always asks for this right.
    if !nic.config.has(Feature::Atomics) {
        qpc::RAE.set(&mut context, false);
    }
    let log_depth = qpc::LOG_SRA_MAX.get(&context).max(qpc::LOG_RRA_MAX.get(&context));
    ensure!(
        log_depth <= nic.config.log_read_depth,
        BadParameter,
        "2^{log_depth} outstanding reads"
    );
    ensure!(ads::PKEY_INDEX.get(path(&context)) == 0, BadParameter, "there is only one P_Key");
    let counter_set = qpc::COUNTER_SET_ID.get(&context);
    if counter_set != 0 && command.uid().is_user() {
        nic.counter_sets.known(counter_set)?;
    }
    if to == ReadyToReceive && is_connected {
        let mtu = qpc::MTU.get(&context);
        ensure!(MTUS.contains(&mtu), BadParameter, "unknown MTU code {mtu}");
        let path = nic.port.gids.connected_path(path(&context))?;
        nic.qps.get_mut(qpn)?.path = Some(Box::new(path));
    }

    let qp = nic.qps.get_mut(qpn)?;
    *qp.context = context;
    host.configure_qp(qpn.0, qp.settings());
    if to != from {
        host.set_qp_state(qpn.0, to);
    }
    Ok(())
}

fn copy_optional(mask: &[u8], given: &Context, kept: &mut Context) -> Result {
    use qp_optpar::*;
    ensure!(!ALT_ADDR_PATH.get(mask), BadParameter, "alternate paths are not supported");
    macro_rules! copy_masked {
        ($from:expr => $to:expr, $layout:ident: $($bit:ident => $field:ident),+) => {$(
            if $bit.get(mask) {
                $layout::$field.copy($from, $to);
            }
        )+};
    }
    copy_masked!(given => kept, qpc: RRE => RRE, RWE => RWE, RAE => RAE, Q_KEY => Q_KEY);
    copy_masked!(given => kept, qpc: RNR_TIMEOUT => MIN_RNR_NAK, COUNTER_SET_ID => COUNTER_SET_ID);
    let (given, kept) = (path(given), path_mut(kept));
    copy_masked!(given => kept, ads: PKEY_INDEX => PKEY_INDEX, PRI_PORT => VHCA_PORT_NUM);
    Ok(())
}
