//! A queue pair's changes of state.
//!
//! The driver builds each command's context from zeros, so a transition copies only the fields
//! that it owns, and the optional ones that its mask names.

use firmware::error::{Error as Refused, Refusal::*, Result};
use firmware::{ensure, error};
use mlx5_layout::{ads, modify_qp_in, qp_optpar, qpc};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::types::QpState::{self, *};

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::base::number::Qpn;
use crate::objects::counter_set::CounterSets;
use crate::objects::plain::Pds;
use crate::objects::port::Port;
use crate::objects::qp::{Context, MTUS};
use crate::objects::queues::Queues;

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

/// The states that a command leads from and to.
fn states(opcode: u16) -> (QpState, QpState) {
    match opcode {
        0x502 => (Reset, Init),
        0x503 => (Init, ReadyToReceive),
        0x504 => (ReadyToReceive, ReadyToSend),
        0x505 => (ReadyToSend, ReadyToSend),
        0x506 => (SendError, ReadyToSend),
        0x50e => (Init, Init),
        _ => unreachable!("no other row has this handler"),
    }
}

/// Each transition but those to reset and error. It changes nothing unless it succeeds.
pub fn step(
    config: &Config,
    port: &Port,
    pds: &Pds,
    counter_sets: &CounterSets,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let (qpn, (from, to)) = (command.object(), states(command.opcode()));
    let given = modify_qp_in::QPC.of(&command.input);
    // A raw command leaves out the PD, which it gave at creation.
    let pd = Some(qpc::PD.get(given)).filter(|&pd| from == Reset && pd != 0);
    let pd = pd.map(|pd| pds.known(pd)).transpose()?;
    let qp = queues.qp(qpn)?;
    check_state(qpn, host.qp_state(qpn.0), from)?;

    let mut context = *qp.context();
    pd.inspect(|pd| qpc::PD.set(&mut context, pd.0));
    copy_owned(from, to, given, &mut context);
    copy_optional(modify_qp_in::OPT_PARAM_MASK.of(&command.input), given, &mut context)?;
    // Linux's connection manager always asks for this right.
    if !config.has(Feature::Atomics) {
        qpc::RAE.set(&mut context, false);
    }
    let log_depth = qpc::LOG_SRA_MAX.get(&context).max(qpc::LOG_RRA_MAX.get(&context));
    ensure!(log_depth <= config.log_read_depth, BadParameter, "2^{log_depth} outstanding reads");
    port.check_partition(ads::PKEY_INDEX.get(path(&context)))?;
    let may_pose = u32::from(config.is_infiniband && qpc::RLKY.get(&context));
    ensure!(
        qpc::DETH_SQPN.get(&context) <= may_pose,
        BadParameter,
        "it may not pose as another QP"
    );
    let counter_set = qpc::COUNTER_SET_ID.get(&context);
    if counter_set != 0 && command.uid().is_user() {
        counter_sets.known(counter_set)?;
    }
    let connects = to == ReadyToReceive && qp.is_connected();
    let path = connects.then(|| connection(port, &context)).transpose()?;
    qp.change(host, qpn, &context, path);
    if to != from {
        host.set_qp_state(qpn.0, to);
    }
    Ok(())
}

pub fn to_error(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn: Qpn = command.object();
    // From reset too, where the emulator has not yet heard which receive ring to flush.
    host.configure_qp(qpn.0, queues.qp(qpn)?.settings());
    host.set_qp_state(qpn.0, Error);
    Ok(())
}

pub fn to_reset(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    queues.qp(command.object())?;
    queues.reset_sender(host, command.object())
}

fn check_state(qpn: Qpn, state: QpState, from: QpState) -> Result {
    // A queue pair can fail just before the command.
    let is_excused = matches!(state, SendError | Error) && from != Reset;
    let refusal = || error!(BadQpState, "{qpn} is in {state:?}, not in {from:?}");
    if state == from { Ok(()) } else { Err(Refused { is_excused, ..refusal() }) }
}

fn connection(port: &Port, context: &Context) -> Result<Path> {
    let mtu = qpc::MTU.get(context);
    ensure!(MTUS.contains(&mtu), BadParameter, "unknown MTU code {mtu}");
    port.connected_path(path(context))
}

fn copy_owned(from: QpState, to: QpState, given: &Context, kept: &mut Context) {
    match (from, to) {
        (Reset, Init) => {
            copy!(given => kept, qpc: Q_KEY, RRE, RWE, RAE, COUNTER_SET_ID, MTU, DETH_SQPN);
            copy!(path(given) => path_mut(kept), ads: PKEY_INDEX, VHCA_PORT_NUM);
        }
        (Init, ReadyToReceive) => {
            copy!(given => kept, qpc: MTU, LOG_MSG_MAX, REMOTE_QPN, NEXT_RCV_PSN);
            copy!(given => kept, qpc: LOG_RRA_MAX, MIN_RNR_NAK);
            let (given, kept) = (path(given), path_mut(kept));
            copy!(given => kept, ads: SRC_ADDR_INDEX, RMAC, ETH_PRIO, STAT_RATE);
            copy!(given => kept, ads: HOP_LIMIT, TCLASS, DSCP, FLOW_LABEL, UDP_SPORT);
            copy!(given => kept, ads: RLID, MLID, SL, GRH);
            *ads::RGID_RIP.of_mut(kept) = *ads::RGID_RIP.of(given);
        }
        (ReadyToReceive, ReadyToSend) => {
            copy!(given => kept, qpc: NEXT_SEND_PSN, LOG_SRA_MAX, RETRY_COUNT, RNR_RETRY);
            copy!(path(given) => path_mut(kept), ads: ACK_TIMEOUT);
        }
        _ => {}
    }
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
