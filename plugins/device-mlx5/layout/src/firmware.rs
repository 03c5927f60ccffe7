//! Firmware versions, device memory and congestion control.

wasmnic_spec::layouts! {
    BigEndian:

    mod mcam_reg[0x48] {
        ACCESS_REG_GROUP: u8 = (0x18, 8),
        ACCESS_REGS: bytes = (0x40, 128),
    }

    mod mcam_access_reg[0x10] {
        MCQI: bool = (0x1e, 1),
        MCQS: bool = (0x1f, 1),
    }

    mod mcqs_reg[0x10] {
        LAST_INDEX_FLAG: bool = (0x0, 1),
        IDENTIFIER: u16 = (0x30, 16),
    }

    mod mcqi_reg[0x18] {
        INFO_TYPE: u8 = (0x5b, 5),
        DATA_SIZE: ignored = (0xb0, 16),
        DATA: bytes = (0xc0, 0),
    }

    mod mcqi_version[0x7c] { VERSION: u32 = (0x20, 32) }

    mod alloc_memic_in[0x20] {
        LOG_MEMIC_ADDR_ALIGNMENT: ignored = (0x78, 8),
        RANGE_START_ADDR: u64 = (0x80, 64),
        RANGE_SIZE: ignored = (0xc0, 32),
        MEMIC_SIZE: u32 = (0xe0, 32),
    }

    mod alloc_memic_out[0x10] { MEMIC_START_ADDR: u64 = (0x40, 64) }
    mod dealloc_memic_in[0x20] {
        MEMIC_START_ADDR: u64 = (0x80, 64),
        MEMIC_SIZE: ignored = (0xc0, 32),
    }

    mod query_cong_params_in[0x10] { CONG_PROTOCOL: u8 = (0x5c, 4) }
    mod query_cong_params_out[0x110] { CONGESTION_PARAMETERS: bytes = (0x80, 2048) }

    mod modify_cong_params_in[0x120] {
        CONG_PROTOCOL: u8 = (0x5c, 4),
        FIELD_SELECT: u32 = (0x60, 32),
        CONGESTION_PARAMETERS: bytes = (0x100, 2048),
    }

    /// The reaction point: the sender.
    mod cong_control_r_roce_ecn_rp[0x100] {
        RPG_TIME_RESET: u32 = (0xa0, 32),
        RPG_BYTE_RESET: u32 = (0xc0, 32),
        RPG_THRESHOLD: u32 = (0xe0, 32),
        RPG_AI_RATE: u32 = (0x120, 32),
        RPG_HAI_RATE: u32 = (0x140, 32),
        RPG_MIN_DEC_FAC: u32 = (0x180, 32),
        RPG_MIN_RATE: u32 = (0x1a0, 32),
        DCE_TCP_G: u32 = (0x2c0, 32),
        DCE_TCP_RTT: u32 = (0x2e0, 32),
        RATE_REDUCE_MONITOR_PERIOD: u32 = (0x300, 32),
        INITIAL_ALPHA_VALUE: u32 = (0x340, 32),
    }

    /// The notification point: the receiver.
    mod cong_control_r_roce_ecn_np[0x100] { MIN_TIME_BETWEEN_CNPS: u32 = (0xa0, 32) }

    mod query_cong_statistics_out[0x110] {
        RP_CNP_IGNORED: u64 = (0xc0, 64),
        RP_CNP_HANDLED: u64 = (0x100, 64),
        NP_ECN_MARKED_ROCE_PACKETS: u64 = (0x2a0, 64),
        NP_CNP_SENT: u64 = (0x2e0, 64),
    }
}
