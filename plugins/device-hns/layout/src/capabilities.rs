//! What RoCE's firmware says about itself. The `NUM_*` and `*_DEPTH` of `pf_caps_c` and
//! `pf_caps_d` are logarithms, but for `NUM_CEQS`.

wasmnic_spec::layouts! {
    LittleEndian:

    mod query_version[24] {
        ROCEE_VENDOR_ID: u16 = (0, 0, 16),
        ROCEE_HW_VERSION: u16 = (2, 0, 16),
    }

    mod func_info[24] { OWN_FUNC_NUM: u32 = (0, 32) }

    mod pf_caps_a[24] {
        NUMBER_PORTS: u8 = (0, 0, 8),
        LOCAL_CA_ACK_DELAY: u8 = (1, 0, 8),
        MAX_SQ_SG: u16 = (2, 0, 16),
        MAX_SQ_INLINE: u16 = (4, 0, 16),
        MAX_RQ_SG: u16 = (6, 0, 16),
        MAX_SRQ_SGES: u16 = (16, 0, 16),
        NUM_AEQ_VECTORS: u8 = (18, 0, 8),
        NUM_OTHER_VECTORS: u8 = (19, 0, 8),
        MAX_SQ_DESC_SZ: u8 = (20, 0, 8),
        MAX_RQ_DESC_SZ: u8 = (21, 0, 8),
        CQE_SZ: u8 = (23, 0, 8),
    }

    mod pf_caps_b[24] {
        MTPT_ENTRY_SZ: u8 = (0, 0, 8),
        IRRL_ENTRY_SZ: u8 = (1, 0, 8),
        TRRL_ENTRY_SZ: u8 = (2, 0, 8),
        CQC_ENTRY_SZ: u8 = (3, 0, 8),
        SRQC_ENTRY_SZ: u8 = (4, 0, 8),
        IDX_ENTRY_SZ: u8 = (5, 0, 8),
        SCCC_SZ: u8 = (6, 0, 8),
        MAX_MTU: u8 = (7, 0, 8),
        QPC_SZ: u16 = (8, 0, 16),
        MIN_CQES: u8 = (14, 0, 8),
        MIN_WQES: u8 = (15, 0, 8),
        PAGE_SIZE_CAP: u32 = (16, 0, 32),
        PKEY_TABLE_LEN: u8 = (20, 0, 8),
        PHY_NUM_UARS: u8 = (21, 0, 8),
        CTX_HOP_NUM: u8 = (22, 0, 8),
        PBL_HOP_NUM: u8 = (23, 0, 8),
    }

    mod pf_caps_c[24] {
        NUM_PDS: u32 = (0, 20),
        CAP_FLAGS: u32 = (20, 12),
        NUM_CQS: u32 = (32, 20),
        MAX_GID: u16 = (52, 9),
        CQ_DEPTH: u32 = (64, 23),
        NUM_XRCDS: u32 = (87, 5),
        NUM_MRWS: u32 = (96, 20),
        NUM_QPS: u32 = (128, 20),
        MAX_ORD: u8 = (148, 8),
        SQ_DEPTH: u16 = (20, 0, 16),
        RQ_DEPTH: u16 = (22, 0, 16),
    }

    mod pf_caps_d[24] {
        NUM_SRQS: u32 = (0, 20),
        RQWQE_HOP_NUM: u8 = (20, 2),
        EX_SGE_HOP_NUM: u8 = (22, 2),
        SQWQE_HOP_NUM: u8 = (24, 2),
        /// A bit for each congestion algorithm.
        CONG_CAP: u8 = (26, 4),
        SRQ_DEPTH: u16 = (4, 0, 16),
        /// The flags that `CAP_FLAGS` has no room for.
        CAP_FLAGS_EX: u16 = (6, 0, 16),
        CEQ_DEPTH: u32 = (64, 22),
        NUM_CEQS: u16 = (86, 10),
        AEQ_DEPTH: u32 = (96, 22),
        DEFAULT_ALG: u8 = (122, 6),
        NUM_UARS: u8 = (148, 8),
        RSV_QPS: u32 = (160, 20),
    }

    mod pf_caps_e[24] {
        RSV_MRWS: u32 = (0, 20),
        CHUNK_SIZE_SHIFT: u16 = (20, 12),
        RSV_CQS: u32 = (32, 20),
        RSV_SRQS: u32 = (64, 20),
    }

    mod pf_caps_f[24] { MAX_ACK_REQ_MSG_LEN: u32 = (0, 32) }

    /// How many tables of contexts the driver may hand over.
    mod func_res_a[24] {
        QPC_BT_NUM: u16 = (48, 12),
        SRQC_BT_NUM: u16 = (80, 10),
        CQC_BT_NUM: u16 = (112, 10),
        MPT_BT_NUM: u16 = (144, 10),
        EQC_BT_NUM: u16 = (176, 10),
    }

    mod func_res_b[24] {
        /// The number of service levels.
        QID_NUM: u16 = (112, 11),
        SCCC_BT_NUM: u16 = (137, 9),
        GMV_BT_NUM: u16 = (168, 9),
    }

    mod pf_timer_res[24] {
        QPC_ITEM_NUM: u16 = (48, 13),
        CQC_ITEM_NUM: u16 = (80, 12),
    }
}
