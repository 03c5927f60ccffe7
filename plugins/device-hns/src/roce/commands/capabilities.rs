//! What RoCE's firmware says about itself.

use firmware::error::Result;
use hns_layout::{
    cqc, cqe, func_res_a, func_res_b, mpt, pf_caps_a, pf_caps_b, pf_caps_c, pf_caps_d, pf_caps_e,
    pf_caps_f, pf_timer_res, qpc, query_version, rc_send_wqe, srqc, wqe_data_seg,
};

use crate::base::command::Command;
use crate::base::config::Config;
use crate::base::limits;

/// With hip08's, user space refuses UD.
const HIP09: u16 = 0x130;
const HUAWEI: u16 = 0x19e5;

/// Bits of the capability flags.
const REREGISTRATION: u32 = 1 << 0;
const BOTH_VERSIONS: u32 = 1 << 1;
const CQ_RECORD: u32 = 1 << 3;
const QP_RECORD: u32 = 1 << 4;
const SRQ: u32 = 1 << 5;
const XRC: u32 = 1 << 6;
const FAST_REGISTRATION: u32 = 1 << 8;
const CONGESTION_CONTROL: u32 = 1 << 9;
const ATOMICS: u32 = 1 << 10;
const SRQ_RECORD: u32 = 1 << 22;

const FLAGS: u32 = REREGISTRATION
    | BOTH_VERSIONS
    | CQ_RECORD
    | QP_RECORD
    | SRQ
    | XRC
    | FAST_REGISTRATION
    | CONGESTION_CONTROL
    | ATOMICS
    | SRQ_RECORD;

const MTU_4096: u8 = 5;
/// From 4 KiB to the largest that a key's context can name.
const PAGE_SIZES: u32 = 0x0fff_f000;
const READ_DEPTH: u8 = 128;
/// Of the numbers of protection domains, XRC domains and user contexts, none of which the firmware
/// keeps.
const LOG_DOMAINS: u8 = 20;
const SERVICE_LEVELS: u16 = 8;
/// The bytes from one AckReq to the next, for the algorithms that need no more.
const ACK_INTERVAL_BYTES: u32 = 32 << 10;

/// The driver sizes memory for contexts by these, and the device never looks at it.
mod context_memory {
    pub const LEVELS: u8 = 1;
    pub const LOG_CHUNK: u16 = 16;
    pub const INITIATOR_RECORD: u8 = 64;
    pub const RESPONDER_RECORD: u8 = 48;
    pub const TABLES: u16 = 64;
    pub const GIDS_PER_TABLE: usize = 128;
}

pub const CONGESTION_STATE_BYTES: usize = 64;

pub fn version(data: &mut [u8]) {
    query_version::ROCEE_VENDOR_ID.set(data, HUAWEI);
    query_version::ROCEE_HW_VERSION.set(data, HIP09);
}

pub fn capabilities(config: &Config, command: &mut Command) -> Result {
    entries(command.part(0)?);
    contexts(command.part(1)?);
    counts(command.part(2)?);
    queues(config, command.part(3)?);
    reserved(command.part(4)?);
    // Older drivers do not ask for it.
    if let Ok(data) = command.part(5) {
        pf_caps_f::MAX_ACK_REQ_MSG_LEN.set(data, ACK_INTERVAL_BYTES);
    }
    Ok(())
}

fn entries(data: &mut [u8]) {
    use pf_caps_a::*;
    NUMBER_PORTS.set(data, 1);
    LOCAL_CA_ACK_DELAY.set(data, 16);
    MAX_SQ_SG.set(data, 1 << limits::LOG_SEGMENTS);
    MAX_RQ_SG.set(data, 1 << limits::LOG_SEGMENTS);
    MAX_SRQ_SGES.set(data, 1 << limits::LOG_SEGMENTS);
    MAX_SQ_INLINE.set(data, limits::INLINE_BYTES);
    NUM_AEQ_VECTORS.set(data, 1);
    NUM_OTHER_VECTORS.set(data, 1);
    MAX_SQ_DESC_SZ.set(data, rc_send_wqe::SIZE as u8);
    MAX_RQ_DESC_SZ.set(data, wqe_data_seg::SIZE as u8);
    CQE_SZ.set(data, cqe::SIZE as u8);
}

