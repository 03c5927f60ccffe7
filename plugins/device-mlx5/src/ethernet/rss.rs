//! Receive-side scaling: a TIR hashes each frame, and picks a receive queue from its RQT.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::steering::{Casts, Group, Hash, HashFunction, Hashed, HashedHeaders};

use super::queues::find_rq;
use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, ensure, granted};
use crate::layout::*;
use crate::limits;
use crate::nic::Nic;
use crate::number::{Rqn, Rqtn, Tirn};

pub struct Rqt {
    capacity: u16,
    pub queues: Vec<u32>,
}

pub struct Tir {
    /// Without one, the group has a single queue.
    rqt: Option<Rqtn>,
    group: Group,
}

fn queue_list(nic: &mut Nic, context: &[u8], capacity: u16) -> Result<Vec<u32>> {
    let count = rqtc::RQT_ACTUAL_SIZE.get(context);
    ensure!(count <= capacity, BadParameter, "{count} entries in a table for {capacity}");
    let (listed, _) = rqtc::RQ_NUM.onwards(context).as_chunks::<{ rq_num::SIZE }>();
    let Some(entries) = listed.get(..count.into()) else {
        bail!(BadInputLength, "no room for {count} entries");
    };
    let queues = entries.iter().map(|entry| rq_num::RQ_NUM.get(entry));
    queues.map(|rqn| find_rq(nic, Rqn(rqn)).map(|_| rqn)).collect()
}

pub fn create_rqt(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let context = create_rqt_in::RQT_CONTEXT.onwards(&command.input);
    let capacity = rqtc::RQT_MAX_SIZE.get(context);
    ensure!(capacity <= 1 << limits::LOG_RQT_SIZE, LimitExceeded, "{capacity} entries");
    let queues = queue_list(nic, context, capacity)?;
    let rqtn = nic.rqts.insert(Rqt { capacity, queues })?;
    command.created_with(&mut nic.rqts, rqtn, create_rqt_in::RQT_CONTEXT)
}

pub fn modify_rqt(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqtn = command.object();
    let capacity = nic.rqts.get(rqtn)?.capacity;
    if !rqt_bitmask::RQN_LIST.get(modify_rqt_in::BITMASK.of(&command.input)) {
        return Ok(());
    }
    let queues = queue_list(nic, modify_rqt_in::CTX.onwards(&command.input), capacity)?;
    for (tirn, tir) in nic.tirs.iter_mut().filter(|(_, tir)| tir.rqt == Some(rqtn)) {
        tir.group.queues.clone_from(&queues);
        granted(host.put_group(tirn.0, &tir.group))?;
    }
    nic.rqts.get_mut(rqtn)?.queues = queues;
    Ok(())
}

pub fn destroy_rqt(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.rqts.remove(command.object()).map(|_| ())
}

fn hash(context: &[u8]) -> Result<Option<Hash>> {
    let function = match tirc::RX_HASH_FN.get(context) {
        0 => return Ok(None),
        1 => HashFunction::Xor,
        2 => HashFunction::Toeplitz(tirc::RX_HASH_TOEPLITZ_KEY.of(context).to_vec()),
        other => bail!(BadParameter, "unknown hash function {other}"),
    };
    let selector = tirc::RX_HASH_FIELD_SELECTOR_OUTER.of(context);
    let mut fields = Hashed::empty();
    fields.set(Hashed::SOURCE_IP, hash_field_sel::SRC_IP.get(selector));
    fields.set(Hashed::DESTINATION_IP, hash_field_sel::DST_IP.get(selector));
    fields.set(Hashed::SOURCE_PORT, hash_field_sel::L4_SPORT.get(selector));
    fields.set(Hashed::DESTINATION_PORT, hash_field_sel::L4_DPORT.get(selector));
    fields.set(Hashed::SECURITY_INDEX, hash_field_sel::IPSEC_SPI.get(selector));
    let is_ipv6 = hash_field_sel::L3_PROT_TYPE.get(selector);
    let is_udp = hash_field_sel::L4_PROT_TYPE.get(selector);
    let network = if is_ipv6 { HashedHeaders::IPV6 } else { HashedHeaders::IPV4 };
    let headers = network | if is_udp { HashedHeaders::UDP } else { HashedHeaders::TCP };
    let symmetric = tirc::RX_HASH_SYMMETRIC.get(context);
    Ok((!fields.is_empty()).then_some(Hash { function, fields, headers, symmetric }))
}

