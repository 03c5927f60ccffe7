//! What passes through rings and doorbells: work entries, completions and events.

wasmnic_spec::layouts! {
    BigEndian:

    /// The start of a send WQE. Its first eight bytes are also the send doorbell.
    mod wqe_ctrl_seg[0x10] {
        OPMOD: u8 = (0x0, 8),
        INDEX: u16 = (0x8, 16),
        OPCODE: u8 = (0x18, 8),
        QPN: u32 = (0x20, 24),
        /// The WQE's size in units of 16 bytes.
        DS: u8 = (0x38, 8),
        SIGNATURE: ignored = (0x40, 8),
        FENCE: u8 = (0x58, 3),
        CQ_UPDATE: bool = (0x5c, 1),
        CQ_UPDATE_MODE: ignored = (0x5d, 1),
        SOLICITED: bool = (0x5e, 1),
        /// The immediate, the key to invalidate, or the key that a UMR edits.
        IMM: u32 = (0x60, 32),
        DCI_STREAM_CHANNEL_ID: u16 = (0x48, 16),
    }

    mod wqe_xrc_seg[0x10] { XRC_SRQN: u32 = (0x8, 24) }

    mod wqe_raddr_seg[0x10] {
        RADDR: u64 = (0x0, 64),
        RKEY: u32 = (0x40, 32),
    }

    mod wqe_atomic_seg[0x10] {
        SWAP_ADD: u64 = (0x0, 64),
        COMPARE: u64 = (0x40, 64),
    }

    /// A datagram's destination.
    mod av[0x30] {
        /// A dynamic target's access key, or in its first half a datagram's queue key.
        DC_KEY: u64 = (0x0, 64),
        EXTENDED: ignored = (0x40, 1),
        DQP: u32 = (0x48, 24),
        STAT_RATE: ignored = (0x60, 4),
        ETH_PRIO: u8 = (0x64, 3),
        FL_MLID: ignored = (0x68, 8),
        UDP_SPORT: u16 = (0x70, 16),
        RMAC: u64 = (0xa0, 48),
        TCLASS: u8 = (0xd0, 8),
        HOP_LIMIT: u8 = (0xd8, 8),
        SRC_ADDR_INDEX: u8 = (0xe4, 8),
        FLOW_LABEL: u32 = (0xec, 20),
        RGID: bytes = (0x100, 128),
    }

    mod wqe_eth_seg[0x10] {
        SWP_OTHER_OFFSETS: ignored = (0x0, 24),
        /// In units of two bytes.
        SWP_INNER_L3_OFFSET: u8 = (0x18, 8),
        L4_CSUM: bool = (0x20, 1),
        L3_CSUM: bool = (0x21, 1),
        L4_INNER_CSUM: bool = (0x22, 1),
        L3_INNER_CSUM: bool = (0x23, 1),
        SWP_FLAGS: ignored = (0x28, 8),
        MSS: u16 = (0x30, 16),
        FLOW_TABLE_METADATA: ignored = (0x40, 32),
        INLINE_HDR_SZ: u16 = (0x60, 16),
        INLINE_HDR_START: bytes = (0x70, 16),
    }

    mod wqe_data_seg[0x10] {
        /// In a send, the data follows the count. In a receive, it asks for padding.
        INLINE: bool = (0x0, 1),
        BYTE_COUNT: u32 = (0x1, 31),
        LKEY: u32 = (0x20, 32),
        ADDR: u64 = (0x40, 64),
    }

    mod wqe_inline_seg[0x4] {
        BYTE_COUNT: u32 = (0x1, 31),
        DATA: bytes = (0x20, 0),
    }

    mod wqe_srq_next_seg[0x10] {
        NEXT_WQE_INDEX: u16 = (0x10, 16),
        SIGNATURE: ignored = (0x20, 8),
    }

    mod wqe_umr_ctrl_seg[0x30] {
        INLINE: bool = (0x0, 1),
        FAIL_IF_FREE: bool = (0x1, 1),
        FAIL_UNLESS_FREE: bool = (0x2, 1),
        TRANSLATION_OFFSET_EN: bool = (0x3, 1),
        CHECK_QPN: bool = (0x4, 1),
        XLT_OCTOWORDS: u16 = (0x20, 16),
        /// Unless that is enabled, this is the size of the BSF that follows the list.
        XLT_OFFSET: u16 = (0x30, 16),
        MKEY_MASK: bytes = (0x40, 64),
        XLT_OFFSET_47_16: u32 = (0x80, 32),
    }

    /// The fields of a key that a UMR changes.
    mod mkey_mask[0x8] {
        RELAXED_ORDERING_READ: ignored = (16, 1),
        PAGE_SIZE_5: bool = (21, 1),
        FREE: bool = (34, 1),
        RELAXED_ORDERING_WRITE: ignored = (38, 1),
        SMALL_FENCE: ignored = (40, 1),
        A: bool = (42, 1),
        RW: bool = (43, 1),
        RR: bool = (44, 1),
        LW: bool = (45, 1),
        LR: bool = (46, 1),
        QPN: bool = (49, 1),
        KEY: bool = (50, 1),
        EN_RINVAL: bool = (55, 1),
        PD: bool = (56, 1),
        START_ADDR: bool = (57, 1),
        PAGE_SIZE: bool = (62, 1),
        LEN: bool = (63, 1),
        BSF_EN: bool = (51, 1),
        EN_SIGERR: bool = (54, 1),
    }

    /// An entry of an indirect key.
    mod klm[0x10] {
        BCOUNT: u32 = (0x0, 32),
        KEY: u32 = (0x20, 32),
        VA: u64 = (0x40, 64),
    }

    /// In place of a key's first entry, this makes the others repeat.
    mod wqe_umr_repeat_block_seg[0x10] {
        BYTE_COUNT: ignored = (0x0, 32),
        OP: u32 = (0x20, 32),
        REPEAT_COUNT: ignored = (0x40, 32),
        NUM_ENT: u16 = (0x70, 16),
    }

    mod wqe_umr_repeat_ent_seg[0x10] {
        STRIDE: u16 = (0x0, 16),
        BYTE_COUNT: u16 = (0x10, 16),
    }

    mod cqe64[0x40] {
        /// Of a tunnel, the other fields describe the inner packet.
        OUTER_IPV6: bool = (0x6, 1),
        TUNNELED: bool = (0x7, 1),
        WQE_ID: u16 = (0x10, 16),
        RSS_HASH_RESULT: u32 = (0x60, 32),
        RSS_HTYPE_L4: u8 = (0x80, 2),
        RSS_HTYPE_IP: u8 = (0x84, 2),
        CHECK_SUM: u16 = (0xa0, 16),
        GRH: u8 = (0xc2, 2),
        ROCE_L3_TYPE: u8 = (0xc6, 2),
        RQPN: u32 = (0xc8, 24),
        L4_OK: bool = (0xe5, 1),
        L3_OK: bool = (0xe6, 1),
        L2_OK: bool = (0xe7, 1),
        IP_FRAG: bool = (0xe8, 1),
        L4_HDR_TYPE: u8 = (0xe9, 3),
        L3_HDR_TYPE: u8 = (0xec, 2),
        HAS_VLAN: bool = (0xef, 1),
        VLAN_INFO: u16 = (0xf0, 16),
        LRO_NUM_SEG: u8 = (0x100, 8),
        /// The queue's user index, or without one the number of its shared receive queue.
        SRQN: u32 = (0x108, 24),
        /// The immediate, the invalidated key, or the partition key.
        IMMEDIATE: u32 = (0x120, 32),
        BYTE_CNT: u32 = (0x160, 32),
        TIMESTAMP: u64 = (0x180, 64),
        WQE_OPCODE: u8 = (0x1c0, 8),
        /// For an Ethernet frame, the flow tag.
        QPN: u32 = (0x1c8, 24),
        WQE_COUNTER: u16 = (0x1e0, 16),
        OPCODE: u8 = (0x1f8, 4),
        FORMAT: u8 = (0x1fc, 2),
        SOLICITED: bool = (0x1fe, 1),
        OWNER: bool = (0x1ff, 1),
    }

    /// What a CQE says of merged TCP segments.
    mod lro_cqe[0x40] {
        TCPPSH: bool = (0x21, 1),
        MIN_TTL: u8 = (0x28, 8),
        TCP_WIN: u16 = (0x30, 16),
        ACK_SEQ_NUM: u32 = (0x40, 32),
    }

    /// What it has there instead, in a queue that splits headers off.
    mod shampo_cqe[0x40] {
        FLUSH: bool = (0x25, 1),
        MATCH: bool = (0x26, 1),
        HEADER_SIZE: u8 = (0x28, 8),
        HEADER_ENTRY_INDEX: u16 = (0x30, 16),
        DATA_OFFSET: u32 = (0x40, 32),
    }

    /// The parts of `byte_cnt`, in a striding queue.
    mod striding_cqe[0x40] {
        FILLER: bool = (0x160, 1),
        CONSUMED_STRIDES: u16 = (0x161, 15),
    }

    /// Its first word holds either the hash or the next two.
    mod mini_cqe8[0x8] {
        RX_HASH_RESULT: u32 = (0x0, 32),
        BYTE_CNT: u32 = (0x20, 32),
    }

    mod mini_cqe8_with_checksum[0x8] {
        CHECKSUM: u16 = (0x0, 16),
        STRIDX: u16 = (0x10, 16),
    }

    /// What an error CQE has in place of the timestamp.
    mod err_cqe[0x40] {
        VENDOR_ERR_SYND: u8 = (0x1b0, 8),
        SYNDROME: u8 = (0x1b8, 8),
    }

    mod eqe[0x40] {
        EVENT_TYPE: u8 = (0x8, 8),
        EVENT_SUB_TYPE: u8 = (0x18, 8),
        EVENT_DATA: bytes = (0x100, 224),
        OWNER: bool = (0x1ff, 1),
    }

    mod eqe_comp[0x1c] { CQN: u32 = (0xc0, 32) }

    mod eqe_qp_srq[0x1c] {
        TYPE: u8 = (0xa0, 8),
        QP_SRQ_N: u32 = (0xc0, 32),
    }

    mod eqe_cq_err[0xc] {
        CQN: u32 = (0x0, 32),
        SYNDROME: u8 = (0x58, 8),
    }

    mod eqe_page_fault[0x1c] {
        LAST: bool = (0x0, 1),
        POST_DEMAND_FAULT_PAGES: u16 = (0x10, 16),
        TOKEN: u64 = (0x30, 48),
        DEMAND_FAULT_PAGES: u32 = (0x60, 20),
        MKEY: u32 = (0x80, 32),
        VA: u64 = (0xa0, 64),
    }

    mod eqe_dct[0x1c] { DCTN: u32 = (0xc0, 32) }

    mod eqe_cmd[0x1c] { VECTOR: u32 = (0x0, 32) }

    /// A negative number offers pages back.
    mod eqe_page_req[0x1c] {
        EC_FUNCTION: bool = (0x0, 1),
        NUM_PAGES: u32 = (0x20, 32),
    }

    mod port_state_change_event[0x1c] { PORT_NUM: u8 = (0x40, 4) }

    mod cq_doorbell[0x8] {
        SOLICITED_ONLY: bool = (0x7, 1),
        CONSUMER_INDEX: u32 = (0x8, 24),
        CQN: u32 = (0x28, 24),
    }

    mod eq_doorbell[0x4] {
        EQN: u8 = (0x0, 8),
        CONSUMER_INDEX: u32 = (0x8, 24),
    }
}
