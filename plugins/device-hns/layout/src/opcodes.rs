//! The numbers of the commands.

use wasmnic_spec::Layout;

use crate::capabilities::*;
use crate::commands::*;
use crate::ethernet::*;

pub struct Opcode {
    pub name: &'static str,
    pub number: u16,
    /// Of the data in each of its descriptors.
    pub layouts: &'static [Layout],
    /// It succeeds, and has no effect.
    pub is_ignored: bool,
}

macro_rules! opcodes {
    ($(
        $(#[$attribute:meta])*
        mod $kind:ident {
            $($name:ident = $number:literal $([$($layout:ident),+])?,)*
        } ignored {
            $($ignored:ident = $ignored_number:literal,)*
        }
    )*) => {$(
        $(#[$attribute])*
        pub mod $kind {
            $(pub const $name: u16 = $number;)*

            pub const ALL: &[super::Opcode] = &[
                $(super::Opcode {
                    name: stringify!($name),
                    number: $number,
                    layouts: &[$($(super::$layout::LAYOUT),+)?],
                    is_ignored: false,
                },)*
                $(super::Opcode {
                    name: stringify!($ignored),
                    number: $ignored_number,
                    layouts: &[],
                    is_ignored: true,
                },)*
            ];
        }
    )*};
}

opcodes! {
    mod ethernet_opcode {
        QUERY_FW_VER = 0x0001 [query_version_cmd],
        CFG_RST_TRIGGER = 0x0020 [reset_cmd],
        QUERY_FUNC_STATUS = 0x0022 [func_status_cmd],
        QUERY_PF_RSRC = 0x0023 [pf_res_cmd],
        GET_CFG_PARAM = 0x0025 [cfg_param],
        QUERY_VF_RST_RDY = 0x0027 [pf_rst_sync_cmd],
        QUERY_MAC_REG_NUM = 0x0033 [mac_reg_num],
        STATS_MAC_ALL = 0x0034,
        QUERY_REG_NUM = 0x0040 [reg_num],
        DFX_BD_NUM = 0x0043,
        QUERY_DEV_SPECS = 0x0050,
        CONFIG_MAC_MODE = 0x0301 [config_mac_mode_cmd],
        QUERY_LINK_STATUS = 0x0307 [link_status_cmd],
        CONFIG_MAX_FRM_SIZE = 0x0308 [config_max_frm_size_cmd],
        CONFIG_SPEED_DUP = 0x0309 [config_mac_speed_dup_cmd],
        COMMON_LOOPBACK = 0x0315 [common_lb_cmd],
        QUERY_TX_STATS = 0x0b03 [tqp_stats],
        QUERY_RX_STATS = 0x0b13 [tqp_stats],
        CFG_COM_TQP_QUEUE = 0x0b20 [cfg_com_tqp_queue_cmd],
        RSS_GENERIC_CONFIG = 0x0d01 [rss_config_cmd],
        RSS_INPUT_TUPLE = 0x0d02 [rss_input_tuple_cmd],
        RSS_INDIR_TABLE = 0x0d07 [rss_ind_tbl_cmd],
        CFG_PROMISC_MODE = 0x0e01 [promisc_cfg_cmd],
        VLAN_PORT_RX_CFG = 0x0f02 [vport_vtag_rx_cfg_cmd],
        MAC_VLAN_ADD = 0x1000 [mac_vlan_tbl_entry_cmd],
        MAC_VLAN_REMOVE = 0x1001 [mac_vlan_tbl_entry_cmd],
        MAC_VLAN_ALLOCATE = 0x1004 [umv_spc_alc_cmd],
        VLAN_FILTER_CTRL = 0x1100 [vlan_filter_ctrl_cmd],
        VLAN_FILTER_VF_CFG = 0x1102 [vlan_filter_vf_cfg_cmd],
        ADD_RING_TO_VECTOR = 0x1503 [ctrl_vector_chain_cmd],
        DEL_RING_TO_VECTOR = 0x1504 [ctrl_vector_chain_cmd],
        CLEAR_HW_RESOURCE = 0x700b,
        GET_SFP_INFO = 0x7104 [sfp_info_cmd],
    } ignored {
        GBL_RST_STATUS = 0x0021,
        PF_RST_DONE = 0x0026,
        MAC_TNL_INT_EN = 0x0311,
        CFG_MAC_PAUSE_EN = 0x0701,
        CFG_PFC_PAUSE_EN = 0x0702,
        CFG_MAC_PARA = 0x0703,
        PRI_TO_TC_MAPPING = 0x0709,
        QOS_MAP = 0x070a,
        TM_PG_TO_PRI_LINK = 0x0804,
        TM_QS_TO_PRI_LINK = 0x0805,
        TM_NQ_TO_QS_LINK = 0x0806,
        TM_PG_WEIGHT = 0x0809,
        TM_QS_WEIGHT = 0x080a,
        TM_PRI_WEIGHT = 0x080b,
        TM_PRI_C_SHAPPING = 0x080c,
        TM_PRI_P_SHAPPING = 0x080d,
        TM_PG_C_SHAPPING = 0x080e,
        TM_PG_P_SHAPPING = 0x080f,
        TM_PORT_SHAPPING = 0x0810,
        TM_PG_SCH_MODE_CFG = 0x0812,
        TM_PRI_SCH_MODE_CFG = 0x0813,
        TM_QS_SCH_MODE_CFG = 0x0814,
        TM_BP_TO_QSET_MAPPING = 0x0815,
        ETS_TC_WEIGHT = 0x0843,
        TX_BUFF_ALLOC = 0x0901,
        RX_PRIV_BUFF_ALLOC = 0x0902,
        RX_PRIV_WL_ALLOC = 0x0903,
        RX_COM_THRD_ALLOC = 0x0904,
        RX_COM_WL_ALLOC = 0x0905,
        SET_TQP_MAP = 0x0a01,
        TSO_GENERIC_CONFIG = 0x0c01,
        RSS_TC_MODE = 0x0d08,
        VLAN_PORT_TX_CFG = 0x0f01,
        MAC_VLAN_TYPE_ID = 0x1002,
        MAC_VLAN_INSERT = 0x1003,
        MAC_ETHTYPE_ADD = 0x1010,
        MAC_VLAN_SWITCH_PARAM = 0x1033,
        VLAN_FILTER_PF_CFG = 0x1101,
        CFG_PAUSE_STORM_PARA = 0x7019,
        IMP_COMPAT_CFG = 0x701a,
        LED_STATUS_CFG = 0xb000,
    }

    /// Of Ethernet's ring too. They are about errors of the hardware, which has none.
    mod error_opcode {} ignored {
        MAC_COMMON_INT_EN = 0x030e,
        TM_SCH_ECC_INT_EN = 0x0829,
        SSU_ECC_INT_CMD = 0x0989,
        SSU_COMMON_INT_CMD = 0x098c,
        PPU_MPF_ECC_INT_CMD = 0x0b40,
        PPU_MPF_OTHER_INT_CMD = 0x0b41,
        PPU_PF_OTHER_INT_CMD = 0x0b42,
        COMMON_ECC_INT_CFG = 0x1505,
        CONFIG_ROCEE_RAS_INT_EN = 0x1580,
        QUERY_CLEAR_ROCEE_RAS_INT = 0x1581,
        IGU_EGU_TNL_INT_EN = 0x1803,
        IGU_COMMON_INT_EN = 0x1806,
        TM_QCN_MEM_INT_CFG = 0x1a14,
        PPP_CMD0_INT_CMD = 0x2100,
        PPP_CMD1_INT_CMD = 0x2101,
        NCSI_INT_EN = 0x2401,
    }

    /// RoCE's ring also carries `QUERY_FW_VER` and `MAC_VLAN_SWITCH_PARAM`.
    mod roce_opcode {
        CFG_DCQCN_PARAM = 0x1a80 [dcqcn],
        CFG_LDCP_PARAM = 0x1a81 [ldcp],
        CFG_HC3_PARAM = 0x1a82 [hc3],
        CFG_DIP_PARAM = 0x1a83 [dcqcn],
        QUERY_HW_VER = 0x8000 [query_version],
        CFG_GLOBAL_PARAM = 0x8001 [cfg_global_param],
        QUERY_COUNTER = 0x8206,
        QUERY_PF_RES = 0x8400 [func_res_a, func_res_b],
        QUERY_PF_TIMER_RES = 0x8406 [pf_timer_res],
        QUERY_FUNC_INFO = 0x8407 [func_info],
        QUERY_PF_CAPS_NUM = 0x8408 [pf_caps_a, pf_caps_b, pf_caps_c, pf_caps_d, pf_caps_e, pf_caps_f],
        POST_MB = 0x8504 [post_mbox],
        QUERY_MB_ST = 0x8505 [mbox_status],
        FUNC_CLEAR = 0x8508 [func_clear],
        CFG_GMV_TBL = 0x850f [gmv_tb_a, gmv_tb_b],
    } ignored {
        ALLOC_VF_RES = 0x8401,
        CFG_EXT_LLM = 0x8403,
        CFG_ENTRY_SIZE = 0x8409,
        CFG_SMAC_TB = 0x8501,
        CFG_BT_ATTR = 0x8506,
        CLEAR_EXTDB_LIST_INFO = 0x850d,
        CFG_GMV_BT = 0x8510,
    }

    /// They ride in `POST_MB`. The ignored ones lend the device memory for its contexts.
    mod mailbox_opcode {
        CREATE_MPT = 0x0d,
        DESTROY_MPT = 0x0f,
        CREATE_CQC = 0x16,
        DESTROY_CQC = 0x17,
        MODIFY_QPC = 0x41,
        QUERY_QPC = 0x42,
        MODIFY_CQC = 0x52,
        QUERY_CQC = 0x53,
        QUERY_MPT = 0x62,
        CREATE_SRQ = 0x70,
        MODIFY_SRQC = 0x72,
        QUERY_SRQC = 0x73,
        DESTROY_SRQ = 0x74,
        CREATE_AEQC = 0x80,
        DESTROY_AEQC = 0x83,
        CREATE_CEQC = 0x90,
        DESTROY_CEQC = 0x93,
        QUERY_SCCC = 0xa2,
    } ignored {
        WRITE_QPC_BT0 = 0x00,
        WRITE_QPC_BT1 = 0x01,
        DESTROY_QPC_BT0 = 0x08,
        DESTROY_QPC_BT1 = 0x09,
        WRITE_CQC_BT0 = 0x10,
        WRITE_CQC_BT1 = 0x11,
        DESTROY_CQC_BT0 = 0x18,
        DESTROY_CQC_BT1 = 0x19,
        WRITE_MPT_BT0 = 0x20,
        WRITE_MPT_BT1 = 0x21,
        WRITE_CQC_TIMER_BT0 = 0x23,
        DESTROY_MPT_BT0 = 0x28,
        DESTROY_MPT_BT1 = 0x29,
        WRITE_SRQC_BT0 = 0x30,
        WRITE_SRQC_BT1 = 0x31,
        WRITE_QPC_TIMER_BT0 = 0x33,
        DESTROY_SRQC_BT0 = 0x38,
        DESTROY_SRQC_BT1 = 0x39,
        WRITE_SCCC_BT0 = 0xa5,
    }
}
