//! Tag matching: its shared receive queue, the entries that edit its list, and its CQEs.

use crate::contexts::wq;

wasmnic_spec::layouts! {
    BigEndian:

    mod xrqc[0x140] {
        TOPOLOGY: u8 = (0x14, 4),
        OFFLOAD: ignored = (0x1c, 4),
        USER_INDEX: u32 = (0x28, 24),
        CQN: u32 = (0x48, 24),
        TAG_MATCHING_TOPOLOGY_CONTEXT: [tag_matching_topology_context] = (0x100, 128),
        WQ: [wq] = (0x400, 1536),
    }

    mod tag_matching_topology_context[0x10] {
        LOG_MATCHING_LIST_SZ: u8 = (0x0, 4),
        APPEND_NEXT_INDEX: u16 = (0x10, 16),
        HW_PHASE_CNT: u16 = (0x30, 16),
    }

    /// A query answers in the same place.
    mod create_xrq_in[0x150] { XRQ_CONTEXT: [xrqc] = (0x80, 2560) }

    mod arm_rq_in[0x10] { LWM: u16 = (0x70, 16) }

    mod tm_seg[0x20] {
        OPCODE: u8 = (0x0, 4),
        CQE_REQ: bool = (0x8, 1),
        HAS_SW_CNT: bool = (0x9, 1),
        /// The entry to remove, or the one that the next addition will be.
        INDEX: u16 = (0x10, 16),
        SW_CNT: u16 = (0x30, 16),
        APPEND_TAG: u64 = (0x80, 64),
        APPEND_MASK: u64 = (0xc0, 64),
    }

    mod tm_cqe[0x40] {
        SUCCESS: bool = (0x0, 1),
        HW_PHASE_CNT: u16 = (0x20, 16),
        APP: u8 = (0x140, 8),
        APP_OP: u8 = (0x148, 8),
        APP_INFO: u16 = (0x150, 16),
    }

    /// The start of a CQE for a message that has matched.
    mod tmh_cqe[0x40] {
        HIGH: u64 = (0x0, 64),
        LOW: u64 = (0x40, 64),
    }
}
