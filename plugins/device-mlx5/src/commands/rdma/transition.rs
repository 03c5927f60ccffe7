//! A queue pair's changes of state.
//!
//! The driver builds each command's context from zeros, so a transition copies only the fields
//! that it owns, and the optional ones that its mask names.

use firmware::checker::check_fields;
use firmware::error::{Error as Refused, Refusal::*, Result};
use firmware::{bail, ensure, error};
use mlx5_layout::{ads, modify_qp_in, qp_optpar, qp_optpar_95_32, qpc, qpc_ext};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::{Path, RocePath};
use wasmnic_plugin::types::QpState::{self, *};

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::base::number::Qpn;
use crate::objects::counter_set::CounterSets;
use crate::objects::plain::Pds;
use crate::objects::port::Port;
use crate::objects::qp::{Context, Drain, Extras, MTUS};
use crate::objects::queues::Queues;
use crate::objects::rates::Rates;

/// To the emulator, a drained queue pair is ready to send, and paused.
const SQD_TO_RTS: u16 = 0x50c;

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
        0x505 | SQD_TO_RTS => (ReadyToSend, ReadyToSend),
        0x506 => (SendError, ReadyToSend),
        0x50e => (Init, Init),
        _ => unreachable!("no other row has this handler"),
    }
}

/// Each transition but those to reset and error. It changes nothing unless it succeeds.
#[expect(clippy::too_many_arguments, reason = "the table of commands lends each part")]
pub fn step(
    config: &Config,
    port: &Port,
    pds: &Pds,
    counter_sets: &CounterSets,
    rates: &Rates,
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
    let mut extras = qp.extras();
    let ends_drain = command.opcode() == SQD_TO_RTS;
    if extras.drain.take() != ends_drain.then_some(Drain::Over) {
        // A wrong signature can come just before the command.
        return Err(Refused {
            is_excused: !ends_drain,
            ..error!(BadQpState, "{qpn} is not in the state for that")
        });
    }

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
    let mut path = connects.then(|| connection(port, &context)).transpose()?;
    let extended = modify_qp_in::OPT_PARAM_MASK_95_32.of(&command.input);
    if qp_optpar_95_32::UDP_SPORT.get(extended) {
        copy!(self::path(given) => path_mut(&mut context), ads: UDP_SPORT);
        let Some(Path::Roce(old)) = path.or(qp.path()) else {
            bail!(BadParameter, "{qpn} has no UDP port")
        };
        path = Some(Path::Roce(RocePath {
            source_port: ads::UDP_SPORT.get(self::path(given)),
            ..old
        }));
    }
    if qp_optpar::PP_INDEX.get(modify_qp_in::OPT_PARAM_MASK.of(&command.input)) {
        copy!(given => &mut context, qpc: PACKET_PACING_RATE_LIMIT_INDEX);
        extras.shaping.bits_per_second =
            rates.pace(qpc::PACKET_PACING_RATE_LIMIT_INDEX.get(given))?;
    }
    let is_extended = modify_qp_in::QPC_EXT.get(&command.input);
    if is_extended {
        extend(rates, extended, modify_qp_in::QPC_DATA_EXT.onwards(&command.input), &mut extras)?;
    }

    qp.shape(host, qpn, extras.shaping)?;
    if is_extended || ends_drain {
        *qp.extras_mut() = extras;
    }
    qp.change(host, qpn, &context, path);
    if ends_drain {
        host.go_on(qpn.0);
    }
    if to != from {
        host.set_qp_state(qpn.0, to);
    }
    Ok(())
}

fn extend(rates: &Rates, mask: &[u8], given: &[u8], extras: &mut Extras) -> Result {
    ensure!(given.len() >= qpc_ext::SIZE, BadInputLength, "no room for the extended context");
    check_fields(&[qpc_ext::LAYOUT], &given[..qpc_ext::SIZE])?;
    if qp_optpar_95_32::MMO.get(mask) {
        extras.may_copy = qpc_ext::MMO.get(given);
    }
    if qp_optpar_95_32::QOS_QUEUE_GROUP_ID.get(mask) {
        extras.shaping.request_leaf =
            rates.leaf(qpc_ext::QOS_QUEUE_GROUP_ID_REQUESTER.get(given))?;
        extras.shaping.response_leaf =
            rates.leaf(qpc_ext::QOS_QUEUE_GROUP_ID_RESPONDER.get(given))?;
    }
    if qp_optpar_95_32::DCI_STREAM_CHANNEL_ID.get(mask) {
        extras.streams.mend(qpc_ext::DCI_STREAM_CHANNEL_ID.get(given))?;
    }
    Ok(())
}

pub fn to_error(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn: Qpn = command.object();
    // From reset too, where the emulator has not yet heard which receive ring to flush.
    queues.qp(qpn)?.configure(host, qpn);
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
            copy!(given => kept, qpc: LOG_RRA_MAX, MIN_RNR_NAK, DP_ORDERING_1);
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
    copy_masked!(given => kept, qpc: DRAIN_SIGERR => DRAIN_SIGERR);
    let (given, kept) = (path(given), path_mut(kept));
    copy_masked!(given => kept, ads: PKEY_INDEX => PKEY_INDEX, PRI_PORT => VHCA_PORT_NUM);
    Ok(())
}
