//! The entries of work, completion and event queues.

wasmnic_spec::layouts! {
    LittleEndian:

    mod tx_wqe[64] {
        META: bytes = (0, 0, 256),
        /// Two `tx_buf_desc`, inline bytes, or a `remote_mem_addr` and one `tx_buf_desc`.
        DATA: bytes = (32, 0, 256),
    }

    mod tx_meta_desc[32] {
        REQ_ID: u16 = (0, 0, 16),
        OP_TYPE: u8 = (2, 0, 4),
        HAS_IMM: bool = (2, 4, 1),
        INLINE_MSG: bool = (2, 5, 1),
        META_EXTENSION: bool = (2, 6, 1),
        META_DESC: bool = (2, 7, 1),
        PHASE: ignored = (3, 0, 1),
        FIRST: bool = (3, 2, 1),
        LAST: bool = (3, 3, 1),
        COMP_REQ: bool = (3, 4, 1),
        DEST_QP_NUM: u32 = (4, 0, 16),
        /// Of inline bytes, or else of the list of buffers.
        LENGTH: u16 = (6, 0, 16),
        IMMEDIATE_DATA: u32 = (8, 0, 32),
        AH: u32 = (12, 0, 16),
        QKEY: u32 = (16, 0, 32),
    }

    mod tx_buf_desc[16] {
        LENGTH: u32 = (0, 0, 32),
        LKEY: u32 = (4, 0, 24),
        BUF_ADDR: u64 = (8, 0, 64),
    }

    mod remote_mem_addr[16] {
        LENGTH: ignored = (0, 0, 32),
        RKEY: u32 = (4, 0, 32),
        BUF_ADDR: u64 = (8, 0, 64),
    }

    mod rx_desc[16] {
        BUF_ADDR: u64 = (0, 0, 64),
        REQ_ID: u32 = (8, 0, 16),
        LENGTH: u32 = (10, 0, 16),
        LKEY: u32 = (12, 0, 24),
        FIRST: ignored = (15, 6, 1),
        LAST: bool = (15, 7, 1),
    }

    mod cdesc_common[6] {
        REQ_ID: u16 = (0, 0, 16),
        STATUS: u8 = (2, 0, 8),
        PHASE: bool = (3, 0, 1),
        Q_TYPE: u8 = (3, 1, 2),
        HAS_IMM: bool = (3, 3, 1),
        OP_TYPE: u8 = (3, 4, 3),
        QP_NUM: u32 = (4, 0, 16),
    }

    mod rx_cdesc[16] {
        LENGTH: u32 = (6, 0, 16),
        AH: u32 = (8, 0, 16),
        SRC_QP_NUM: u32 = (10, 0, 16),
        IMM: u32 = (12, 0, 32),
    }

    mod rx_cdesc_ex[32] {
        SRC_ADDR: bytes = (16, 0, 128),
    }

    /// In the place of `SRC_ADDR`.
    mod rx_cdesc_rdma_write[2] {
        LENGTH_HI: u32 = (0, 0, 16),
    }

    /// Its type is 0, which is a completion event.
    mod eqe[16] {
        PHASE: bool = (0, 0, 1),
        CQN: u32 = (8, 0, 16),
    }

    mod aenq_common_desc[64] {
        GROUP: u16 = (0, 0, 16),
        PHASE: bool = (4, 0, 1),
        TIMESTAMP: u64 = (8, 0, 64),
    }
}
