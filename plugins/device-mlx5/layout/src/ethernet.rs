//! Ethernet queues, receive-side scaling and flow steering.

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
        TS_FORMAT_DEFAULT: ignored = (0x1b, 1),
        USER_INDEX: u32 = (0x28, 24),
        CQN: u32 = (0x48, 24),
        TIS_LST_SZ: u16 = (0x100, 16),
        TIS_NUM_0: u32 = (0x168, 24),
        WQ: [wq] = (0x180, 1536),
    }

    mod create_sq_in[0x110] { CTX: [sqc] = (0x100, 1920) }

    mod modify_sq_in[0x110] {
        SQ_STATE: ignored = (0x40, 4),
        CTX: [sqc] = (0x100, 1920),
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
        PACKET_MERGE_MASK: u8 = (0x94, 4),
        INLINE_RQN: u32 = (0xe8, 24),
        RX_HASH_SYMMETRIC: bool = (0x100, 1),
        INDIRECT_TABLE: u32 = (0x108, 24),
        RX_HASH_FN: u8 = (0x120, 4),
        /// Linux calls these two bits `self_lb_block`, but sets them to let frames in.
        SELF_LB_MULTICAST: bool = (0x126, 1),
        SELF_LB_UNICAST: bool = (0x127, 1),
        TRANSPORT_DOMAIN: u32 = (0x128, 24),
        RX_HASH_TOEPLITZ_KEY: bytes = (0x140, 320),
        RX_HASH_FIELD_SELECTOR_OUTER: [hash_field_sel] = (0x280, 32),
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
        PACKET_MERGE: ignored = (0x3f, 1),
    }

    mod query_tir_out[0x110] { TIR_CONTEXT: [tirc] = (0x100, 1920) }

    /// Where the commands of flow steering name their table.
    mod flow_table_in[0x40] {
        TABLE_TYPE: u8 = (0x80, 8),
        TABLE_ID: u32 = (0xa8, 24),
    }

    mod flow_table_context[0x28] {
        TABLE_MISS_ACTION: u8 = (0x4, 4),
        LEVEL: u8 = (0x8, 8),
        LOG_SIZE: u8 = (0x18, 8),
        TABLE_MISS_ID: u32 = (0x28, 24),
    }

    mod create_flow_table_in[0x40] { FLOW_TABLE_CONTEXT: [flow_table_context] = (0xc0, 320) }

    mod modify_flow_table_in[0x40] {
        MISS_TABLE_ID: ignored = (0x7f, 1),
        FLOW_TABLE_CONTEXT: [flow_table_context] = (0xc0, 320),
    }

    mod query_flow_table_out[0x40] { FLOW_TABLE_CONTEXT: [flow_table_context] = (0xc0, 320) }

    /// QUERY_FLOW_GROUP answers in the same places.
    mod create_flow_group_in[0x400] {
        START_FLOW_INDEX: u32 = (0xe0, 32),
        END_FLOW_INDEX: u32 = (0x120, 32),
        /// Bit `n` enables the `n`th part of the criteria.
        MATCH_CRITERIA_ENABLE: u8 = (0x1f8, 8),
        MATCH_CRITERIA: bytes = (0x200, 4096),
    }

    /// Also what QUERY_FLOW_GROUP takes.
    mod destroy_flow_group_in[0x40] { GROUP_ID: u32 = (0xc0, 32) }

    mod set_fte_in[0x340] {
        MODIFY_ENABLE_MASK: ignored = (0xd8, 8),
        FLOW_INDEX: u32 = (0x100, 32),
        FLOW_CONTEXT: [flow_context] = (0x200, 0x1800),
    }

    /// Also what QUERY_FLOW_TABLE_ENTRY takes.
    mod delete_fte_in[0x40] { FLOW_INDEX: u32 = (0x100, 32) }

    mod query_fte_out[0x340] { FLOW_CONTEXT: [flow_context] = (0x200, 0x1800) }

    mod flow_context[0x300] {
        GROUP_ID: u32 = (0x20, 32),
        FLOW_TAG: u32 = (0x48, 24),
        ACTION: bytes = (0x70, 16),
        DESTINATION_LIST_SIZE: u32 = (0x88, 24),
        FLOW_COUNTER_LIST_SIZE: u32 = (0xa8, 24),
        MATCH_VALUE: bytes = (0x200, 4096),
        /// The destinations, then the counters.
        DESTINATION: bytes = (0x1800, 0),
    }

    mod flow_context_action[0x2] {
        COUNT: bool = (12, 1),
        FWD_DEST: bool = (13, 1),
        DROP: bool = (14, 1),
        ALLOW: bool = (15, 1),
    }

    mod dest_format_struct[0x8] {
        DESTINATION_TYPE: u8 = (0x0, 8),
        DESTINATION_ID: u32 = (0x8, 24),
    }

    mod flow_counter_list[0x8] { FLOW_COUNTER_ID: u32 = (0x0, 32) }

    mod fte_match_param[0x200] {
        OUTER_HEADERS: bytes = (0x0, 512),
        MISC_PARAMETERS: bytes = (0x200, 512),
    }

    mod fte_match_set_lyr_2_4[0x40] {
        SMAC: u64 = (0x0, 48),
        ETHERTYPE: u16 = (0x30, 16),
        DMAC: u64 = (0x40, 48),
        FIRST_VLAN: u16 = (0x70, 16),
        IP_PROTOCOL: u8 = (0x80, 8),
        TRAFFIC_CLASS: u8 = (0x88, 8),
        CVLAN_TAG: bool = (0x90, 1),
        SVLAN_TAG: bool = (0x91, 1),
        FRAG: bool = (0x92, 1),
        IP_VERSION: u8 = (0x93, 4),
        TCP_FLAGS: u16 = (0x97, 9),
        TCP_SPORT: u16 = (0xa0, 16),
        TCP_DPORT: u16 = (0xb0, 16),
        TTL_HOPLIMIT: u8 = (0xd8, 8),
        UDP_SPORT: u16 = (0xe0, 16),
        UDP_DPORT: u16 = (0xf0, 16),
        SRC_IPV4_SRC_IPV6: bytes = (0x100, 128),
        DST_IPV4_DST_IPV6: bytes = (0x180, 128),
    }

    mod fte_match_set_misc[0x40] {
        SOURCE_SQN: u32 = (0x8, 24),
        BTH_OPCODE: u8 = (0xb8, 8),
        OUTER_IPV6_FLOW_LABEL: u32 = (0xec, 20),
        BTH_DST_QP: u32 = (0x148, 24),
    }
}
