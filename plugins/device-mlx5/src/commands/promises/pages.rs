//! Which pages there are, and those of the function itself.

use mlx5_layout::*;
use wasmnic_plugin::device::Host;
use wasmnic_spec::roce;

use super::{eswitch, offloads, tables};
use crate::base::config::{Config, Feature};
use crate::base::family::Identity;
use crate::base::limits::*;
use crate::commands::port::{congestion, gid};
use crate::objects::device_memory;
use crate::objects::flow_counters::COUNTERS_PER_BULK_UNIT;
use crate::objects::key::{LOG_SMALLEST_PAGE, LOG_SMALLEST_SLOT};
use crate::objects::priorities::PRIORITIES;

pub const GENERAL: u16 = 0;
const ETHERNET: u16 = 1;
pub const ODP: u16 = 2;
pub const ATOMIC: u16 = 3;
const ROCE: u16 = 4;
const FLOW_TABLE: u16 = 7;
const ESWITCH_TABLES: u16 = 8;
const ESWITCH: u16 = 9;
const QOS: u16 = 0xc;
const DEVICE_MEMORY: u16 = 0xf;
const CRYPTO: u16 = 0x1a;
const HEADER_SPLIT: u16 = 0x1d;
const GENERAL_2: u16 = 0x20;

/// The maximum values.
pub fn most(config: &Config, host: &mut dyn Host, page_type: u16, is_kernel: bool) -> Vec<u8> {
    let mut bytes = vec![0; query_hca_cap_out::SIZE - query_hca_cap_out::CAPABILITY.byte_offset()];
    let page = &mut bytes[..];
    // Without the first bit Linux makes no RDMA device, and without the second its connection manager
    // cannot connect. What the config disables is still refused, and verbs reports no atomics.
    let has_xrc = config.has(Feature::Xrc) || is_kernel;
    let has_atomics = config.has(Feature::Atomics) || is_kernel;
    match page_type {
        GENERAL => {
            core(page, config);
            rdma(page, config);
            connectx(page, config);
            offloads::general(page, config);
            counters(page);
            if config.is_infiniband {
                infiniband(page)
            } else {
                ethernet(page, config, host)
            }
            cmd_hca_cap::XRC.set(page, has_xrc);
            cmd_hca_cap::ATOMIC.set(page, has_atomics);
        }
        GENERAL_2 => {
            key_pages(page, config);
            promise!(
                page,
                cmd_hca_cap_2 {
                    DP_ORDERING_FORCE: true,
                    LOG_RESERVED_QPN_GRANULARITY: LOG_RESERVED_QPNS,
                    SEND_DBR_MODE_NO_DBR_EXT: true,
                }
            );
            config.family.has_eswitch.then(|| eswitch::reformats(page));
        }
        ODP if config.has(Feature::Odp) => paging(page, config, is_kernel),
        QOS => offloads::rates(page, config),
        CRYPTO if config.has(Feature::Crypto) => offloads::crypto(page, config),
        DEVICE_MEMORY if config.has(Feature::DeviceMemory) => own_memory(page),
        ATOMIC if has_atomics => atomics(page, config),
        _ if config.is_infiniband => {}
        ETHERNET => frames(page),
        HEADER_SPLIT => header_split(page),
        ROCE => roce(page),
        FLOW_TABLE => tables::of_nic(page),
        ESWITCH_TABLES if config.family.has_eswitch => tables::of_eswitch(page),
        ESWITCH if config.family.has_eswitch => eswitch::own(page),
        _ => {}
    }
    bytes
}

