//! User contexts, and the memory that they register for raw commands.

wasmnic_spec::layouts! {
    BigEndian:

    mod create_uctx_out[0x10] { UID: u16 = (0x50, 16) }
    mod destroy_uctx_in[0x10] { UID: u16 = (0x50, 16) }

    /// Where other commands have their modifier, this has the object's type.
    mod create_reserved_qpn_in[0x10] { LOG_OBJ_RANGE: u8 = (0x63, 5) }

    mod modify_memic_in[0x40] {
        MEMIC_OPERATION_TYPE: u8 = (0x78, 8),
        MEMIC_START_ADDR: u64 = (0x80, 64),
    }

    mod modify_memic_out[0x40] { MEMIC_OPERATION_ADDR: u64 = (0x80, 64) }

    mod create_umem_in[0x30] { UMEM: [umem] = (0x80, 256) }

    mod umem[0x20] {
        LOG_PAGE_SIZE: u8 = (0x9b, 5),
        PAGE_OFFSET: u32 = (0xa0, 32),
        NUM_OF_MTT: u64 = (0xc0, 64),
        MTT: bytes = (0x100, 0),
    }
}
