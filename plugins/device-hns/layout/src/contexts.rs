//! The contexts of RoCE's objects, which travel by mailbox.
//!
//! A `*_BA` field is the address of a page table, in units of 8 bytes. A `*_HOP_NUM` is its number
//! of levels, and a `*_PG_SZ` the logarithm of a page size, less 12.

wasmnic_spec::layouts! {
    LittleEndian:

    mod qpc[512] {
        TST: u8 = (0, 3),
        SGE_SHIFT: u8 = (3, 5),
        WQE_SGE_BA: u64 = (32, 61),
        SQ_HOP_NUM: u8 = (93, 2),
        WQE_SGE_BA_PG_SZ: u8 = (96, 4),
        WQE_SGE_BUF_PG_SZ: u8 = (100, 4),
        PD: u32 = (104, 24),
        RQ_HOP_NUM: u8 = (128, 2),
        SGE_HOP_NUM: u8 = (130, 2),
        /// The logarithm of the number of segments in a receive entry.
        RQWS: u8 = (132, 4),
        SQ_SHIFT: u8 = (136, 4),
        RQ_SHIFT: u8 = (140, 4),
        GMV_IDX: u16 = (144, 16),
        HOPLIMIT: u8 = (160, 8),
        TC: u8 = (168, 8),
        VLAN_ID: ignored = (176, 12),
        MTU: u8 = (188, 4),
        FL: u32 = (192, 20),
        SL: u8 = (212, 4),
        /// The ACK timeout.
        AT: u8 = (219, 5),
        DGID: bytes = (224, 128),
        DMAC: bytes = (352, 48),
        UDPSPN: u16 = (400, 16),
        DQPN: u32 = (416, 24),
        LP_PKTN_INI: ignored = (444, 4),
        CONG_ALGO_TMPL_ID: ignored = (448, 8),
        QP_ST: u8 = (477, 3),
        QKEY_XRCD: u32 = (480, 32),
        RQ_RECORD_EN: bool = (512, 1),
        /// In units of 2 bytes.
        RQ_DB_RECORD_ADDR: u64 = (513, 63),
        SRQN: u32 = (576, 24),
        SRQ_EN: bool = (600, 1),
        RRE: bool = (601, 1),
        RWE: bool = (602, 1),
        ATE: bool = (603, 1),
        EXT_ATE: ignored = (605, 1),
        RX_CQN: u32 = (608, 24),
        /// It is the target of an XRC connection.
        XRC_QP_TYPE: bool = (632, 1),
        MIN_RNR_TIME: u8 = (635, 5),
        RQ_PRODUCER_IDX: u16 = (640, 16),
        RQ_CUR_BLK_ADDR: ignored = (672, 52),
        RQ_NXT_BLK_ADDR: ignored = (768, 52),
        INV_CREDIT: ignored = (832, 1),
        RX_REQ_EPSN: u32 = (840, 24),
        TRRL_BA: ignored = (1040, 60),
        RR_MAX: u8 = (1100, 3),
        RAQ_PSN: ignored = (1184, 24),
        SQ_PRODUCER_IDX: u16 = (1248, 16),
        SQ_CUR_BLK_ADDR: ignored = (1280, 52),
        LP_SGEN_INI: ignored = (1334, 2),
        /// The logarithm of the number of packets from one AckReq to the next.
        ACK_REQ_FREQ: u8 = (1344, 6),
        /// It may post fast registrations.
        FRE: bool = (1351, 1),
        SQ_CUR_PSN: u32 = (1352, 24),
        SQ_CUR_SGE_BLK_ADDR: ignored = (1408, 52),
        SQ_MAX_PSN: ignored = (1544, 24),
        IRRL_BA: ignored = (1600, 58),
        RMT_E2E: ignored = (1660, 1),
        SR_MAX: u8 = (1661, 3),
        RETRY_NUM_INIT: u8 = (1688, 3),
        RETRY_CNT: ignored = (1693, 3),
        RETRY_MSG_PSN: ignored = (1744, 24),
        RETRY_MSG_FPKT_PSN: ignored = (1768, 24),
        RX_SQ_CUR_BLK_ADDR: ignored = (1792, 52),
        RX_ACK_EPSN: ignored = (1920, 24),
        RNR_NUM_INIT: u8 = (1944, 3),
        RNR_CNT: ignored = (1947, 3),
        TX_CQN: u32 = (1984, 24),
        /// Only the requests that ask for it are signalled.
        SIG_TYPE: bool = (2008, 1),
        EXT: [qpcex] = (2048, 2048),
    }

    /// The half of a queue pair's context that hip09 added.
    mod qpcex[256] {
        /// The algorithm moves a window, and not a rate.
        CONG_ALG_SEL: bool = (0, 1),
        /// It is HC3, and not LDCP.
        CONG_ALG_SUB_SEL: bool = (1, 1),
        DIP_CTX_IDX_VLD: bool = (2, 1),
        DIP_CTX_IDX: u32 = (3, 20),
        /// The window selection, `wnd_mode_sel`: the window has no limit.
        SQ_RQ_NOT_FORBID_EN: bool = (23, 1),
    }

    mod cqc[64] {
        CQ_ST: ignored = (0, 2),
        ARM_ST: u8 = (6, 2),
        SHIFT: u8 = (8, 5),
        CEQN: u32 = (15, 9),
        CQN: ignored = (32, 24),
        CQE_SIZE: u8 = (59, 2),
        CQE_CUR_BLK_ADDR: ignored = (64, 52),
        CQE_HOP_NUM: u8 = (126, 2),
        CQE_NEX_BLK_ADDR: ignored = (128, 52),
        CQE_BAR_PG_SZ: u8 = (184, 4),
        CQE_BUF_PG_SZ: u8 = (188, 4),
        CQ_PRODUCER_IDX: u32 = (192, 24),
        CQ_CONSUMER_IDX: u32 = (224, 24),
        CQE_BA: u64 = (256, 61),
        DB_RECORD_EN: bool = (320, 1),
        /// In units of 2 bytes.
        CQE_DB_RECORD_ADDR: u64 = (321, 63),
        CQ_MAX_CNT: u16 = (416, 16),
        /// In microseconds.
        CQ_PERIOD: u16 = (432, 16),
    }

    mod srqc[64] {
        SRQ_ST: ignored = (0, 2),
        WQE_HOP_NUM: u8 = (2, 2),
        SHIFT: u8 = (4, 4),
        SRQN: ignored = (8, 24),
        LIMIT_WL: u16 = (32, 16),
        XRCD: u32 = (64, 24),
        WQE_BT_BA: u64 = (128, 61),
        /// It belongs to an XRC domain.
        SRQ_TYPE: bool = (191, 1),
        PD: u32 = (192, 24),
        RQWS: u8 = (216, 4),
        IDX_BT_BA: u64 = (224, 61),
        IDX_CUR_BLK_ADDR: ignored = (288, 52),
        IDX_HOP_NUM: u8 = (342, 2),
        IDX_BA_PG_SZ: u8 = (344, 4),
        IDX_BUF_PG_SZ: u8 = (348, 4),
        IDX_NXT_BLK_ADDR: ignored = (352, 52),
        XRC_CQN: u32 = (416, 24),
        WQE_BA_PG_SZ: u8 = (440, 4),
        WQE_BUF_PG_SZ: u8 = (444, 4),
        DB_RECORD_EN: bool = (448, 1),
        /// In units of 2 bytes.
        DB_RECORD_ADDR: u64 = (449, 63),
    }

    /// A memory key.
    mod mpt[64] {
        ST: u8 = (0, 2),
        PBL_HOP_NUM: u8 = (2, 2),
        PBL_BA_PG_SZ: u8 = (4, 4),
        PD: u32 = (8, 24),
        RA_EN: ignored = (32, 1),
        R_INV_EN: bool = (33, 1),
        BIND_EN: ignored = (35, 1),
        ATOMIC_EN: bool = (36, 1),
        RR_EN: bool = (37, 1),
        RW_EN: bool = (38, 1),
        LW_EN: bool = (39, 1),
        /// It takes fast registrations.
        FRE: bool = (64, 1),
        /// Its addresses are bus addresses.
        PA: bool = (65, 1),
        BPD: ignored = (69, 1),
        /// `PA0` and `PA1` are its first pages.
        INNER_PA_VLD: bool = (71, 1),
        LEN: u64 = (128, 64),
        LKEY: u32 = (192, 32),
        VA: u64 = (224, 64),
        PBL_SIZE: u32 = (288, 32),
        PBL_BA: u64 = (320, 61),
        /// In units of 64 bytes.
        PA0: u64 = (384, 58),
        PA1: u64 = (448, 58),
        PBL_BUF_PG_SZ: u8 = (508, 4),
    }

    mod eqc[64] {
        EQ_ST: ignored = (0, 2),
        EQE_HOP_NUM: u8 = (2, 2),
        ARM_ST: u8 = (6, 2),
        EQN: ignored = (8, 8),
        EQE_BA_PG_SZ: u8 = (32, 4),
        EQE_BUF_PG_SZ: u8 = (36, 4),
        EQE_BA: u64 = (128, 61),
        SHIFT: u8 = (192, 8),
        CUR_EQE_BA: ignored = (208, 52),
        NEX_EQE_BA: ignored = (288, 52),
        EQE_SIZE: u8 = (340, 2),
    }
}