fn core(page: &mut [u8], config: &Config) {
    promise!(
        page,
        cmd_hca_cap {
            HCA_CAP_2: true,
            NUM_PORTS: 1,
            LOG_PG_SZ: PAGE_SIZE.ilog2() as u8,
            MCAM_REG: config.family.is_physical(),
            BF: config.blueflame,
            LOG_BF_REG_SIZE: LOG_SEND_REGISTER_SIZE,
            // The clock counts nanoseconds.
            DEVICE_FREQUENCY_MHZ: 1_000,
            DEVICE_FREQUENCY_KHZ: 1_000_000,
            LOG_MAX_EQ: LOG_EQS,
            LOG_MAX_EQ_SZ: LOG_CQ_SIZE,
            LOG_MAX_CQ: config.log_cqs,
            LOG_MAX_CQ_SZ: LOG_CQ_SIZE,
            CQE_VERSION: 1,
            CQ_OI: true,
            CQE_128_ALWAYS: true,
            CQ_RESIZE: config.has(Feature::CqResize),
            CQ_MODERATION: true,
            CQ_PERIOD_MODE_MODIFY: true,
            CQ_PERIOD_START_FROM_CQE: true,
            LOG_MAX_PD: config.log_pds,
            LOG_MAX_MKEY: config.log_keys,
            MAX_WQE_SZ_SQ: SEND_WQE_SIZE,
            MAX_WQE_SZ_RQ: RECEIVE_WQE_SIZE,
        }
    );
}

fn rdma(page: &mut [u8], config: &Config) {
    /// A UMR ends before the next WQE starts, with or without a fence.
    const NO_FENCE_NEEDED: u8 = 2;
    promise!(
        page,
        cmd_hca_cap {
            RC: true,
            UC: config.has(Feature::Uc),
            UD: true,
            LOG_MAX_QP: config.log_qps,
            LOG_MAX_QP_SZ: LOG_WORK_QUEUE_SIZE,
            // With a limit, Linux's targets read into a key, and need one entry for a long
            // transfer. Without, those with signatures ask for more than a send queue holds.
            MAX_SGL_FOR_OPTIMIZED_PERFORMANCE: 3,
            LOG_MAX_MSG: LOG_MESSAGE_SIZE,
            LOG_MAX_RA_REQ_QP: config.log_read_depth,
            LOG_MAX_RA_RES_QP: config.log_read_depth,
            // 4.096 us << 16 is 268 ms. The connection manager adds it to its timeouts.
            LOCAL_CA_ACK_DELAY: 16,
            LOG_MAX_SRQ: LOG_RECEIVE_QUEUES,
            LOG_MAX_RMP: LOG_RECEIVE_QUEUES,
            LOG_MAX_SRQ_SZ: LOG_WORK_QUEUE_SIZE,
            LOG_MAX_XRCD: config.log_xrc_domains(),
            LOG_MAX_MCG: LOG_MULTICAST_GROUPS,
            MAX_QP_MCG: GROUP_MEMBERS,
            BLOCK_LB_MC: true,
            // Indirect keys, and with them memory windows.
            IMAICL: config.has(Feature::IndirectKeys),
            MAX_INDIRECTION: KEY_DEPTH,
            LOG_MAX_KLM_LIST_SIZE: LOG_KEY_LIST_SIZE,
            LOG_MAX_MRW_SZ: 64,
            UMR_EXTENDED_TRANSLATION_OFFSET: true,
            UMR_FENCE: NO_FENCE_NEEDED,
        }
    );
}

