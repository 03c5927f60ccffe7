//! The entries of the admin queue and of its completion queue.

wasmnic_spec::layouts! {
    LittleEndian:

    mod aq_common_desc[64] {
        COMMAND_ID: u16 = (0, 0, 12),
        OPCODE: u8 = (2, 0, 8),
        PHASE: ignored = (3, 0, 1),
        CTRL_DATA: bool = (3, 1, 1),
        CTRL_DATA_INDIRECT: bool = (3, 2, 1),
    }

    mod acq_common_desc[64] {
        COMMAND: u16 = (0, 0, 12),
        STATUS: u8 = (2, 0, 8),
        PHASE: bool = (3, 0, 1),
        SQ_HEAD_INDX: u16 = (6, 0, 16),
    }

    mod ctrl_buff_info[12] {
        LENGTH: u32 = (0, 0, 32),
        ADDRESS: u64 = (4, 0, 64),
    }

    mod create_qp_cmd[64] {
        PD: u16 = (4, 0, 16),
        QP_TYPE: u8 = (6, 0, 8),
        RQ_BASE_ADDR: u64 = (16, 0, 64),
        SEND_CQ_IDX: u32 = (24, 0, 32),
        RECV_CQ_IDX: u32 = (28, 0, 32),
        SEND_QUEUE_RING_SIZE: u32 = (40, 0, 32),
        SEND_QUEUE_DEPTH: ignored = (44, 0, 32),
        RECV_QUEUE_RING_SIZE: u32 = (48, 0, 32),
        RECV_QUEUE_DEPTH: ignored = (52, 0, 32),
        UAR: u16 = (56, 0, 16),
        SL: ignored = (58, 0, 8),
    }

    mod create_qp_resp[32] {
        QP_HANDLE: u32 = (8, 0, 32),
        QP_NUM: u32 = (12, 0, 16),
        SQ_DB_OFFSET: u32 = (20, 0, 32),
        RQ_DB_OFFSET: u32 = (24, 0, 32),
        LLQ_DESCRIPTORS_OFFSET: u32 = (28, 0, 32),
    }

    mod modify_qp_cmd[32] {
        SETS_QP_STATE: bool = (4, 0, 1),
        SETS_CUR_QP_STATE: ignored = (4, 1, 1),
        SETS_QKEY: bool = (4, 2, 1),
        SETS_SQ_PSN: bool = (4, 3, 1),
        SETS_RNR_RETRY: bool = (4, 5, 1),
        QP_HANDLE: u32 = (8, 0, 32),
        QP_STATE: u32 = (12, 0, 32),
        CUR_QP_STATE: ignored = (16, 0, 32),
        QKEY: u32 = (20, 0, 32),
        SQ_PSN: u32 = (24, 0, 32),
        RNR_RETRY: u8 = (29, 0, 8),
    }

    mod query_qp_cmd[8] {
        QP_HANDLE: u32 = (4, 0, 32),
    }

    mod query_qp_resp[24] {
        QP_STATE: u32 = (8, 0, 32),
        QKEY: u32 = (12, 0, 32),
        SQ_PSN: u32 = (16, 0, 32),
        RNR_RETRY: u8 = (21, 0, 8),
    }

    mod destroy_qp_cmd[8] {
        QP_HANDLE: u32 = (4, 0, 32),
    }

    mod create_ah_cmd[24] {
        DEST_ADDR: bytes = (4, 0, 128),
        PD: u16 = (20, 0, 16),
    }

    mod create_ah_resp[12] {
        AH: u32 = (8, 0, 16),
    }

    mod destroy_ah_cmd[8] {
        AH: u16 = (4, 0, 16),
        PD: u16 = (6, 0, 16),
    }

    mod reg_mr_cmd[64] {
        PD: u16 = (4, 0, 16),
        /// Up to four pages, or a `ctrl_buff_info`.
        PBL: bytes = (8, 0, 256),
        MR_LENGTH: u64 = (40, 0, 64),
        PHYS_PAGE_SIZE_SHIFT: u8 = (48, 0, 5),
        LOCAL_WRITE_ENABLE: bool = (49, 0, 1),
        REMOTE_WRITE_ENABLE: bool = (49, 1, 1),
        REMOTE_READ_ENABLE: bool = (49, 2, 1),
        PAGE_NUM: ignored = (52, 0, 32),
        IOVA: u64 = (56, 0, 64),
    }

    mod reg_mr_resp[20] {
        L_KEY: u32 = (8, 0, 32),
        R_KEY: u32 = (12, 0, 32),
    }

    mod dereg_mr_cmd[8] {
        L_KEY: u32 = (4, 0, 32),
    }

    mod create_cq_cmd[28] {
        INTERRUPT_MODE_ENABLED: bool = (4, 5, 1),
        CQ_ENTRY_SIZE_WORDS: u32 = (5, 0, 5),
        SET_SRC_ADDR: bool = (5, 5, 1),
        SUB_CQ_DEPTH: u32 = (6, 0, 16),
        EQN: u16 = (8, 0, 16),
        CQ_BA: u64 = (12, 0, 64),
        NUM_SUB_CQS: u16 = (24, 0, 16),
        UAR: u16 = (26, 0, 16),
    }

    mod create_cq_resp[20] {
        CQ_IDX: u32 = (8, 0, 16),
        SUB_CQ_ACTUAL_DEPTH: u32 = (10, 0, 16),
        DB_OFFSET: u32 = (12, 0, 32),
        DB_VALID: bool = (16, 0, 1),
    }

    mod destroy_cq_cmd[8] {
        CQ_IDX: u16 = (4, 0, 16),
    }

    mod get_feature_cmd[64] {
        FEATURE_ID: u8 = (17, 0, 8),
    }

    mod get_feature_resp[64] {
        /// The structure of that feature.
        U: bytes = (8, 0, 448),
    }

    mod set_feature_cmd[64] {
        FEATURE_ID: u8 = (17, 0, 8),
        ENABLED_GROUPS: u32 = (24, 0, 32),
    }

    mod aq_get_stats_cmd[20] {
        TYPE: u8 = (16, 0, 8),
    }

    mod acq_get_stats_resp[64] {
        /// The structure of that type starts here.
        U: bytes = (8, 0, 0),
    }

    mod alloc_pd_resp[12] {
        PD: u32 = (8, 0, 16),
    }

    mod dealloc_pd_cmd[8] {
        PD: u32 = (4, 0, 16),
    }

    mod alloc_uar_resp[12] {
        UAR: u32 = (8, 0, 16),
    }

    mod dealloc_uar_cmd[8] {
        UAR: u32 = (4, 0, 16),
    }

    mod create_eq_cmd[24] {
        DEPTH: u32 = (4, 0, 16),
        MSIX_VEC: u16 = (6, 0, 8),
        ENTRY_SIZE_WORDS: u32 = (7, 0, 5),
        BA: u64 = (8, 0, 64),
        COMPLETION_EVENTS: bool = (16, 0, 1),
    }

    mod create_eq_resp[12] {
        EQN: u32 = (8, 0, 16),
    }

    mod destroy_eq_cmd[8] {
        EQN: u32 = (4, 0, 16),
    }
}
