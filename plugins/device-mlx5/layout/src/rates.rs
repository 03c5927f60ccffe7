//! Packet pacing, and the tree of scheduling elements.

wasmnic_spec::layouts! {
    BigEndian:

    mod qos_cap[0x100] {
        PACKET_PACING: bool = (0x0, 1),
        NIC_SQ_SCHEDULING: bool = (0x8, 1),
        NIC_BW_SHARE: bool = (0x9, 1),
        NIC_RATE_LIMIT: bool = (0xa, 1),
        PACKET_PACING_UID: bool = (0xb, 1),
        NIC_QP_SCHEDULING: bool = (0x21, 1),
        PACKET_PACING_REQ_UD: bool = (0x22, 1),
        PACKET_PACING_REQ_UC: bool = (0x23, 1),
        LOG_MAX_QOS_NIC_QUEUE_GROUP: u8 = (0x2b, 5),
        PACKET_PACING_MAX_RATE: u32 = (0x40, 32),
        PACKET_PACING_MIN_RATE: u32 = (0x60, 32),
        PACKET_PACING_RATE_TABLE_SIZE: u16 = (0x90, 16),
        MAX_TSAR_BW_SHARE: u32 = (0xe0, 32),
        NIC_ELEMENT_TYPE: u16 = (0x100, 16),
        NIC_TSAR_TYPE: u16 = (0x110, 16),
    }

    mod set_pp_rate_limit_in[0x40] {
        RATE_LIMIT_INDEX: u16 = (0x50, 16),
        /// In kilobits a second. 0 frees the index.
        RATE_LIMIT: u32 = (0x80, 32),
    }

    mod scheduling_context[0x40] {
        ELEMENT_TYPE: u8 = (0x0, 8),
        PARENT_ELEMENT_ID: u32 = (0x40, 32),
        BW_SHARE: u32 = (0xa0, 32),
        /// In megabits a second. 0 sets no limit.
        MAX_AVERAGE_BW: u32 = (0xc0, 32),
    }

    /// The kernel's commands. The first two fields are all that destroying takes.
    mod destroy_scheduling_element_in[0x40] {
        SCHEDULING_HIERARCHY: u8 = (0x40, 8),
        SCHEDULING_ELEMENT_ID: u32 = (0x60, 32),
    }

    mod modify_scheduling_element_in[0x80] {
        MODIFY_BITMASK: [scheduling_bitmask] = (0xa0, 32),
        SCHEDULING_CONTEXT: [scheduling_context] = (0x100, 512),
    }

    mod create_scheduling_element_out[0x40] { SCHEDULING_ELEMENT_ID: u32 = (0x80, 32) }

    /// User space's, for a general object.
    mod create_sched_elem_in[0x90] {
        MODIFY_FIELD_SELECT: [scheduling_bitmask] = (0xa0, 32),
        SCHEDULING_HIERARCHY: u8 = (0xc0, 8),
        SCHED_CONTEXT: [scheduling_context] = (0x180, 512),
    }

    mod scheduling_bitmask[0x4] {
        MAX_AVERAGE_BW: bool = (30, 1),
        BW_SHARE: bool = (31, 1),
    }
}