/// What goes beyond ordinary verbs.
fn connectx(page: &mut [u8], config: &Config) {
    let devx = |limit| if config.has(Feature::Devx) { limit } else { 0 };
    promise!(
        page,
        cmd_hca_cap {
            PG: config.has(Feature::Odp),
            // Implicit on-demand paging needs both.
            FIXED_BUFFER_SIZE: true,
            NULL_MKEY: true,
            DUMP_FILL_MKEY: true,
            DCT: config.has(Feature::Dc),
            MAX_WQE_SZ_SQ_DC: SEND_WQE_SIZE,
            LOG_MAX_RA_REQ_DC: config.log_read_depth,
            LOG_MAX_RA_RES_DC: config.log_read_depth,
            LOG_MAX_DCI_STREAM_CHANNELS: LOG_STREAMS,
            LOG_MAX_DCI_ERRORED_STREAMS: LOG_STREAMS,
            // libmlx5 reads these by DEVX. Without that it offers the feature with room for no entry.
            DP_ORDERING_OOO_ALL_RC: config.has(Feature::Devx),
            DP_ORDERING_OOO_ALL_XRC: config.has(Feature::Devx) && config.has(Feature::Xrc),
            // Once there is one of them, perftest takes this one for granted.
            DP_ORDERING_OOO_ALL_DC: config.has(Feature::Devx) && config.has(Feature::Dc),
            DEVICE_MEMORY: config.has(Feature::DeviceMemory),
            LOG_MAX_UCTX: devx(LOG_USER_CONTEXTS),
            LOG_MAX_UMEM: devx(LOG_UMEMS),
        }
    );
}

fn paging(page: &mut [u8], config: &Config, is_kernel: bool) {
    odp_cap::MEM_PAGE_FAULT.set(page, true);
    let scheme = odp_cap::MEMORY_PAGE_FAULT_SCHEME_CAP.of_mut(page);
    odp_scheme_cap::PAGE_PREFETCH.set(scheme, true);
    let datagrams = odp_scheme_cap::UD_ODP_CAPS.of_mut(scheme);
    promise!(
        datagrams,
        odp_per_transport_service_cap { SEND: true, RECEIVE: true, SRQ_RECEIVE: true }
    );
    let reliable = &mut [0; odp_per_transport_service_cap::SIZE];
    promise!(
        reliable,
        odp_per_transport_service_cap {
            SEND: true,
            RECEIVE: true,
            WRITE: true,
            READ: true,
            ATOMIC: config.has(Feature::Atomics),
            SRQ_RECEIVE: true,
        }
    );
    *odp_scheme_cap::RC_ODP_CAPS.of_mut(scheme) = *reliable;
    *odp_scheme_cap::XRC_ODP_CAPS.of_mut(scheme) = *reliable;
    *odp_scheme_cap::DC_ODP_CAPS.of_mut(scheme) = *reliable;
    // libmlx5 looks for DC only there, where an older kernel would take it for the other kind of fault.
    if !is_kernel {
        let other = odp_cap::TRANSPORT_PAGE_FAULT_SCHEME_CAP.of_mut(page);
        *odp_scheme_cap::DC_ODP_CAPS.of_mut(other) = *reliable;
    }
}

fn own_memory(page: &mut [u8]) {
    const LOG_GRAIN: u8 = 6;
    promise!(
        page,
        device_mem_cap {
            MEMIC: true,
            MEMIC_OPERATIONS: (1 << DEVICE_MEMORY_OPERATIONS) - 1,
            INCREMENT_SIZES: 1,
            TEST_AND_SET_SIZES: 1,
            LOG_MIN_MEMIC_ALLOC_SIZE: LOG_GRAIN,
            // The driver gives each allocation pages of its own.
            LOG_MAX_MEMIC_ADDR_ALIGNMENT: PAGE_SIZE.ilog2() as u8 - LOG_GRAIN,
            MEMIC_BAR_START_ADDR: device_memory::START,
            MEMIC_BAR_SIZE: device_memory::SIZE,
            MAX_MEMIC_SIZE: device_memory::SIZE,
        }
    );
}

/// With no `vport_counters`, the driver leaves all performance queries to the port's own agent.
fn infiniband(page: &mut [u8]) {
    promise!(page, cmd_hca_cap { PKV: true, SET_DETH_SQPN: true, QOS: true });
}