fn own_frames(context: &[u8]) -> Casts {
    let mut casts = Casts::empty();
    casts.set(Casts::UNICAST, tirc::SELF_LB_UNICAST.get(context));
    casts.set(Casts::MULTICAST, tirc::SELF_LB_MULTICAST.get(context));
    casts
}

fn refuse_merging(context: &[u8]) -> Result {
    ensure!(tirc::PACKET_MERGE_MASK.get(context) == 0, BadParameter, "LRO is not supported");
    Ok(())
}

pub fn create_tir(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const DIRECT: u8 = 0;
    const INDIRECT: u8 = 1;
    let context = create_tir_in::CTX.of(&command.input);
    refuse_merging(context)?;
    let (rqt, queues) = match tirc::DISP_TYPE.get(context) {
        DIRECT => {
            let rqn = tirc::INLINE_RQN.get(context);
            find_rq(nic, Rqn(rqn))?;
            (None, vec![rqn])
        }
        INDIRECT => {
            let rqtn = Rqtn(tirc::INDIRECT_TABLE.get(context));
            (Some(rqtn), nic.rqts.get(rqtn)?.queues.clone())
        }
        other => bail!(BadParameter, "unknown dispatch type {other}"),
    };
    let group = Group {
        queues,
        hash: hash(context)?,
        loopback_domain: match tirc::TRANSPORT_DOMAIN.get(context) {
            // rdma-core's tests name none.
            0 => 0,
            domain => nic.transport_domains.known(domain)?.0,
        },
        own_frames: own_frames(context),
    };
    let tirn = nic.tirs.insert_with(|tirn| {
        granted(host.put_group(tirn.0, &group))?;
        Ok(Tir { rqt, group })
    })?;
    command.created_with(&mut nic.tirs, tirn, create_tir_in::CTX)
}

pub fn modify_tir(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let tirn: Tirn = command.object();
    let group = &mut nic.tirs.get_mut(tirn)?.group;
    let context = modify_tir_in::CTX.of(&command.input);
    let selected = modify_tir_in::BITMASK.of(&command.input);
    refuse_merging(context)?;
    if modify_tir_bitmask::HASH.get(selected) {
        group.hash = hash(context)?;
    }
    if modify_tir_bitmask::SELF_LB_EN.get(selected) {
        group.own_frames = own_frames(context);
    }
    granted(host.put_group(tirn.0, group))?;
    keep_changes(selected, context, nic.tirs.context_mut(tirn)?);
    Ok(())
}

fn keep_changes(selected: &[u8], given: &[u8], kept: &mut [u8]) {
    use tirc::*;
    if modify_tir_bitmask::HASH.get(selected) {
        RX_HASH_FN.copy(given, kept);
        RX_HASH_SYMMETRIC.copy(given, kept);
        *RX_HASH_TOEPLITZ_KEY.of_mut(kept) = *RX_HASH_TOEPLITZ_KEY.of(given);
        *RX_HASH_FIELD_SELECTOR_OUTER.of_mut(kept) = *RX_HASH_FIELD_SELECTOR_OUTER.of(given);
    }
    if modify_tir_bitmask::SELF_LB_EN.get(selected) {
        SELF_LB_UNICAST.copy(given, kept);
        SELF_LB_MULTICAST.copy(given, kept);
    }
}

pub fn destroy_tir(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let tirn = command.object();
    nic.tirs.remove(tirn)?;
    host.remove_group(tirn.0);
    Ok(())
}
