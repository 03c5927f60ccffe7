//! Event queues, completion queues, keys, queue pairs and shared receive queues.

wasmnic_spec::layouts! {
    BigEndian:

    /// An entry of a page list: an address whose low bits are flags.
    mod mtt[0x8] {
        WR_EN: bool = (0x3e, 1),
        RD_EN: bool = (0x3f, 1),
    }

    mod eqc[0x40] {
        ST: u8 = (0x14, 4),
        PAGE_OFFSET: u8 = (0x54, 6),
        LOG_EQ_SIZE: u8 = (0x63, 5),
        UAR_PAGE: u32 = (0x68, 24),
        INTR: u16 = (0xb4, 12),
        LOG_PAGE_SIZE: u8 = (0xc3, 5),
        CONSUMER_COUNTER: u32 = (0x148, 24),
        PRODUCER_COUNTER: u32 = (0x168, 24),
    }

    mod create_eq_in[0x110] {
        EQ_CONTEXT_ENTRY: [eqc] = (0x80, 512),
        /// The first of four words: bit `n` subscribes to event type `n`.
        EVENT_BITMASK: u64 = (0x2c0, 64),
        PAS: bytes = (0x880, 0),
    }

    mod query_eq_out[0x110] {
        EQ_CONTEXT_ENTRY: [eqc] = (0x80, 512),
        EVENT_BITMASK: u64 = (0x2c0, 64),
    }

    mod cqc[0x40] {
        STATUS: u8 = (0x0, 4),
        DBR_UMEM_VALID: bool = (0x6, 1),
        APU_CQ: bool = (0x7, 1),
        CQE_SZ: u8 = (0x8, 3),
        /// Collapsed: every CQE goes to the first entry.
        CC: bool = (0xb, 1),
        SCQE_BREAK_MODERATION_EN: bool = (0xd, 1),
        CQ_PERIOD_MODE: u8 = (0xf, 2),
        CQE_COMPRESSION_LAYOUT: u8 = (0x1e, 2),
        MINI_CQE_RES_FORMAT: u8 = (0x12, 2),
        DBR_UMEM_ID: u32 = (0x20, 32),
        OI: bool = (0xe, 1),
        CQE_COMP_EN: bool = (0x11, 1),
        ST: u8 = (0x14, 4),
        PAGE_OFFSET: u8 = (0x54, 6),
        MINI_CQE_RES_FORMAT_EXT: u8 = (0x5c, 2),
        LOG_CQ_SIZE: u8 = (0x63, 5),
        UAR_PAGE: u32 = (0x68, 24),
        CQ_PERIOD: u16 = (0x84, 12),
        CQ_MAX_COUNT: u16 = (0x90, 16),
        C_EQN_OR_APU_ELEMENT: u32 = (0xa0, 32),
        LOG_PAGE_SIZE: u8 = (0xc3, 5),
        CONSUMER_COUNTER: u32 = (0x148, 24),
        PRODUCER_COUNTER: u32 = (0x168, 24),
        DBR_ADDR: u64 = (0x1c0, 64),
    }

    mod create_cq_in[0x110] {
        CQ_CONTEXT: [cqc] = (0x80, 512),
        CQ_UMEM_OFFSET: u64 = (0x280, 64),
        CQ_UMEM_ID: u32 = (0x2c0, 32),
        CQ_UMEM_VALID: bool = (0x2e0, 1),
        PAS: bytes = (0x880, 0),
    }

    mod modify_cq_in[0x110] {
        MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT: [cq_modify] = (0x60, 32),
        CQ_CONTEXT: [cqc] = (0x80, 512),
        CQ_UMEM_VALID: bool = (0x2e0, 1),
        PAS: bytes = (0x880, 0),
    }

    /// The fields that MODIFY_CQ changes.
    mod cq_modify[0x4] {
        PERIOD_MODE: bool = (27, 1),
        OVERRUN: bool = (29, 1),
        COUNT: bool = (30, 1),
        PERIOD: bool = (31, 1),
    }

    mod query_cq_out[0x110] { CQ_CONTEXT: [cqc] = (0x80, 512) }

    mod mkc[0x40] {
        FREE: bool = (0x1, 1),
        ACCESS_MODE_4_2: u8 = (0x3, 3),
        RELAXED_ORDERING_WRITE: ignored = (0xd, 1),
        UMR_EN: bool = (0x10, 1),
        A: bool = (0x11, 1),
        RW: bool = (0x12, 1),
        RR: bool = (0x13, 1),
        LW: bool = (0x14, 1),
        LR: bool = (0x15, 1),
        ACCESS_MODE_1_0: u8 = (0x16, 2),
        QPN: u32 = (0x20, 24),
        MKEY_7_0: u8 = (0x38, 8),
        LENGTH64: bool = (0x60, 1),
        BSF_EN: bool = (0x61, 1),
        EN_RINVAL: bool = (0x67, 1),
        PD: u32 = (0x68, 24),
        START_ADDR: u64 = (0x80, 64),
        LEN: u64 = (0xc0, 64),
        TRANSLATIONS_OCTWORD_SIZE: u32 = (0x1a0, 32),
        RELAXED_ORDERING_READ: ignored = (0x1d9, 1),
        /// Six bits, and unlike a queue's it is not relative to 4 KiB.
        LOG_PAGE_SIZE: u8 = (0x1da, 6),
        /// While it differs from the device's own count of errors, the next one is reported.
        EXPECTED_SIGERR_COUNT: bool = (0x65, 1),
        BSF_OCTWORD_SIZE: u32 = (0x100, 32),
        CRYPTO_EN: u8 = (0x1e3, 2),
    }

    mod create_mkey_in[0x110] {
        PG_ACCESS: ignored = (0x60, 1),
        MKEY_UMEM_VALID: bool = (0x61, 1),
        MEMORY_KEY_MKEY_ENTRY: [mkc] = (0x80, 512),
        TRANSLATIONS_OCTWORD_ACTUAL_SIZE: u32 = (0x300, 32),
        MKEY_UMEM_ID: u32 = (0x320, 32),
        MKEY_UMEM_OFFSET: u64 = (0x340, 64),
        KLM_PAS_MTT: bytes = (0x880, 0),
    }

    mod query_special_contexts_out[0x20] {
        DUMP_FILL_MKEY: u32 = (0x40, 32),
        NULL_MKEY: u32 = (0x80, 32),
    }

    mod page_fault_resume_in[0x10] { PAGE_FAULT_INFO: [mem_page_fault_info] = (0x40, 64) }

    mod mem_page_fault_info[0x8] {
        ERROR: bool = (0x0, 1),
        FAULT_TOKEN: u64 = (0x10, 48),
    }

    mod query_mkey_out[0x130] { MEMORY_KEY_MKEY_ENTRY: [mkc] = (0x80, 512) }

    /// A queue pair's path.
    mod ads[0x2c] {
        PKEY_INDEX: u16 = (0x10, 16),
        GRH: bool = (0x28, 1),
        MLID: u8 = (0x29, 7),
        RLID: u16 = (0x30, 16),
        ACK_TIMEOUT: u8 = (0x40, 5),
        SRC_ADDR_INDEX: u8 = (0x48, 8),
        STAT_RATE: u8 = (0x54, 4),
        HOP_LIMIT: u8 = (0x58, 8),
        TCLASS: u8 = (0x64, 8),
        FLOW_LABEL: u32 = (0x6c, 20),
        RGID_RIP: bytes = (0x80, 128),
        DSCP: u8 = (0x10a, 6),
        UDP_SPORT: u16 = (0x110, 16),
        ETH_PRIO: u8 = (0x121, 3),
        SL: u8 = (0x124, 4),
        VHCA_PORT_NUM: u8 = (0x128, 8),
        RMAC: u64 = (0x130, 48),
    }

    mod qpc[0xe8] {
        STATE: u8 = (0x0, 4),
        ST: u8 = (0x8, 8),
        PM_STATE: ignored = (0x13, 2),
        END_PADDING_MODE: ignored = (0x1c, 2),
        WQ_SIGNATURE: bool = (0x20, 1),
        BLOCK_LB_MC: bool = (0x21, 1),
        LATENCY_SENSITIVE: ignored = (0x23, 1),
        PD: u32 = (0x28, 24),
        MTU: u8 = (0x40, 3),
        LOG_MSG_MAX: u8 = (0x43, 5),
        LOG_RQ_SIZE: u8 = (0x49, 4),
        LOG_RQ_STRIDE: u8 = (0x4d, 3),
        NO_SQ: bool = (0x50, 1),
        LOG_SQ_SIZE: u8 = (0x51, 4),
        TS_FORMAT_DEFAULT: ignored = (0x59, 1),
        /// Set on the kernel's own queue pairs alone.
        RLKY: bool = (0x5b, 1),
        COUNTER_SET_ID: u8 = (0x60, 8),
        UAR_PAGE: ignored = (0x68, 24),
        FULL_HANDSHAKE: ignored = (0x83, 1),
        USER_INDEX: u32 = (0x88, 24),
        LOG_PAGE_SIZE: u8 = (0xa3, 5),
        REMOTE_QPN: u32 = (0xa8, 24),
        PRIMARY_ADDRESS_PATH: [ads] = (0xc0, 352),
        LOG_ACK_REQ_FREQ: ignored = (0x380, 4),
        LOG_SRA_MAX: u8 = (0x388, 3),
        RETRY_COUNT: u8 = (0x38d, 3),
        RNR_RETRY: u8 = (0x390, 3),
        FRE: ignored = (0x394, 1),
        NEXT_SEND_PSN: u32 = (0x3c8, 24),
        CQN_SND: u32 = (0x3e8, 24),
        DETH_SQPN: u32 = (0x408, 24),
        LOG_RRA_MAX: u8 = (0x488, 3),
        ATOMIC_MODE: ignored = (0x48c, 4),
        RRE: bool = (0x490, 1),
        RWE: bool = (0x491, 1),
        RAE: bool = (0x492, 1),
        PAGE_OFFSET: u8 = (0x494, 6),
        MIN_RNR_NAK: u8 = (0x4a3, 5),
        NEXT_RCV_PSN: u32 = (0x4a8, 24),
        XRCD: u32 = (0x4c8, 24),
        CQN_RCV: u32 = (0x4e8, 24),
        DBR_ADDR: u64 = (0x500, 64),
        Q_KEY: u32 = (0x540, 32),
        RQ_TYPE: u8 = (0x565, 3),
        SRQN_RMPN_XRQN: u32 = (0x568, 24),
        HW_SQ_WQEBB_COUNTER: u16 = (0x5a0, 16),
        SW_SQ_WQEBB_COUNTER: u16 = (0x5b0, 16),
        HW_RQ_COUNTER: u32 = (0x5c0, 32),
        SW_RQ_COUNTER: u32 = (0x5e0, 32),
        CS_REQ: ignored = (0x630, 8),
        CS_RES: ignored = (0x638, 8),
        DC_ACCESS_KEY: u64 = (0x640, 64),
        DBR_UMEM_VALID: bool = (0x683, 1),
        DBR_UMEM_ID: u32 = (0x720, 32),
        OFFLOAD_TYPE: u8 = (0x18, 4),
        DRAIN_SIGERR: bool = (0x25, 1),
        DP_ORDERING_FORCE: ignored = (0x27, 1),
        SEND_DBR_MODE: u8 = (0x80, 2),
        PACKET_PACING_RATE_LIMIT_INDEX: u16 = (0x3b0, 16),
        LOG_NUM_DCI_STREAM_CHANNELS: u8 = (0x3e3, 5),
        LOG_NUM_DCI_ERRORED_STREAMS: u8 = (0x403, 5),
        DP_ORDERING_1: bool = (0x49c, 1),
    }

    mod create_qp_in[0x110] {
        QPC: [qpc] = (0xc0, 1856),
        WQ_UMEM_OFFSET: u64 = (0x800, 64),
        WQ_UMEM_ID: u32 = (0x840, 32),
        WQ_UMEM_VALID: bool = (0x860, 1),
        PAS: bytes = (0x880, 0),
    }

    /// The target of dynamically connected initiators.
    mod dctc[0x40] {
        STATE: u8 = (0x4, 4),
        DP_ORDERING_FORCE: ignored = (0x27, 1),
        USER_INDEX: u32 = (0x28, 24),
        CQN: u32 = (0x48, 24),
        COUNTER_SET_ID: u8 = (0x60, 8),
        ATOMIC_MODE: ignored = (0x68, 4),
        RRE: bool = (0x6c, 1),
        RWE: bool = (0x6d, 1),
        RAE: bool = (0x6e, 1),
        FORCE_FULL_HANDSHAKE: ignored = (0x72, 1),
        DP_ORDERING_1: bool = (0x74, 1),
        CS_RES: ignored = (0x88, 8),
        MIN_RNR_NAK: u8 = (0x93, 5),
        SRQN_XRQN: u32 = (0xa8, 24),
        PD: u32 = (0xc8, 24),
        TCLASS: ignored = (0xe0, 8),
        FLOW_LABEL: ignored = (0xec, 20),
        DC_ACCESS_KEY: u64 = (0x100, 64),
        MTU: u8 = (0x145, 3),
        PORT: u8 = (0x148, 8),
        PKEY_INDEX: u16 = (0x150, 16),
        MY_ADDR_INDEX: ignored = (0x168, 8),
        HOP_LIMIT: ignored = (0x178, 8),
        ETH_PRIO: ignored = (0x1b5, 3),
        DSCP: ignored = (0x1ba, 6),
    }

    mod create_dct_in[0x80] { DCT_CONTEXT_ENTRY: [dctc] = (0x80, 512) }
    mod query_dct_out[0x80] { DCT_CONTEXT_ENTRY: [dctc] = (0x80, 512) }

    /// Each transition but those to reset and error.
    mod modify_qp_in[0x110] {
        OPT_PARAM_MASK: [qp_optpar] = (0x80, 32),
        QPC: [qpc] = (0xc0, 1856),
        OPT_PARAM_MASK_95_32: [qp_optpar_95_32] = (0x840, 64),
        QPC_EXT: bool = (0x40, 1),
        QPC_DATA_EXT: bytes = (0x880, 0),
    }

    /// The optional fields that a transition changes.
    mod qp_optpar[0x4] {
        COUNTER_SET_ID: bool = (6, 1),
        PRI_PORT: bool = (15, 1),
        PM_STATE: ignored = (21, 1),
        RNR_TIMEOUT: bool = (25, 1),
        Q_KEY: bool = (26, 1),
        PKEY_INDEX: bool = (27, 1),
        RWE: bool = (28, 1),
        RAE: bool = (29, 1),
        RRE: bool = (30, 1),
        ALT_ADDR_PATH: bool = (31, 1),
        PP_INDEX: bool = (9, 1),
        DRAIN_SIGERR: bool = (20, 1),
    }

    mod qp_optpar_95_32[0x8] {
        MMO: bool = (60, 1),
        UDP_SPORT: bool = (61, 1),
        QOS_QUEUE_GROUP_ID: bool = (62, 1),
        DCI_STREAM_CHANNEL_ID: bool = (63, 1),
    }

    mod qpc_ext[0xc0] {
        MMO: bool = (0x2, 1),
        DCI_STREAM_CHANNEL_ID: u16 = (0x10, 16),
        QOS_QUEUE_GROUP_ID_REQUESTER: u32 = (0x20, 32),
        QOS_QUEUE_GROUP_ID_RESPONDER: u32 = (0x40, 32),
    }

    mod query_qp_out[0x110] { QPC: [qpc] = (0xc0, 1856) }

    mod attach_to_mcg_in[0x20] { MULTICAST_GID: bytes = (0x80, 128) }

    /// The ring of an RMP, or of an Ethernet queue.
    mod wq[0xc0] {
        WQ_TYPE: u8 = (0x0, 4),
        WQ_SIGNATURE: bool = (0x4, 1),
        END_PADDING_MODE: ignored = (0x5, 2),
        PAGE_OFFSET: u8 = (0x2b, 5),
        LWM: u16 = (0x30, 16),
        PD: u32 = (0x48, 24),
        UAR_PAGE: ignored = (0x68, 24),
        DBR_ADDR: u64 = (0x80, 64),
        HW_COUNTER: u32 = (0xc0, 32),
        SW_COUNTER: u32 = (0xe0, 32),
        LOG_WQ_STRIDE: u8 = (0x10c, 4),
        LOG_WQ_PG_SZ: u8 = (0x113, 5),
        LOG_WQ_SZ: u8 = (0x11b, 5),
        DBR_UMEM_VALID: bool = (0x120, 1),
        WQ_UMEM_VALID: bool = (0x121, 1),
        LOG_WQE_NUM_OF_STRIDES: u8 = (0x134, 4),
        TWO_BYTE_SHIFT_EN: bool = (0x138, 1),
        LOG_WQE_STRIDE_SIZE: u8 = (0x13d, 3),
        DBR_UMEM_ID: u32 = (0x140, 32),
        WQ_UMEM_ID: u32 = (0x160, 32),
        WQ_UMEM_OFFSET: u64 = (0x180, 64),
        HEADERS_MKEY: u32 = (0x1c0, 32),
        SHAMPO_ENABLE: bool = (0x1e0, 1),
        LOG_RESERVATION_SIZE: u8 = (0x1e5, 3),
        LOG_MAX_NUM_OF_PACKETS_PER_RESERVATION: u8 = (0x1ed, 3),
        LOG_HEADERS_ENTRY_SIZE: u8 = (0x1f6, 2),
        LOG_HEADERS_BUFFER_ENTRY_NUM: u8 = (0x1fc, 4),
        PAS: bytes = (0x600, 0),
    }

    /// An ordinary shared receive queue.
    mod rmpc[0xf0] {
        STATE: u8 = (0x8, 4),
        BASIC_CYCLIC_RCV_WQE: bool = (0x20, 1),
        WQ: [wq] = (0x180, 1536),
    }

    mod create_rmp_in[0x110] { CTX: [rmpc] = (0x100, 1920) }

    mod modify_rmp_in[0x110] {
        RMP_STATE: ignored = (0x40, 4),
        BITMASK: [rmp_bitmask] = (0x80, 64),
        CTX: [rmpc] = (0x100, 1920),
    }

    mod rmp_bitmask[0x8] { LWM: bool = (0x3f, 1) }

    mod query_rmp_out[0x110] { RMP_CONTEXT: [rmpc] = (0x100, 1920) }

    mod xrc_srqc[0x40] {
        LOG_XRC_SRQ_SIZE: u8 = (0x4, 4),
        WQ_SIGNATURE: ignored = (0x20, 1),
        LOG_RQ_STRIDE: u8 = (0x25, 3),
        XRCD: u32 = (0x28, 24),
        PAGE_OFFSET: u8 = (0x40, 6),
        CQN: u32 = (0x48, 24),
        LOG_PAGE_SIZE: u8 = (0x82, 6),
        USER_INDEX: u32 = (0x88, 24),
        PD: u32 = (0xc8, 24),
        LWM: u16 = (0xe0, 16),
        DBR_ADDR: u64 = (0x140, 64),
    }

    mod create_xrc_srq_in[0x110] {
        XRC_SRQ_CONTEXT_ENTRY: [xrc_srqc] = (0x80, 512),
        XRC_SRQ_UMEM_VALID: bool = (0x2e0, 1),
        PAS: bytes = (0x880, 0),
    }

    mod arm_xrc_srq_in[0x10] { LWM: u16 = (0x70, 16) }

    mod query_xrc_srq_out[0x110] { XRC_SRQ_CONTEXT_ENTRY: [xrc_srqc] = (0x80, 512) }
}