fn ethernet(page: &mut [u8], config: &Config, host: &mut dyn Host) {
    const PORT_TYPE_ETHERNET: u8 = 1;
    promise!(
        page,
        cmd_hca_cap {
            PORT_TYPE: PORT_TYPE_ETHERNET,
            ROCE: true,
            RTS2RTS_QP_UDP_SPORT: true,
            PCAM_REG: true,
            VPORT_COUNTERS: true,
            VPORT_COUNTER_LOCAL_LOOPBACK: true,
            ETH_WQE_TOO_SMALL: true,
            NIC_RECEIVE_STEERING_DISCARD: true,
            CC_QUERY_ALLOWED: true,
            CC_MODIFY_ALLOWED: congestion::is_tunable(host),
        }
    );
    netdev(page, config);
    receiving(page);
    if config.family.identity != Identity::Subfunction {
        bridging(page);
    }
    eswitch::general(page, config.family);
}

fn netdev(page: &mut [u8], config: &Config) {
    promise!(
        page,
        cmd_hca_cap {
            ETH_NET_OFFLOADS: true,
            NIC_FLOW_TABLE: true,
            LOG_MAX_TRANSPORT_DOMAIN: LOG_DOMAINS,
            LOG_MAX_SQ: config.log_qps,
            LOG_MAX_RQ: LOG_RECEIVE_QUEUES,
            LOG_MAX_WQ_SZ: LOG_WORK_QUEUE_SIZE,
            LOG_MAX_TIS: LOG_DOMAINS,
            LOG_MAX_TIR: LOG_TIRS,
            LOG_MAX_RQT: LOG_TIRS,
            LOG_MAX_RQT_SIZE: LOG_RQT_SIZE,
            // With these, mlx5_ib turns loopback on only while something can use it.
            DISABLE_LOCAL_LB_UC: true,
            DISABLE_LOCAL_LB_MC: true,
            LOG_MAX_CURRENT_UC_LIST: 10,
            LOG_MAX_CURRENT_MC_LIST: 11,
            LOG_MAX_VLAN_LIST: 11,
        }
    );
}

fn receiving(page: &mut [u8]) {
    promise!(
        page,
        cmd_hca_cap {
            STRIDING_RQ: true,
            EXT_STRIDE_NUM_RANGE: true,
            UMR_PTR_RLKY: true,
            SHAMPO: true,
            CQE_COMPRESSION: true,
            CQE_COMPRESSION_128: true,
            CQE_COMPRESSION_MAX_NUM: COMPRESSED_CQES,
            MINI_CQE_RESP_STRIDE_INDEX: true,
        }
    );
}

fn header_split(page: &mut [u8]) {
    promise!(
        page,
        shampo_cap {
            SHAMPO_HEADER_SPLIT: true,
            SHAMPO_HEADER_SPLIT_DATA_MERGE: true,
            SHAMPO_LOG_MIN_RESERVATION_SIZE: 12,
            SHAMPO_LOG_MAX_RESERVATION_SIZE: 19,
            SHAMPO_LOG_MAX_HEADERS_ENTRY_SIZE: 9,
        }
    );
}

fn bridging(page: &mut [u8]) {
    promise!(
        page,
        cmd_hca_cap {
            // Linux lets only such a function change the port, and this one has the port to itself.
            VPORT_GROUP_MANAGER: true,
            QOS: true,
            ETS: true,
            MAX_TC: PRIORITIES as u8,
            QCAM_REG: true,
        }
    );
}

fn counters(page: &mut [u8]) {
    promise!(
        page,
        cmd_hca_cap {
            QKV: true,
            MAX_QP_CNT: COUNTER_SETS,
            OUT_OF_SEQ_CNT: true,
            RETRANSMISSION_Q_COUNTERS: true,
            ENHANCED_ERROR_Q_COUNTERS: true,
            RTS2RTS_QP_COUNTERS_SET_ID: true,
            MODIFY_RQ_COUNTER_SET_ID: true,
            MAX_FLOW_COUNTER_15_0: FLOW_COUNTERS,
            FLOW_COUNTER_BULK_ALLOC: (COUNTERS_PER_BLOCK / COUNTERS_PER_BULK_UNIT) as u8,
            LOG_MAX_FLOW_COUNTER_BULK: LOG_FLOW_COUNTERS_PER_QUERY,
        }
    );
}

