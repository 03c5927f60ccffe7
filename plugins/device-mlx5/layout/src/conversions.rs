//! Signatures and encryption: what a UMR says of them, the secrets, and the error's CQE.

wasmnic_spec::layouts! {
    BigEndian:

    mod bsf[0x40] {
        SIZE_CODE: ignored = (0x0, 2),
        /// Both sides have blocks of the memory's size, and signatures of one type.
        SBS: bool = (0x3, 1),
        /// The other kind is `crypto_bsf`.
        IS_CRYPTO: bool = (0x7, 1),
        CHECK_BYTE_MASK: u8 = (0x8, 8),
        /// With `SBS`, the bytes to copy, and else the size of a block.
        WIRE: u8 = (0x10, 8),
        MEM: u8 = (0x18, 8),
        RAW_DATA_SIZE: ignored = (0x20, 32),
        W_BFS: u8 = (0x40, 8),
        W_PSV: ignored = (0x48, 24),
        M_BFS: u8 = (0x60, 8),
        M_PSV: ignored = (0x68, 24),
        W_INL: [bsf_inl] = (0x100, 128),
        M_INL: [bsf_inl] = (0x180, 128),
    }

    /// T10-DIF, on one side.
    mod bsf_inl[0x10] {
        VALID: bool = (0x0, 1),
        REFRESH_DIF: ignored = (0x1, 1),
        DIF_APPTAG: u16 = (0x10, 16),
        DIF_REFTAG: u32 = (0x20, 32),
        SIG_TYPE: u8 = (0x40, 8),
        REPEAT_BLOCK: ignored = (0x48, 1),
        SEED: bool = (0x4c, 1),
        INC_REFTAG: bool = (0x69, 1),
        APPREF_ESCAPE: bool = (0x6e, 1),
        APPTAG_ESCAPE: bool = (0x6f, 1),
        DIF_APP_BITMASK_CHECK: u16 = (0x70, 16),
    }

    mod crypto_bsf[0x40] {
        SIZE_CODE: ignored = (0x0, 2),
        IS_CRYPTO: bool = (0x7, 1),
        ENC_ORDER: u8 = (0x8, 8),
        RAW_DATA_SIZE: ignored = (0x20, 32),
        BS_POINTER: u8 = (0x40, 8),
        TWEAK_HIGH: u64 = (0x80, 64),
        TWEAK_LOW: u64 = (0xc0, 64),
        DEK: u32 = (0x108, 24),
        KEYTAG: u64 = (0x140, 64),
    }

    mod sig_err_cqe[0x40] {
        EXPECTED_TRANS_SIG: u32 = (0x80, 32),
        ACTUAL_TRANS_SIG: u32 = (0xa0, 32),
        EXPECTED_REFTAG: u32 = (0xc0, 32),
        ACTUAL_REFTAG: u32 = (0xe0, 32),
        SYNDROME: u16 = (0x100, 16),
        DOMAIN: u8 = (0x118, 8),
        MKEY: u32 = (0x120, 32),
        ERR_OFFSET: u64 = (0x140, 64),
    }

    mod create_psv_in[0x10] {
        NUM_PSV: u8 = (0x40, 4),
        PD: u32 = (0x48, 24),
    }

    /// A word for each of up to four.
    mod create_psv_out[0x20] { INDEXES: bytes = (0x80, 128) }

    mod crypto_caps[0x100] {
        WRAPPED_CRYPTO_OPERATIONAL: bool = (0x0, 1),
        WRAPPED_IMPORT_METHOD: u8 = (0x18, 8),
        LOG_MAX_NUM_DEKS: u8 = (0x2b, 5),
    }

    /// A query answers in the same places.
    mod create_encryption_key_in[0x110] {
        KEY_SIZE: u8 = (0xd4, 4),
        HAS_KEYTAG: bool = (0xd8, 1),
        KEY_PURPOSE: u8 = (0xdc, 4),
        PD: u32 = (0xe8, 24),
        OPAQUE: u64 = (0x200, 64),
        KEY: bytes = (0x280, 1024),
    }

    /// Of the device's credentials and import keys, it names the first and only ones.
    mod create_crypto_login_in[0x110] { CREDENTIAL: bytes = (0x280, 384) }
}
