//! Constants of `include/linux/mlx5`, without their prefixes.

/// `MLX5_CMD_OP_`
pub mod op {
    pub const QUERY_HCA_CAP: u16 = 0x100;
    pub const INIT_HCA: u16 = 0x102;
    pub const TEARDOWN_HCA: u16 = 0x103;
    pub const CREATE_MKEY: u16 = 0x200;
    pub const QUERY_MKEY: u16 = 0x201;
    pub const DESTROY_MKEY: u16 = 0x202;
    pub const ALLOC_MEMIC: u16 = 0x205;
    pub const CREATE_EQ: u16 = 0x301;
    pub const DESTROY_EQ: u16 = 0x302;
    pub const CREATE_CQ: u16 = 0x400;
    pub const DESTROY_CQ: u16 = 0x401;
    pub const MODIFY_CQ: u16 = 0x403;
    pub const CREATE_QP: u16 = 0x500;
    pub const DESTROY_QP: u16 = 0x501;
    pub const RST2INIT_QP: u16 = 0x502;
    pub const INIT2RTR_QP: u16 = 0x503;
    pub const RTR2RTS_QP: u16 = 0x504;
    pub const RTS2RTS_QP: u16 = 0x505;
    pub const TO_ERR_QP: u16 = 0x507;
    pub const TO_RST_QP: u16 = 0x50a;
    pub const QUERY_QP: u16 = 0x50b;
    pub const SET_ROCE_ADDRESS: u16 = 0x761;
    pub const ALLOC_PD: u16 = 0x800;
    pub const DEALLOC_PD: u16 = 0x801;
    pub const ALLOC_UAR: u16 = 0x802;
    pub const ATTACH_TO_MCG: u16 = 0x806;
    pub const NOP: u16 = 0x80d;
    pub const CREATE_UCTX: u16 = 0xa04;
    pub const CREATE_LAG: u16 = 0x840;
}

/// `MLX5_CMD_STAT_`
pub mod stat {
    pub const INT_ERR: u8 = 0x1;
    pub const BAD_OP_ERR: u8 = 0x2;
    pub const BAD_PARAM_ERR: u8 = 0x3;
    pub const BAD_SYS_STATE_ERR: u8 = 0x4;
    pub const BAD_RES_ERR: u8 = 0x5;
    pub const RES_BUSY: u8 = 0x6;
    pub const LIM_ERR: u8 = 0x8;
    pub const NO_RES_ERR: u8 = 0xf;
    pub const BAD_QP_STATE_ERR: u8 = 0x10;
    pub const BAD_INP_LEN_ERR: u8 = 0x50;
    pub const BAD_OUTP_LEN_ERR: u8 = 0x51;
}

/// `MLX5_QP_STATE_`
pub mod qp_state {
    pub const INIT: u8 = 1;
    pub const RTS: u8 = 3;
    pub const ERR: u8 = 6;
}

/// `MLX5_QP_OPTPAR_`
pub mod optpar {
    pub const RWE: u32 = 1 << 3;
}

/// `MLX5_OPCODE_`
pub mod opcode {
    pub const NOP: u8 = 0x00;
    pub const RDMA_WRITE_IMM: u8 = 0x09;
    pub const SEND: u8 = 0x0a;
    pub const RDMA_READ: u8 = 0x10;
    pub const ATOMIC_CS: u8 = 0x11;
    pub const UMR: u8 = 0x25;
}

/// `MLX5_WQE_CTRL_`
pub mod ctrl {
    pub const CQ_UPDATE: u8 = 2 << 2;
    pub const SOLICITED: u8 = 1 << 1;
}

/// `MLX5_UMR_`
pub mod umr {
    pub const CHECK_NOT_FREE: u8 = 1 << 5;
    pub const INLINE: u8 = 1 << 7;
}

/// `MLX5_MKEY_MASK_`
pub mod mask {
    pub const LEN: u64 = 1;
    pub const START_ADDR: u64 = 1 << 6;
    pub const KEY: u64 = 1 << 13;
    pub const FREE: u64 = 1 << 29;
}

/// `MLX5_CQE_`
pub mod cqe {
    pub const REQ: u8 = 0;
    pub const RESP_SEND_IMM: u8 = 3;
    pub const RESIZE_CQ: u8 = 5;
    pub const REQ_ERR: u8 = 13;
    pub const SYNDROME_WR_FLUSH_ERR: u8 = 0x05;
    pub const SYNDROME_REMOTE_ACCESS_ERR: u8 = 0x13;
    pub const SYNDROME_TRANSPORT_RETRY_EXC_ERR: u8 = 0x15;
}

/// `MLX5_EVENT_TYPE_`
pub mod event {
    pub const COMP: u8 = 0x00;
    pub const CQ_ERROR: u8 = 0x04;
    pub const WQ_CATAS_ERROR: u8 = 0x05;
    pub const PORT_CHANGE: u8 = 0x09;
    pub const CMD: u8 = 0x0a;
}

pub const BF_OFFSET: u64 = 0x800;
pub const CQ_DOORBELL: u64 = 0x20;
pub const CQ_DB_REQ_NOT: u32 = 0;
pub const CQ_DB_REQ_NOT_SOL: u32 = 1 << 24;
pub const INLINE_SEG: u32 = 0x8000_0000;
pub const TERMINATE_SCATTER_LIST_LKEY: u32 = 0x100;
