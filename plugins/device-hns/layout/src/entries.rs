//! What passes through RoCE's rings and doorbells: work entries, completions and events.

wasmnic_spec::layouts! {
    LittleEndian:

    /// The doorbell of a send, receive or shared receive queue.
    mod db[8] {
        TAG: u32 = (0, 24),
        CMD: u8 = (24, 4),
        PI: u16 = (32, 16),
    }

    /// The same register, when it is about a CQ.
    mod db_cq[8] {
        CI: u32 = (32, 24),
        /// Only a solicited completion ends the arm.
        NOTIFY: bool = (56, 1),
    }

    mod eq_db[8] {
        TAG: u32 = (0, 8),
        CMD: u8 = (16, 2),
        CI: u32 = (32, 24),
    }

    /// A datagram's entry has the same first 20 bytes.
    mod rc_send_wqe[64] {
        OPCODE: u8 = (0, 5),
        CQE: bool = (8, 1),
        FENCE: bool = (9, 1),
        /// Strong ordering, which is how newer drivers ask for a fence.
        SO: bool = (10, 1),
        SE: bool = (11, 1),
        INLINE: bool = (12, 1),
        /// Read only of inline data. A datagram keeps two bytes of that in the upper half.
        MSG_LEN: u16 = (4, 0, 16),
        /// The immediate, or the key to invalidate.
        IMMTDATA: u32 = (8, 0, 32),
        XRC_SRQN: u32 = (96, 24),
        SGE_NUM: u8 = (120, 8),
        MSG_START_SGE_IDX: u32 = (128, 24),
        /// The inline data lies in the ring of further segments.
        INL_TYPE: bool = (159, 1),
        RKEY: u32 = (20, 0, 32),
        VA: u64 = (24, 0, 64),
        /// Two segments, one and an atomic's operands, or inline data.
        TAIL: bytes = (32, 0, 256),
    }

    mod ud_send_wqe[64] {
        INLINE_DATA_15_0: bytes = (6, 0, 16),
        INLINE_DATA_47_16: bytes = (15, 0, 32),
        INLINE_DATA_63_48: bytes = (20, 0, 16),
        UDPSPN: u16 = (176, 16),
        QKEY: u32 = (24, 0, 32),
        DQPN: u32 = (224, 24),
        HOPLIMIT: u8 = (272, 8),
        TCLASS: u8 = (280, 8),
        FLOW_LABEL: u32 = (288, 20),
        SL: u8 = (308, 4),
        DMAC: bytes = (40, 0, 48),
        SGID_INDEX: u8 = (46, 0, 8),
        DGID: bytes = (48, 0, 128),
    }

    /// A fast registration gives other meanings to these bytes of `rc_send_wqe`.
    mod frmr_wqe[64] {
        /// In bytes.
        PBL_BA: u64 = (4, 0, 64),
        LEN: u64 = (12, 0, 64),
    }

    /// The tail of a fast registration.
    mod frmr[8] {
        PBL_SIZE: u32 = (0, 32),
        PBL_BUF_PG_SZ: u8 = (36, 4),
        ATOMIC: bool = (43, 1),
        RR: bool = (44, 1),
        RW: bool = (45, 1),
        LW: bool = (46, 1),
    }

    mod wqe_data_seg[16] {
        LEN: u32 = (0, 0, 32),
        LKEY: u32 = (4, 0, 32),
        ADDR: u64 = (8, 0, 64),
    }

    mod wqe_atomic_seg[16] {
        FETCHADD_SWAP_DATA: u64 = (0, 0, 64),
        CMP_DATA: u64 = (8, 0, 64),
    }

    mod cqe[64] {
        OPCODE: u8 = (0, 5),
        /// It is about a receive entry.
        S_R: bool = (6, 1),
        OWNER: bool = (7, 1),
        STATUS: u8 = (8, 8),
        WQE_IDX: u16 = (16, 16),
        RKEY_IMMTDATA: u32 = (32, 32),
        XRC_SRQN: u32 = (64, 24),
        LCL_QPN: u32 = (96, 24),
        BYTE_CNT: u32 = (128, 32),
        PORT_TYPE: u8 = (208, 2),
        VID: u16 = (210, 12),
        VID_VLD: bool = (222, 1),
        RMT_QPN: u32 = (224, 24),
        SL: u8 = (248, 3),
        GRH: bool = (254, 1),
    }

    mod ceqe[64] {
        CQN: u32 = (0, 24),
        OWNER: bool = (31, 1),
    }

    mod aeqe[64] {
        EVENT_TYPE: u8 = (0, 8),
        OWNER: bool = (31, 1),
        EVENT_QUEUE_NUM: u32 = (32, 24),
        TOKEN: u16 = (12, 0, 16),
        STATUS: u8 = (14, 0, 8),
    }
}
