//! What the device says that it can do.

use efa_layout::{aenq_group, feature, get_feature_cmd, get_feature_resp, set_feature_cmd};
use firmware::error::{Refusal::*, Result};
use firmware::{ensure, error};
use wasmnic_plugin::device::Host;

use crate::base::{limits, map};
use crate::objects::Function;

type Writer = fn(&Function, &mut [u8]);

const FEATURES: [(u8, Writer); 6] = [
    (feature::DEVICE_ATTR, device),
    (feature::AENQ_CONFIG, aenq),
    (feature::NETWORK_ATTR, network),
    (feature::QUEUE_ATTR, queues),
    (feature::HW_HINTS, hints),
    (feature::EVENT_QUEUE_ATTR, event_queues),
];

/// The driver insists on all of these. Only keep-alives ever occur.
const AENQ_GROUPS: u32 = 1 << aenq_group::FATAL_ERROR
    | 1 << aenq_group::WARNING
    | 1 << aenq_group::NOTIFICATION
    | 1 << aenq_group::KEEP_ALIVE;

/// The driver's own 50 ms are short for a device that is software.
const REGISTER_TIMEOUT_MS: u16 = 2000;
const ADMIN_API: u32 = 1;
const COMPLETION_EVENTS: u32 = 1;

pub fn get(function: &mut Function, _: &mut dyn Host, input: &[u8], output: &mut [u8]) -> Result {
    let id = get_feature_cmd::FEATURE_ID.get(input);
    let found = FEATURES.iter().find(|(known, _)| *known == id);
    let (_, write) = found.ok_or_else(|| error!(BadOpcode, "feature {id} is not supported"))?;
    write(function, get_feature_resp::U.of_mut(output));
    Ok(())
}

pub fn set(function: &mut Function, _: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    let id = set_feature_cmd::FEATURE_ID.get(input);
    ensure!(id == feature::AENQ_CONFIG, BadOpcode, "feature {id} cannot be set");
    let groups = set_feature_cmd::ENABLED_GROUPS.get(input);
    ensure!(groups & !AENQ_GROUPS == 0, BadParameter, "the groups {groups:#x} are not all offered");
    function.aenq_groups = groups;
    Ok(())
}

fn device(function: &Function, out: &mut [u8]) {
    use efa_layout::feature_device_attr_desc::*;
    SUPPORTED_FEATURES.set(out, FEATURES.iter().map(|(id, _)| 1 << id).sum());
    PAGE_SIZE_CAP.set(out, limits::LOG_PAGE_SIZES.map(|log| 1 << log).sum());
    ADMIN_API_VERSION.set(out, ADMIN_API);
    DB_BAR.set(out, map::REGISTER_BAR.into());
    PHYS_ADDR_WIDTH.set(out, limits::ADDRESS_BITS);
    VIRT_ADDR_WIDTH.set(out, limits::ADDRESS_BITS);
    RDMA_READ.set(out, true);
    RDMA_WRITE.set(out, true);
    RNR_RETRY.set(out, true);
    MAX_RDMA_SIZE.set(out, limits::RDMA_BYTES);
    *GUID.of_mut(out) = function.identity.node.guid();
    MAX_LINK_SPEED_GBPS.set(out, function.identity.gigabits_per_second);
}

fn aenq(function: &Function, out: &mut [u8]) {
    use efa_layout::feature_aenq_desc::*;
    SUPPORTED_GROUPS.set(out, AENQ_GROUPS);
    ENABLED_GROUPS.set(out, function.aenq_groups);
}

fn network(function: &Function, out: &mut [u8]) {
    use efa_layout::feature_network_attr_desc::*;
    *ADDR.of_mut(out) = function.identity.node.gid.address().octets();
    MTU.set(out, limits::MTU.into());
}

fn queues(_: &Function, out: &mut [u8]) {
    use efa_layout::feature_queue_attr_desc::*;
    MAX_QP.set(out, limits::QPS);
    MAX_SQ_DEPTH.set(out, limits::SEND_ENTRIES);
    MIN_SQ_DEPTH.set(out, limits::FEWEST_SEND_ENTRIES);
    MAX_LLQ_SIZE.set(out, map::SEND_QUEUE_SIZE);
    INLINE_BUF_SIZE.set(out, limits::INLINE_BYTES);
    MAX_RQ_DEPTH.set(out, limits::RECEIVE_ENTRIES);
    MAX_CQ.set(out, limits::CQS);
    MAX_CQ_DEPTH.set(out, limits::CQ_ENTRIES);
    SUB_CQS_PER_CQ.set(out, 1);
    MAX_WR_SEND_SGES.set(out, limits::SEND_SEGMENTS);
    MAX_WR_RECV_SGES.set(out, limits::RECEIVE_SEGMENTS);
    MAX_WR_RDMA_SGES.set(out, limits::RDMA_SEGMENTS);
    MAX_MR.set(out, limits::KEYS);
    MAX_MR_PAGES.set(out, limits::PAGES_PER_KEY);
    MAX_PD.set(out, limits::PDS);
    MAX_AH.set(out, limits::AHS);
}

fn hints(_: &Function, out: &mut [u8]) {
    efa_layout::hw_hints::MMIO_READ_TIMEOUT.set(out, REGISTER_TIMEOUT_MS);
}

fn event_queues(_: &Function, out: &mut [u8]) {
    use efa_layout::event_queue_attr_desc::*;
    MAX_EQ.set(out, limits::EQS);
    MAX_EQ_DEPTH.set(out, limits::EQ_ENTRIES);
    EVENT_BITMASK.set(out, COMPLETION_EVENTS);
}
