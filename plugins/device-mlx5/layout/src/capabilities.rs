//! The capability pages.

wasmnic_spec::layouts! {
    BigEndian:

    mod cmd_hca_cap[0x100] {
        HCA_CAP_2: bool = (0x20, 1),
        LOG_MAX_SRQ_SZ: u8 = (0x80, 8),
        LOG_MAX_QP_SZ: u8 = (0x88, 8),
        LOG_MAX_QP: u8 = (0x9b, 5),
        LOG_MAX_SRQ: u8 = (0xab, 5),
        LOG_MAX_CQ_SZ: u8 = (0xc8, 8),
        LOG_MAX_CQ: u8 = (0xdb, 5),
        LOG_MAX_EQ_SZ: u8 = (0xe0, 8),
        LOG_MAX_MKEY: u8 = (0xea, 6),
        DUMP_FILL_MKEY: bool = (0xf8, 1),
        LOG_MAX_EQ: u8 = (0xfc, 4),
        MAX_INDIRECTION: u8 = (0x100, 8),
        FIXED_BUFFER_SIZE: bool = (0x108, 1),
        LOG_MAX_MRW_SZ: u8 = (0x109, 7),
        UMR_EXTENDED_TRANSLATION_OFFSET: bool = (0x118, 1),
        NULL_MKEY: bool = (0x119, 1),
        LOG_MAX_KLM_LIST_SIZE: u8 = (0x11a, 6),
        LOG_MAX_RA_REQ_DC: u8 = (0x12a, 6),
        ETH_WQE_TOO_SMALL: bool = (0x132, 1),
        LOG_MAX_RA_RES_DC: u8 = (0x13a, 6),
        LOG_MAX_RA_REQ_QP: u8 = (0x14a, 6),
        LOG_MAX_RA_RES_QP: u8 = (0x15a, 6),
        CC_QUERY_ALLOWED: bool = (0x161, 1),
        CC_MODIFY_ALLOWED: bool = (0x162, 1),
        RTS2RTS_QP_COUNTERS_SET_ID: bool = (0x169, 1),
        OUT_OF_SEQ_CNT: bool = (0x180, 1),
        VPORT_COUNTERS: bool = (0x181, 1),
        RETRANSMISSION_Q_COUNTERS: bool = (0x182, 1),
        MODIFY_RQ_COUNTER_SET_ID: bool = (0x184, 1),
        MAX_QP_CNT: u16 = (0x186, 10),
        NIC_FLOW_TABLE: bool = (0x1a6, 1),
        DEVICE_MEMORY: bool = (0x1a8, 1),
        MCAM_REG: bool = (0x1a9, 1),
        PCAM_REG: bool = (0x1aa, 1),
        LOCAL_CA_ACK_DELAY: u8 = (0x1ab, 5),
        ENHANCED_ERROR_Q_COUNTERS: bool = (0x1b1, 1),
        PORT_TYPE: u8 = (0x1b6, 2),
        NUM_PORTS: u8 = (0x1b8, 8),
        LOG_MAX_MSG: u8 = (0x1c3, 5),
        CQE_VERSION: u8 = (0x1fc, 4),
        UMR_FENCE: u8 = (0x20a, 2),
        DCT: bool = (0x21a, 1),
        ETH_NET_OFFLOADS: bool = (0x21c, 1),
        ROCE: bool = (0x21d, 1),
        ATOMIC: bool = (0x21e, 1),
        CQ_OI: bool = (0x220, 1),
        CQ_RESIZE: bool = (0x221, 1),
        CQ_MODERATION: bool = (0x222, 1),
        PG: bool = (0x227, 1),
        BLOCK_LB_MC: bool = (0x228, 1),
        IMAICL: bool = (0x231, 1),
        QKV: bool = (0x236, 1),
        XRC: bool = (0x23c, 1),
        UD: bool = (0x23d, 1),
        UC: bool = (0x23e, 1),
        RC: bool = (0x23f, 1),
        LOG_PG_SZ: u8 = (0x258, 8),
        BF: bool = (0x260, 1),
        LOG_BF_REG_SIZE: u8 = (0x26b, 5),
        MAX_WQE_SZ_SQ: u16 = (0x290, 16),
        MAX_WQE_SZ_RQ: u16 = (0x2b0, 16),
        MAX_WQE_SZ_SQ_DC: u16 = (0x2d0, 16),
        MAX_QP_MCG: u32 = (0x2e7, 25),
        LOG_MAX_MCG: u8 = (0x318, 8),
        LOG_MAX_TRANSPORT_DOMAIN: u8 = (0x323, 5),
        LOG_MAX_PD: u8 = (0x32b, 5),
        VPORT_COUNTER_LOCAL_LOOPBACK: bool = (0x338, 1),
        LOG_MAX_XRCD: u8 = (0x33b, 5),
        NIC_RECEIVE_STEERING_DISCARD: bool = (0x340, 1),
        LOG_MAX_FLOW_COUNTER_BULK: u8 = (0x348, 8),
        MAX_FLOW_COUNTER_15_0: u16 = (0x350, 16),
        LOG_MAX_RQ: u8 = (0x363, 5),
        LOG_MAX_SQ: u8 = (0x36b, 5),
        LOG_MAX_TIR: u8 = (0x373, 5),
        LOG_MAX_TIS: u8 = (0x37b, 5),
        LOG_MAX_RMP: u8 = (0x383, 5),
        LOG_MAX_RQT: u8 = (0x38b, 5),
        LOG_MAX_RQT_SIZE: u8 = (0x393, 5),
        LOG_MAX_WQ_SZ: u8 = (0x3db, 5),
        DISABLE_LOCAL_LB_UC: bool = (0x3e1, 1),
        DISABLE_LOCAL_LB_MC: bool = (0x3e2, 1),
        LOG_MAX_VLAN_LIST: u8 = (0x3eb, 5),
        LOG_MAX_CURRENT_MC_LIST: u8 = (0x3f3, 5),
        LOG_MAX_CURRENT_UC_LIST: u8 = (0x3fb, 5),
        LOG_MAX_UCTX: u8 = (0x463, 5),
        LOG_MAX_UMEM: u8 = (0x46b, 5),
        LOG_UAR_PAGE_SZ: u16 = (0x490, 16),
        DEVICE_FREQUENCY_MHZ: u32 = (0x4c0, 32),
        DEVICE_FREQUENCY_KHZ: u32 = (0x4e0, 32),
    }

    mod cmd_hca_cap_2[0x100] {
        UMR_LOG_ENTITY_SIZE_5: bool = (0x98, 1),
        MAX_MKEY_LOG_ENTITY_SIZE_FIXED_BUFFER: u8 = (0x3a2, 6),
        MAX_MKEY_LOG_ENTITY_SIZE_MTT: u8 = (0x3aa, 6),
    }

    mod odp_cap[0x100] {
        MEMORY_PAGE_FAULT_SCHEME_CAP: bytes = (0x200, 512),
        MEM_PAGE_FAULT: bool = (0x600, 1),
    }

    mod odp_scheme_cap[0x40] {
        PAGE_PREFETCH: bool = (0x45, 1),
        RC_ODP_CAPS: bytes = (0x80, 32),
        UD_ODP_CAPS: bytes = (0xc0, 32),
        XRC_ODP_CAPS: bytes = (0xe0, 32),
        DC_ODP_CAPS: bytes = (0x100, 32),
    }

    mod odp_per_transport_service_cap[0x4] {
        SEND: bool = (0x0, 1),
        RECEIVE: bool = (0x1, 1),
        WRITE: bool = (0x2, 1),
        READ: bool = (0x3, 1),
        ATOMIC: bool = (0x4, 1),
        SRQ_RECEIVE: bool = (0x5, 1),
    }

    mod device_mem_cap[0x100] {
        MEMIC: bool = (0x0, 1),
        LOG_MIN_MEMIC_ALLOC_SIZE: u8 = (0x2b, 5),
        LOG_MAX_MEMIC_ADDR_ALIGNMENT: u8 = (0x38, 8),
        MEMIC_BAR_START_ADDR: u64 = (0x40, 64),
        MEMIC_BAR_SIZE: u32 = (0x80, 32),
        MAX_MEMIC_SIZE: u32 = (0xa0, 32),
    }

    mod per_protocol_networking_offload_caps[0x100] {
        CSUM_CAP: bool = (0x0, 1),
        VLAN_CAP: bool = (0x1, 1),
        SELF_LB_EN_MODIFIABLE: bool = (0x8, 1),
        MAX_LSO_CAP: u8 = (0xb, 5),
        WQE_INLINE_MODE: u8 = (0x12, 2),
        RSS_IND_TBL_CAP: u8 = (0x14, 4),
        CQE_CHECKSUM_FULL: bool = (0x23, 1),
    }

    mod atomic_caps[0x100] {
        ATOMIC_REQ_8B_ENDIANNESS_MODE: u8 = (0x40, 2),
        SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1: bool = (0x46, 1),
        ATOMIC_OPERATIONS: u16 = (0x90, 16),
        ATOMIC_SIZE_QP: u16 = (0xb0, 16),
        ATOMIC_SIZE_DC: u16 = (0xd0, 16),
    }

    mod roce_cap[0x100] {
        SW_R_ROCE_SRC_UDP_PORT: bool = (0x4, 1),
        L3_TYPE: u8 = (0x8c, 4),
        ROCE_VERSION: u8 = (0x98, 8),
        R_ROCE_DEST_UDP_PORT: u16 = (0xb0, 16),
        R_ROCE_MAX_SRC_UDP_PORT: u16 = (0xc0, 16),
        R_ROCE_MIN_SRC_UDP_PORT: u16 = (0xd0, 16),
        ROCE_ADDRESS_TABLE_SIZE: u16 = (0xf0, 16),
    }

    mod flow_table_nic_cap[0x1000] {
        NIC_RX_MULTI_PATH_TIRS: bool = (0x0, 1),
        NIC_RX_MULTI_PATH_TIRS_FTS: bool = (0x1, 1),
        FLOW_TABLE_PROPERTIES_NIC_RECEIVE: bytes = (0x200, 512),
        FLOW_TABLE_PROPERTIES_NIC_RECEIVE_RDMA: bytes = (0x400, 512),
        FLOW_TABLE_PROPERTIES_NIC_TRANSMIT_RDMA: bytes = (0xa00, 512),
        FT_FIELD_SUPPORT_2_NIC_RECEIVE_RDMA: bytes = (0x1500, 128),
        FT_FIELD_SUPPORT_2_NIC_TRANSMIT_RDMA: bytes = (0x1800, 128),
    }

    mod flow_table_prop_layout[0x40] {
        FT_SUPPORT: bool = (0x0, 1),
        FLOW_COUNTER: bool = (0x2, 1),
        FLOW_MODIFY_EN: bool = (0x3, 1),
        MODIFY_ROOT: bool = (0x4, 1),
        IDENTIFIED_MISS_TABLE_MODE: bool = (0x5, 1),
        FLOW_TABLE_MODIFY: bool = (0x6, 1),
        TABLE_MISS_ACTION_DOMAIN: bool = (0x17, 1),
        LOG_MAX_FT_SIZE: u8 = (0x22, 6),
        MAX_FT_LEVEL: u8 = (0x38, 8),
        LOG_MAX_FT_NUM: u8 = (0x78, 8),
        LOG_MAX_DESTINATION: u8 = (0x98, 8),
        LOG_MAX_FLOW: u8 = (0xb8, 8),
        FT_FIELD_SUPPORT: bytes = (0x100, 128),
    }

    mod flow_table_fields_supported_2[0x10] { BTH_OPCODE: bool = (0xe, 1) }

    /// Those that the driver asks about. It takes the ordinary header fields for granted.
    mod flow_table_fields_supported[0x10] {
        OUTER_IP_VERSION: bool = (0x3, 1),
        OUTER_IPV4_TTL: bool = (0x7, 1),
        BTH_DST_QP: bool = (0x5a, 1),
    }
}
