//! What only an InfiniBand port has.

wasmnic_spec::layouts! {
    BigEndian:

    mod mad_ifc_in[0x110] {
        REMOTE_LID: ignored = (0x40, 16),
        PORT: u8 = (0x58, 8),
        MAD: bytes = (0x80, 2048),
    }

    mod mad_ifc_out[0x110] { RESPONSE_MAD_PACKET: bytes = (0x80, 2048) }

    mod query_hca_vport_context_in[0x10] { PORT_NUM: ignored = (0x4c, 4) }

    mod query_hca_vport_context_out[0x210] { HCA_VPORT_CONTEXT: bytes = (0x80, 4096) }

    mod hca_vport_context[0x200] {
        HAS_SMI: bool = (0x101, 1),
        PORT_PHYSICAL_STATE: u8 = (0x110, 4),
        PORT_STATE: u8 = (0x118, 4),
        VPORT_STATE: u8 = (0x11c, 4),
        SYSTEM_IMAGE_GUID: u64 = (0x140, 64),
        PORT_GUID: u64 = (0x180, 64),
        NODE_GUID: u64 = (0x1c0, 64),
        CAP_MASK1: u32 = (0x200, 32),
        LID: u16 = (0x300, 16),
        LMC: u8 = (0x318, 3),
        SUBNET_TIMEOUT: u8 = (0x31b, 5),
        SM_LID: u16 = (0x320, 16),
        SM_SL: u8 = (0x330, 4),
        QKEY_VIOLATION_COUNTER: u16 = (0x340, 16),
        PKEY_VIOLATION_COUNTER: u16 = (0x350, 16),
    }

    mod pcap_reg[0x14] {
        LOCAL_PORT: ignored = (0x8, 8),
        /// The first of four words.
        PORT_CAPABILITY_MASK: u32 = (0x20, 32),
    }

    /// What an address vector has in place of Ethernet's fields.
    mod infiniband_av[0x30] {
        SL: u8 = (0x64, 4),
        MLID: u8 = (0x69, 7),
        RLID: u16 = (0x70, 16),
        GRH: bool = (0xe1, 1),
    }

    /// Likewise a CQE.
    mod infiniband_cqe[0x40] {
        ML_PATH: u8 = (0x88, 8),
        SLID: u16 = (0xb0, 16),
        SL: u8 = (0xc4, 4),
    }
}