fn key_pages(page: &mut [u8], config: &Config) {
    cmd_hca_cap_2::LOG_MIN_MKEY_ENTITY_SIZE.set(page, LOG_SMALLEST_PAGE);
    cmd_hca_cap_2::MIN_MKEY_LOG_ENTITY_SIZE_FIXED_BUFFER.set(page, LOG_SMALLEST_SLOT);
    cmd_hca_cap_2::MIN_MKEY_LOG_ENTITY_SIZE_FIXED_BUFFER_VALID.set(page, true);
    if config.has(Feature::HugeKeyPages) {
        promise!(
            page,
            cmd_hca_cap_2 {
                UMR_LOG_ENTITY_SIZE_5: true,
                MAX_MKEY_LOG_ENTITY_SIZE_MTT: 63,
                MAX_MKEY_LOG_ENTITY_SIZE_FIXED_BUFFER: 63
            }
        );
    }
}

fn frames(page: &mut [u8]) {
    const NO_INLINE_HEADER_NEEDED: u8 = 2;
    promise!(
        page,
        per_protocol_networking_offload_caps {
            CSUM_CAP: true,
            CQE_CHECKSUM_FULL: true,
            VLAN_CAP: true,
            MAX_LSO_CAP: 18,
            RSS_IND_TBL_CAP: LOG_RQT_SIZE,
            SELF_LB_EN_MODIFIABLE: true,
            WQE_INLINE_MODE: NO_INLINE_HEADER_NEEDED,
            REG_UMR_SQ: true,
            ENHANCED_MULTI_PKT_SEND_WQE: true,
            LRO_CAP: true,
            LRO_PSH_FLAG: true,
            LRO_TIME_STAMP: true,
            TUNNEL_STATELESS_VXLAN: true,
            MAX_VXLAN_UDP_PORTS: VXLAN_PORTS,
            TUNNEL_STATELESS_GRE: true,
            TUNNEL_STATELESS_IP_OVER_IP: true,
            TUNNEL_STATELESS_GENEVE_RX: true,
            // Linux sends Geneve with the offsets of its headers.
            SWP: true,
            SWP_CSUM: true,
            SWP_LSO: true,
        }
    );
    let periods = per_protocol_networking_offload_caps::LRO_TIMER_SUPPORTED_PERIODS.of_mut(page);
    periods.copy_from_slice(MERGING_PERIODS.map(u32::to_be_bytes).as_flattened());
}

pub const HOST_ENDIAN: u8 = 1;

fn atomics(page: &mut [u8], config: &Config) {
    const PLAIN_AND_MASKED: u16 = 0b1111;
    let sizes = if config.has(Feature::Atomics) { 4 | 8 } else { 0 };
    promise!(
        page,
        atomic_caps {
            ATOMIC_OPERATIONS: PLAIN_AND_MASKED,
            ATOMIC_SIZE_QP: sizes,
            ATOMIC_SIZE_DC: sizes,
            ATOMIC_REQ_8B_ENDIANNESS_MODE: HOST_ENDIAN,
            SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1: true,
        }
    );
}

fn roce(page: &mut [u8]) {
    const IPV4_AND_IPV6: u8 = 0b110;
    promise!(
        page,
        roce_cap {
            ROCE_VERSION: 1 << gid::ROCE_V1 | 1 << gid::ROCE_V2,
            L3_TYPE: IPV4_AND_IPV6,
            ROCE_ADDRESS_TABLE_SIZE: GIDS,
            R_ROCE_DEST_UDP_PORT: roce::UDP_PORT,
            SW_R_ROCE_SRC_UDP_PORT: true,
            R_ROCE_MIN_SRC_UDP_PORT: 0xc000,
            R_ROCE_MAX_SRC_UDP_PORT: 0xffff,
        }
    );
}
