//! What GET_FEATURE and GET_STATS answer.

wasmnic_spec::layouts! {
    LittleEndian:

    mod feature_device_attr_desc[56] {
        SUPPORTED_FEATURES: u64 = (0, 0, 64),
        PAGE_SIZE_CAP: u64 = (8, 0, 64),
        ADMIN_API_VERSION: u32 = (20, 0, 32),
        DB_BAR: u16 = (28, 0, 16),
        PHYS_ADDR_WIDTH: u8 = (30, 0, 8),
        VIRT_ADDR_WIDTH: u8 = (31, 0, 8),
        RDMA_READ: bool = (32, 0, 1),
        RNR_RETRY: bool = (32, 1, 1),
        RDMA_WRITE: bool = (32, 3, 1),
        MAX_RDMA_SIZE: u32 = (36, 0, 32),
        GUID: bytes = (40, 0, 64),
        MAX_LINK_SPEED_GBPS: u16 = (48, 0, 16),
    }

    mod feature_queue_attr_desc[56] {
        MAX_QP: u32 = (0, 0, 32),
        MAX_SQ_DEPTH: u32 = (4, 0, 32),
        INLINE_BUF_SIZE: u32 = (8, 0, 32),
        MAX_RQ_DEPTH: u32 = (12, 0, 32),
        MAX_CQ: u32 = (16, 0, 32),
        MAX_CQ_DEPTH: u32 = (20, 0, 32),
        SUB_CQS_PER_CQ: u16 = (24, 0, 16),
        MIN_SQ_DEPTH: u16 = (26, 0, 16),
        MAX_WR_SEND_SGES: u16 = (28, 0, 16),
        MAX_WR_RECV_SGES: u16 = (30, 0, 16),
        MAX_MR: u32 = (32, 0, 32),
        MAX_MR_PAGES: u32 = (36, 0, 32),
        MAX_PD: u32 = (40, 0, 32),
        MAX_AH: u32 = (44, 0, 32),
        MAX_LLQ_SIZE: u32 = (48, 0, 32),
        MAX_WR_RDMA_SGES: u16 = (52, 0, 16),
    }

    mod event_queue_attr_desc[12] {
        MAX_EQ: u32 = (0, 0, 32),
        MAX_EQ_DEPTH: u32 = (4, 0, 32),
        EVENT_BITMASK: u32 = (8, 0, 32),
    }

    mod feature_aenq_desc[8] {
        SUPPORTED_GROUPS: u32 = (0, 0, 32),
        ENABLED_GROUPS: u32 = (4, 0, 32),
    }

    mod feature_network_attr_desc[20] {
        ADDR: bytes = (0, 0, 128),
        MTU: u32 = (16, 0, 32),
    }

    mod hw_hints[8] {
        MMIO_READ_TIMEOUT: u16 = (0, 0, 16),
    }

    mod basic_stats[40] {
        TX_BYTES: u64 = (0, 0, 64),
        TX_PKTS: u64 = (8, 0, 64),
        RX_BYTES: u64 = (16, 0, 64),
        RX_PKTS: u64 = (24, 0, 64),
        RX_DROPS: u64 = (32, 0, 64),
    }

    mod messages_stats[32] {
        SEND_BYTES: u64 = (0, 0, 64),
        SEND_WRS: u64 = (8, 0, 64),
        RECV_BYTES: u64 = (16, 0, 64),
        RECV_WRS: u64 = (24, 0, 64),
    }

    mod rdma_read_stats[32] {
        READ_WRS: u64 = (0, 0, 64),
        READ_BYTES: u64 = (8, 0, 64),
        READ_WR_ERR: u64 = (16, 0, 64),
        READ_RESP_BYTES: u64 = (24, 0, 64),
    }

    mod rdma_write_stats[32] {
        WRITE_WRS: u64 = (0, 0, 64),
        WRITE_BYTES: u64 = (8, 0, 64),
        WRITE_WR_ERR: u64 = (16, 0, 64),
        WRITE_RECV_BYTES: u64 = (24, 0, 64),
    }

    mod network_stats[40] {
        RETRANS_BYTES: u64 = (0, 0, 64),
        RETRANS_PKTS: u64 = (8, 0, 64),
        RETRANS_TIMEOUT_EVENTS: u64 = (16, 0, 64),
        UNRESPONSIVE_REMOTE_EVENTS: u64 = (24, 0, 64),
    }
}