fn contexts(data: &mut [u8]) {
    use pf_caps_b::*;
    MTPT_ENTRY_SZ.set(data, mpt::SIZE as u8);
    IRRL_ENTRY_SZ.set(data, context_memory::INITIATOR_RECORD);
    TRRL_ENTRY_SZ.set(data, context_memory::RESPONDER_RECORD);
    CQC_ENTRY_SZ.set(data, cqc::SIZE as u8);
    SRQC_ENTRY_SZ.set(data, srqc::SIZE as u8);
    IDX_ENTRY_SZ.set(data, size_of::<u32>() as u8);
    SCCC_SZ.set(data, CONGESTION_STATE_BYTES as u8);
    MAX_MTU.set(data, MTU_4096);
    QPC_SZ.set(data, qpc::SIZE as u16);
    MIN_CQES.set(data, 64);
    MIN_WQES.set(data, 8);
    PAGE_SIZE_CAP.set(data, PAGE_SIZES);
    PKEY_TABLE_LEN.set(data, 1);
    // So that all doorbells are in the first page.
    PHY_NUM_UARS.set(data, 1);
    CTX_HOP_NUM.set(data, context_memory::LEVELS);
    PBL_HOP_NUM.set(data, 1);
}

fn counts(data: &mut [u8]) {
    use pf_caps_c::*;
    NUM_PDS.set(data, LOG_DOMAINS.into());
    NUM_XRCDS.set(data, LOG_DOMAINS.into());
    CAP_FLAGS.set(data, FLAGS);
    NUM_CQS.set(data, limits::LOG_CQS.into());
    MAX_GID.set(data, limits::GIDS as u16);
    CQ_DEPTH.set(data, limits::LOG_CQ_SIZE.into());
    NUM_MRWS.set(data, limits::LOG_KEYS.into());
    NUM_QPS.set(data, limits::LOG_QPS.into());
    MAX_ORD.set(data, READ_DEPTH);
    SQ_DEPTH.set(data, limits::LOG_WORK_QUEUE_SIZE.into());
    RQ_DEPTH.set(data, limits::LOG_WORK_QUEUE_SIZE.into());
}

fn queues(config: &Config, data: &mut [u8]) {
    use pf_caps_d::*;
    NUM_SRQS.set(data, limits::LOG_SRQS.into());
    SQWQE_HOP_NUM.set(data, 2);
    EX_SGE_HOP_NUM.set(data, 1);
    RQWQE_HOP_NUM.set(data, 2);
    CONG_CAP.set(data, config.offered_algorithms());
    DEFAULT_ALG.set(data, config.default_algorithm as u8);
    SRQ_DEPTH.set(data, limits::LOG_WORK_QUEUE_SIZE.into());
    CAP_FLAGS_EX.set(data, (FLAGS >> pf_caps_c::CAP_FLAGS.width()) as u16);
    CEQ_DEPTH.set(data, limits::LOG_EQ_SIZE.into());
    AEQ_DEPTH.set(data, limits::LOG_EQ_SIZE.into());
    NUM_CEQS.set(data, limits::CEQS);
    NUM_UARS.set(data, LOG_DOMAINS);
    // InfiniBand reserves 0 and 1, and the driver deals numbers out in rounds of 8.
    RSV_QPS.set(data, 8);
}

/// Programs take a number of 0 to mean none.
fn reserved(data: &mut [u8]) {
    use pf_caps_e::*;
    RSV_MRWS.set(data, 1);
    RSV_CQS.set(data, 1);
    RSV_SRQS.set(data, 1);
    CHUNK_SIZE_SHIFT.set(data, context_memory::LOG_CHUNK);
}

pub fn resources(command: &mut Command) -> Result {
    let first = command.data();
    func_res_a::QPC_BT_NUM.set(first, context_memory::TABLES);
    func_res_a::SRQC_BT_NUM.set(first, context_memory::TABLES);
    func_res_a::CQC_BT_NUM.set(first, context_memory::TABLES);
    func_res_a::MPT_BT_NUM.set(first, context_memory::TABLES);
    func_res_a::EQC_BT_NUM.set(first, limits::CEQS + 1);
    let second = command.part(1)?;
    func_res_b::QID_NUM.set(second, SERVICE_LEVELS);
    func_res_b::SCCC_BT_NUM.set(second, context_memory::TABLES);
    func_res_b::GMV_BT_NUM.set(second, (limits::GIDS / context_memory::GIDS_PER_TABLE) as u16);
    Ok(())
}

pub fn timer_resources(data: &mut [u8]) {
    pf_timer_res::QPC_ITEM_NUM.set(data, 1);
    pf_timer_res::CQC_ITEM_NUM.set(data, 1);
}
