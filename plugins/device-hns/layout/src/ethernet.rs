//! The data of Ethernet's commands, and the descriptors of its rings.

wasmnic_spec::layouts! {
    LittleEndian:

    mod query_version_cmd[24] {
        FIRMWARE: u32 = (0, 0, 32),
        /// A descriptor may say where to sum and where to store.
        HW_TX_CSUM: bool = (12, 5, 1),
        /// The firmware deals with hardware errors.
        RAS_IMP: bool = (12, 12, 1),
    }

    mod reset_cmd[24] {
        RESET_FUNC: bool = (0, 7, 1),
        /// Of the rings alone.
        FUN_RESET_RCB: bool = (2, 1, 1),
        FUN_RESET_RCB_RETURN_STATUS: u8 = (8, 0, 8),
    }

    mod func_status_cmd[24] {
        DONE: bool = (16, 0, 1),
        MAIN: bool = (16, 1, 1),
    }

    /// Buffer sizes are in units of 128 bytes.
    mod pf_res_cmd[24] {
        TQP_NUM: u16 = (0, 0, 16),
        BUF_SIZE: u16 = (2, 0, 16),
        MSIXCAP_LOCALID_NUMBER_NIC: u16 = (6, 0, 16),
        PF_INTR_VECTOR_NUMBER_ROCE: u16 = (8, 0, 16),
    }

    /// It asks for 16 bytes of the board's settings.
    mod cfg_param[24] { OFFSET: u32 = (0, 20) }

    /// The first 16 of them.
    mod cfg_param_a[24] {
        TC_NUM: u8 = (9, 0, 8),
        TQP_DESC_N: u16 = (10, 0, 16),
        MEDIA_TP: u8 = (13, 0, 8),
        RX_BUF_LEN: u16 = (14, 0, 16),
        MAC_ADDR: bytes = (16, 0, 48),
        DEFAULT_SPEED: u8 = (22, 0, 8),
        RSS_SIZE: u8 = (23, 0, 8),
    }

    mod cfg_param_b[24] {
        SPEED_ABILITY: u8 = (12, 0, 8),
        UMV_TBL_SPACE: u16 = (14, 0, 16),
    }

    mod pf_rst_sync_cmd[24] { ALL_VF_READY: u8 = (0, 0, 8) }

    mod mac_reg_num[24] { COUNT: u32 = (0, 0, 32) }

    mod reg_num[24] { COUNT_32_BIT: u32 = (0, 0, 32) }

    /// It lies across the descriptors of its command.
    mod mac_stats[696] {
        TX_TOTAL_PKT_NUM: u64 = (152, 0, 64),
        TX_TOTAL_OCT_NUM: u64 = (160, 0, 64),
        TX_GOOD_PKT_NUM: u64 = (168, 0, 64),
        TX_GOOD_OCT_NUM: u64 = (184, 0, 64),
        TX_UNI_PKT_NUM: u64 = (200, 0, 64),
        TX_MULTI_PKT_NUM: u64 = (208, 0, 64),
        TX_BROAD_PKT_NUM: u64 = (216, 0, 64),
        RX_TOTAL_PKT_NUM: u64 = (360, 0, 64),
        RX_TOTAL_OCT_NUM: u64 = (368, 0, 64),
        RX_GOOD_PKT_NUM: u64 = (376, 0, 64),
        RX_GOOD_OCT_NUM: u64 = (392, 0, 64),
        RX_UNI_PKT_NUM: u64 = (408, 0, 64),
        RX_MULTI_PKT_NUM: u64 = (416, 0, 64),
        RX_BROAD_PKT_NUM: u64 = (424, 0, 64),
        RX_OVERSIZE_PKT_NUM: u64 = (440, 0, 64),
    }

    mod config_mac_mode_cmd[24] {
        TX_EN: bool = (6, 1),
        RX_EN: bool = (7, 1),
        APP_LP: bool = (15, 1),
    }

    mod link_status_cmd[24] { UP: bool = (0, 1) }

    mod config_max_frm_size_cmd[24] { MAX_FRM_SIZE: u16 = (0, 0, 16) }

    mod config_mac_speed_dup_cmd[24] { SPEED: u8 = (0, 6) }

    mod common_lb_cmd[24] {
        ENABLE: u8 = (1, 0, 8),
        DONE: bool = (2, 0, 1),
        SUCCESS: bool = (2, 1, 1),
    }

    mod tqp_stats[24] {
        INDEX: u32 = (0, 0, 32),
        /// Since the last query.
        PACKETS: u32 = (4, 0, 32),
    }

    mod cfg_com_tqp_queue_cmd[24] {
        TQP_ID: u16 = (0, 0, 16),
        ENABLE: bool = (4, 0, 1),
    }

    mod rss_config_cmd[24] {
        HASH_ALGO: u8 = (0, 4),
        /// Which 16 bytes of the key these are.
        HASH_KEY_OFFSET: u8 = (4, 4),
        HASH_KEY: bytes = (8, 0, 128),
    }

    /// The fragments' tuples serve all other IP packets too.
    mod rss_input_tuple_cmd[24] {
        IPV4_TCP_EN: u8 = (0, 0, 8),
        IPV4_UDP_EN: u8 = (1, 0, 8),
        IPV4_FRAGMENT_EN: u8 = (3, 0, 8),
        IPV6_TCP_EN: u8 = (4, 0, 8),
        IPV6_UDP_EN: u8 = (5, 0, 8),
        IPV6_FRAGMENT_EN: u8 = (7, 0, 8),
    }

    mod rss_ind_tbl_cmd[24] {
        START_TABLE_INDEX: u16 = (0, 0, 16),
        RSS_QID_L: bytes = (8, 0, 128),
    }

    mod promisc_cfg_cmd[24] {
        UC_RX_EN: bool = (2, 2, 1),
        MC_RX_EN: bool = (2, 3, 1),
        BC_RX_EN: bool = (2, 4, 1),
    }

    mod vport_vtag_rx_cfg_cmd[24] { REM_TAG2_EN: bool = (1, 1) }

    mod mac_vlan_tbl_entry_cmd[24] {
        RESP_CODE: u8 = (1, 0, 8),
        MAC_ADDR: bytes = (4, 0, 48),
    }

    mod umv_spc_alc_cmd[24] { SPACE_SIZE: u32 = (4, 0, 32) }

    mod vlan_filter_ctrl_cmd[24] {
        VLAN_TYPE: u8 = (0, 0, 8),
        VLAN_FE: u8 = (1, 0, 8),
    }

    mod vlan_filter_vf_cfg_cmd[24] {
        VLAN_ID: u16 = (0, 0, 16),
        /// It removes the VLAN.
        VLAN_CFG: u8 = (4, 0, 8),
    }

    mod ctrl_vector_chain_cmd[24] {
        INT_VECTOR_ID_L: u8 = (0, 0, 8),
        INT_CAUSE_NUM: u8 = (1, 0, 8),
        TQP_TYPE_AND_ID: bytes = (2, 0, 160),
    }

    mod tqp_type_and_id[2] {
        /// 0 for a send ring, and 1 for a receive ring.
        INT_TYPE: u8 = (0, 2),
        TQP_ID: u16 = (2, 11),
    }

    mod sfp_info_cmd[24] {
        /// In Mb/s.
        SPEED: u32 = (0, 0, 32),
        SPEED_ABILITY: u32 = (8, 0, 32),
        MODULE_TYPE: u32 = (12, 0, 32),
    }

    /// The offloads of a frame are in its first descriptor.
    mod txd[32] {
        ADDR: u64 = (0, 0, 64),
        VLAN_TAG: u16 = (8, 0, 16),
        SEND_SIZE: u16 = (10, 0, 16),
        L4T: u8 = (12, 2, 2),
        L3CS: bool = (12, 4, 1),
        L4CS: bool = (12, 5, 1),
        VLAN: bool = (12, 6, 1),
        TSO: bool = (12, 7, 1),
        /// With `HW_CS`, in units of 2 bytes.
        CSUM_START: u16 = (12, 8, 16),
        OUTER_VLAN_TAG: u16 = (16, 0, 16),
        OVLAN: bool = (20, 2, 1),
        TUNTYPE: u8 = (20, 4, 4),
        CSUM_OFFSET: u16 = (20, 8, 16),
        /// The frame ends here.
        FE: bool = (28, 4, 1),
        VLD: bool = (28, 8, 1),
        MSS: u16 = (30, 0, 14),
        HW_CS: bool = (30, 14, 1),
    }

    mod rxd[32] {
        ADDR: u64 = (0, 0, 64),
        L3ID: u8 = (8, 4, 4),
        L4ID: u8 = (8, 8, 4),
        /// Which of the two tags was stripped.
        STRP_TAGP: u8 = (8, 13, 2),
        L3E: bool = (8, 17, 1),
        L4E: bool = (8, 18, 1),
        PKT_LEN: u16 = (12, 0, 16),
        SIZE_IN_BUFFER: u16 = (14, 0, 16),
        RSS_HASH: u32 = (16, 0, 32),
        VLAN_TAG: u16 = (22, 0, 16),
        VLD: bool = (28, 4, 1),
        FE: bool = (28, 8, 1),
        /// The checksums have been looked at.
        L3L4P: bool = (28, 11, 1),
    }
}
