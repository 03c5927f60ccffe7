//! A command ring's descriptor, and the data of RoCE's commands.

wasmnic_spec::layouts! {
    LittleEndian:

    /// Ethernet's ring has the same.
    mod cmq_desc[32] {
        OPCODE: u16 = (0, 0, 16),
        /// The command goes on in the next descriptor.
        NEXT: bool = (2, 2, 1),
        /// The device writes: the command is a read.
        WR: bool = (2, 3, 1),
        RETVAL: u16 = (4, 0, 16),
        DATA: bytes = (8, 0, 192),
    }

    mod post_mbox[24] {
        IN_PARAM: u64 = (0, 0, 64),
        OUT_PARAM: u64 = (8, 0, 64),
        CMD: u8 = (16, 0, 8),
        /// The number of the object.
        TAG: u32 = (17, 0, 24),
        TOKEN: u16 = (20, 0, 16),
        EVENT_EN: bool = (22, 0, 1),
    }

    mod mbox_status[24] {
        COMPLETE: u8 = (0, 8),
        HW_RUN: bool = (31, 1),
    }

    mod func_clear[24] { RST_FUN_DONE: bool = (32, 1) }

    mod cfg_global_param[24] { UDP_PORT: u16 = (16, 16) }

    /// A GID, with its MAC and VLAN in the second descriptor and this one.
    mod gmv_tb_a[24] {
        VF_SGID: bytes = (0, 128),
        VF_SGID_TYPE: u8 = (128, 2),
        VF_VLAN_EN: bool = (130, 1),
        VF_VLAN_ID: u16 = (144, 12),
    }

    mod gmv_tb_b[24] {
        SMAC: bytes = (0, 48),
        SGID_IDX: u8 = (64, 8),
    }

    /// DIP has the same parameters.
    mod dcqcn[24] {
        AI: u16 = (0, 0, 16),
        F: u8 = (2, 0, 8),
        TKP: u8 = (3, 0, 8),
        TMP: u16 = (4, 0, 16),
        ALP: u16 = (6, 0, 16),
        MAX_SPEED: u32 = (8, 0, 32),
        G: u8 = (12, 0, 8),
        AL: ignored = (13, 0, 8),
        CNP_TIME: u8 = (14, 0, 8),
        ASHIFT: ignored = (15, 0, 8),
    }

    mod ldcp[24] {
        CWD0: u32 = (0, 0, 32),
        ALPHA: u8 = (4, 0, 8),
        GAMMA: u8 = (5, 0, 8),
        BETA: u8 = (6, 0, 8),
        ETA: u8 = (7, 0, 8),
    }

    mod hc3[24] {
        INITIAL_WINDOW: u32 = (0, 0, 32),
        BANDWIDTH: u32 = (4, 0, 32),
        QLEN_SHIFT: u8 = (8, 0, 8),
        PORT_USAGE_SHIFT: u8 = (9, 0, 8),
        OVER_PERIOD: u8 = (10, 0, 8),
        MAX_STAGE: u8 = (11, 0, 8),
        GAMMA_SHIFT: u8 = (12, 0, 8),
    }
}
