//! Ethernet queues and receive-side scaling.

use crate::contexts::wq;

wasmnic_spec::layouts! {
    BigEndian:

    mod tisc[0xa0] {
        PRIO: u8 = (0xc, 4),
        TRANSPORT_DOMAIN: u32 = (0x128, 24),
    }

    mod create_tis_in[0xc0] { CTX: [tisc] = (0x100, 1280) }

    mod modify_tis_in[0xc0] {
        BITMASK: [modify_tis_bitmask] = (0x80, 64),
        CTX: [tisc] = (0x100, 1280),
    }

    mod modify_tis_bitmask[0x8] { PRIO: bool = (0x3f, 1) }

    mod query_tis_out[0xb0] { TIS_CONTEXT: [tisc] = (0x80, 1280) }

    mod sqc[0xf0] {
        FLUSH_IN_ERROR_EN: ignored = (0x3, 1),
        ALLOW_MULTI_PKT_SEND_WQE: ignored = (0x4, 1),
        MIN_WQE_INLINE_MODE: ignored = (0x5, 3),
        STATE: u8 = (0x8, 4),
        REG_UMR: bool = (0xc, 1),
        ALLOW_SWP: ignored = (0xd, 1),
        TS_FORMAT_DEFAULT: ignored = (0x1b, 1),
        USER_INDEX: u32 = (0x28, 24),
        CQN: u32 = (0x48, 24),
        TIS_LST_SZ: u16 = (0x100, 16),
        TIS_NUM_0: u32 = (0x168, 24),
        WQ: [wq] = (0x180, 1536),
        PACKET_PACING_RATE_LIMIT_INDEX: u16 = (0xf0, 16),
        QOS_QUEUE_GROUP_ID: u16 = (0x110, 16),
    }

    mod create_sq_in[0x110] { CTX: [sqc] = (0x100, 1920) }

    mod sq_bitmask[0x8] {
        QOS_QUEUE_GROUP_ID: bool = (61, 1),
        PACKET_PACING_RATE_LIMIT_INDEX: bool = (63, 1),
    }

    mod modify_sq_in[0x110] {
        SQ_STATE: ignored = (0x40, 4),
        CTX: [sqc] = (0x100, 1920),
        MODIFY_BITMASK: [sq_bitmask] = (0x80, 64),
    }

    mod query_sq_out[0x110] { SQ_CONTEXT: [sqc] = (0x100, 1920) }

    mod rqc[0xf0] {
        SCATTER_FCS: bool = (0x2, 1),
        /// VLAN stripping is disabled.
        VSD: bool = (0x3, 1),
        MEM_RQ_TYPE: u8 = (0x4, 4),
        STATE: u8 = (0x8, 4),
        FLUSH_IN_ERROR_EN: ignored = (0xd, 1),
        TS_FORMAT_DEFAULT: ignored = (0x1b, 1),
        USER_INDEX: u32 = (0x28, 24),
        CQN: u32 = (0x48, 24),
        COUNTER_SET_ID: u8 = (0x60, 8),
        SHAMPO_NO_MATCH_ALIGNMENT_GRANULARITY: u8 = (0x126, 2),
        SHAMPO_MATCH_CRITERIA_TYPE: u8 = (0x12e, 2),
        RESERVATION_TIMEOUT: u16 = (0x130, 16),
        WQ: [wq] = (0x180, 1536),
    }

    mod create_rq_in[0x110] { CTX: [rqc] = (0x100, 1920) }

    mod modify_rq_in[0x110] {
        RQ_STATE: ignored = (0x40, 4),
        MODIFY_BITMASK: [modify_rq_in_modify_bitmask] = (0x80, 64),
        CTX: [rqc] = (0x100, 1920),
    }

    mod modify_rq_in_modify_bitmask[0x8] {
        RQ_COUNTER_SET_ID: bool = (60, 1),
        VSD: bool = (62, 1),
    }

    mod query_rq_out[0x110] { RQ_CONTEXT: [rqc] = (0x100, 1920) }

    mod rqtc[0xf0] {
        RQT_MAX_SIZE: u16 = (0xb0, 16),
        RQT_ACTUAL_SIZE: u16 = (0xd0, 16),
        RQ_NUM: bytes = (0x780, 0),
    }

    mod rq_num[0x4] { RQ_NUM: u32 = (0x8, 24) }

    mod create_rqt_in[0x110] { RQT_CONTEXT: [rqtc] = (0x100, 1920) }

    mod modify_rqt_in[0x110] {
        BITMASK: [rqt_bitmask] = (0x80, 64),
        CTX: [rqtc] = (0x100, 1920),
    }

    mod rqt_bitmask[0x8] { RQN_LIST: bool = (0x3f, 1) }

    mod query_rqt_out[0x110] { RQT_CONTEXT: [rqtc] = (0x100, 1920) }

    mod tirc[0xf0] {
        DISP_TYPE: u8 = (0x20, 4),
        LRO_TIMEOUT_PERIOD_USECS: u16 = (0x84, 16),
        IPV6_LRO: bool = (0x96, 1),
        IPV4_LRO: bool = (0x97, 1),
        /// In units of 256 bytes.
        LRO_MAX_IP_PAYLOAD_SIZE: u8 = (0x98, 8),
        INLINE_RQN: u32 = (0xe8, 24),
        RX_HASH_SYMMETRIC: bool = (0x100, 1),
        TUNNELED_OFFLOAD_EN: bool = (0x102, 1),
        INDIRECT_TABLE: u32 = (0x108, 24),
        RX_HASH_FN: u8 = (0x120, 4),
        /// Linux calls these two bits `self_lb_block`, but sets them to let frames in.
        SELF_LB_MULTICAST: bool = (0x126, 1),
        SELF_LB_UNICAST: bool = (0x127, 1),
        TRANSPORT_DOMAIN: u32 = (0x128, 24),
        RX_HASH_TOEPLITZ_KEY: bytes = (0x140, 320),
        RX_HASH_FIELD_SELECTOR_OUTER: [hash_field_sel] = (0x280, 32),
        RX_HASH_FIELD_SELECTOR_INNER: [hash_field_sel] = (0x2a0, 32),
    }

    /// The headers' fields that a TIR hashes.
    mod hash_field_sel[0x4] {
        /// IPv6 and not IPv4.
        L3_PROT_TYPE: bool = (0, 1),
        /// UDP and not TCP.
        L4_PROT_TYPE: bool = (1, 1),
        IPSEC_SPI: bool = (27, 1),
        L4_DPORT: bool = (28, 1),
        L4_SPORT: bool = (29, 1),
        DST_IP: bool = (30, 1),
        SRC_IP: bool = (31, 1),
    }

    mod create_tir_in[0x110] { CTX: [tirc] = (0x100, 1920) }

    mod modify_tir_in[0x110] {
        BITMASK: [modify_tir_bitmask] = (0x80, 64),
        CTX: [tirc] = (0x100, 1920),
    }

    mod modify_tir_bitmask[0x8] {
        SELF_LB_EN: bool = (0x3b, 1),
        HASH: bool = (0x3d, 1),
        PACKET_MERGE: bool = (0x3f, 1),
    }

    mod query_tir_out[0x110] { TIR_CONTEXT: [tirc] = (0x100, 1920) }

    /// Also what DELETE_VXLAN_UDP_DPORT takes.
    mod add_vxlan_udp_dport_in[0x10] { VXLAN_UDP_PORT: u16 = (0x70, 16) }
}
