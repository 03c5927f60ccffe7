//! The 32-bit registers of BAR 0 that have fields.

wasmnic_spec::layouts! {
    LittleEndian:

    mod version[4] {
        MINOR_VERSION: u8 = (0, 0, 8),
    }

    mod controller_version[4] {
        SUBMINOR_VERSION: u8 = (0, 0, 8),
    }

    mod caps[4] {
        CONTIGUOUS_QUEUE_REQUIRED: bool = (0, 0, 1),
        RESET_TIMEOUT: u8 = (0, 1, 5),
        DMA_ADDR_WIDTH: u8 = (1, 0, 8),
    }

    mod aq_caps[4] {
        AQ_DEPTH: u32 = (0, 0, 16),
        AQ_ENTRY_SIZE: u32 = (2, 0, 16),
    }

    mod acq_caps[4] {
        ACQ_DEPTH: u32 = (0, 0, 16),
        ACQ_ENTRY_SIZE: u32 = (2, 0, 8),
        ACQ_MSIX_VECTOR: u16 = (3, 0, 8),
    }

    mod aenq_caps[4] {
        AENQ_DEPTH: u32 = (0, 0, 16),
        AENQ_ENTRY_SIZE: u32 = (2, 0, 8),
        AENQ_MSIX_VECTOR: u16 = (3, 0, 8),
    }

    mod intr_mask[4] {
        EN: bool = (0, 0, 1),
    }

    mod dev_ctl[4] {
        DEV_RESET: bool = (0, 0, 1),
        RESET_REASON: u8 = (3, 4, 4),
    }

    mod dev_sts[4] {
        READY: bool = (0, 0, 1),
        RESET_IN_PROGRESS: bool = (0, 3, 1),
    }

    mod mmio_reg_read[4] {
        REQ_ID: u16 = (0, 0, 16),
        REG_OFF: u16 = (2, 0, 16),
    }

    /// The answer to that, in guest memory.
    mod mmio_req_read_less_resp[8] {
        REQ_ID: u16 = (0, 0, 16),
        REG_OFF: u16 = (2, 0, 16),
        REG_VAL: u32 = (4, 0, 32),
    }

    mod eq_db[4] {
        EQN: u32 = (0, 0, 16),
        ARM: bool = (3, 7, 1),
    }

    mod cq_db[4] {
        CONSUMER_INDEX: u16 = (0, 0, 16),
        CMD_SN: u8 = (3, 5, 2),
        ARM: bool = (3, 7, 1),
    }
}
