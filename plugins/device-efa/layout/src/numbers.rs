//! The values of fields, and the offsets of registers.

/// Declares each module, and lists all their constants with the names that Linux has for them.
macro_rules! numbers {
    ($(mod $group:ident: $kind:ty = $prefix:literal + $suffix:literal {
        $($name:ident = $value:literal,)*
    })*) => {
        $(pub mod $group { $(pub const $name: $kind = $value;)* })*
        pub const NUMBERS: &[(&str, u64)] =
            &[$($((concat!($prefix, stringify!($name), $suffix), $value),)*)*];
    };
}

numbers! {
    mod register: u64 = "EFA_REGS_" + "_OFF" {
        VERSION = 0x00,
        CONTROLLER_VERSION = 0x04,
        CAPS = 0x08,
        AQ_BASE_LO = 0x10,
        AQ_BASE_HI = 0x14,
        AQ_CAPS = 0x18,
        ACQ_BASE_LO = 0x20,
        ACQ_BASE_HI = 0x24,
        ACQ_CAPS = 0x28,
        AQ_PROD_DB = 0x2c,
        AENQ_CAPS = 0x34,
        AENQ_BASE_LO = 0x38,
        AENQ_BASE_HI = 0x3c,
        AENQ_CONS_DB = 0x40,
        INTR_MASK = 0x4c,
        DEV_CTL = 0x54,
        DEV_STS = 0x58,
        MMIO_REG_READ = 0x5c,
        MMIO_RESP_LO = 0x60,
        MMIO_RESP_HI = 0x64,
        EQ_DB = 0x68,
    }

    mod reset_reason: u8 = "EFA_REGS_RESET_" + "" {
        NORMAL = 0,
    }

    mod opcode: u8 = "EFA_ADMIN_" + "" {
        CREATE_QP = 1,
        MODIFY_QP = 2,
        QUERY_QP = 3,
        DESTROY_QP = 4,
        CREATE_AH = 5,
        DESTROY_AH = 6,
        REG_MR = 7,
        DEREG_MR = 8,
        CREATE_CQ = 9,
        DESTROY_CQ = 10,
        GET_FEATURE = 11,
        SET_FEATURE = 12,
        GET_STATS = 13,
        ALLOC_PD = 14,
        DEALLOC_PD = 15,
        ALLOC_UAR = 16,
        DEALLOC_UAR = 17,
        CREATE_EQ = 18,
        DESTROY_EQ = 19,
    }

    mod command_status: u8 = "EFA_ADMIN_" + "" {
        SUCCESS = 0,
        RESOURCE_ALLOCATION_FAILURE = 1,
        BAD_OPCODE = 2,
        UNSUPPORTED_OPCODE = 3,
        MALFORMED_REQUEST = 4,
        ILLEGAL_PARAMETER = 5,
        UNKNOWN_ERROR = 6,
        RESOURCE_BUSY = 7,
    }

    mod feature: u8 = "EFA_ADMIN_" + "" {
        DEVICE_ATTR = 1,
        AENQ_CONFIG = 2,
        NETWORK_ATTR = 3,
        QUEUE_ATTR = 4,
        HW_HINTS = 5,
        EVENT_QUEUE_ATTR = 7,
    }

    mod aenq_group: u16 = "EFA_ADMIN_" + "" {
        FATAL_ERROR = 1,
        WARNING = 2,
        NOTIFICATION = 3,
        KEEP_ALIVE = 4,
    }

    mod stats_type: u8 = "EFA_ADMIN_GET_STATS_TYPE_" + "" {
        BASIC = 0,
        MESSAGES = 1,
        RDMA_READ = 2,
        RDMA_WRITE = 3,
        NETWORK = 4,
    }

    mod qp_type: u8 = "EFA_ADMIN_QP_TYPE_" + "" {
        UD = 1,
        SRD = 2,
    }

    mod qp_state: u32 = "EFA_ADMIN_QP_STATE_" + "" {
        RESET = 0,
        INIT = 1,
        RTR = 2,
        RTS = 3,
        SQE = 5,
        ERR = 6,
    }

    mod queue_type: u8 = "EFA_IO_" + "_QUEUE" {
        SEND = 1,
        RECV = 2,
    }

    mod op_type: u8 = "EFA_IO_" + "" {
        SEND = 0,
        RDMA_READ = 1,
        RDMA_WRITE = 2,
    }

    mod work_status: u8 = "EFA_IO_COMP_STATUS_" + "" {
        OK = 0,
        FLUSHED = 1,
        LOCAL_ERROR_UNSUPPORTED_OP = 3,
        LOCAL_ERROR_INVALID_AH = 4,
        LOCAL_ERROR_INVALID_LKEY = 5,
        LOCAL_ERROR_BAD_LENGTH = 6,
        REMOTE_ERROR_BAD_ADDRESS = 7,
        REMOTE_ERROR_BAD_DEST_QPN = 9,
        REMOTE_ERROR_RNR = 10,
        REMOTE_ERROR_BAD_LENGTH = 11,
        REMOTE_ERROR_BAD_STATUS = 12,
        LOCAL_ERROR_UNRESP_REMOTE = 13,
        REMOTE_ERROR_UNKNOWN_PEER = 14,
        LOCAL_ERROR_UNREACH_REMOTE = 15,
    }
}
