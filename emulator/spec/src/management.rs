//! The datagrams that manage an InfiniBand subnet, as byte, bit and width. Each starts with
//! [`crate::cm::mad`], which is followed by the headers of its class and then by its attribute.

use crate::Layout;

pub const SIZE: usize = 256;
/// Where the attribute starts, in all classes here but the administrator's.
pub const ATTRIBUTE_START: usize = 64;
pub const RECORD_START: usize = 56;
/// Of a subnet management attribute.
pub const ATTRIBUTE_SIZE: usize = 64;

pub mod class {
    pub const SUBNET: u8 = 0x01;
    pub const ADMINISTRATION: u8 = 0x03;
    pub const PERFORMANCE: u8 = 0x04;
    pub const DIRECTED: u8 = 0x81;
}

pub mod method {
    pub const GET: u8 = 0x01;
    pub const SET: u8 = 0x02;
    pub const TRAP: u8 = 0x05;
    pub const TRAP_REPRESS: u8 = 0x07;
    pub const GET_RESPONSE: u8 = 0x81;
}

pub mod attribute {
    pub const CLASS_PORT_INFO: u16 = 0x01;
    pub const NOTICE: u16 = 0x02;
    pub const NODE_DESCRIPTION: u16 = 0x10;
    pub const NODE_INFO: u16 = 0x11;
    pub const SWITCH_INFO: u16 = 0x12;
    pub const GUID_INFO: u16 = 0x14;
    pub const PORT_INFO: u16 = 0x15;
    pub const PARTITION_TABLE: u16 = 0x16;
    pub const LINEAR_TABLE: u16 = 0x19;
    pub const MULTICAST_TABLE: u16 = 0x1b;
    pub const SM_INFO: u16 = 0x20;

    pub const PORT_COUNTERS: u16 = 0x12;
    pub const EXTENDED_COUNTERS: u16 = 0x1d;

    pub const PATH_RECORD: u16 = 0x35;
    pub const MEMBER_RECORD: u16 = 0x38;
}

/// Each attribute after its class and id. Directed packets have those of the subnet's class.
pub const ATTRIBUTES: [(u8, u16, Layout); 15] = [
    (class::SUBNET, attribute::NOTICE, notice::LAYOUT),
    (class::SUBNET, attribute::NODE_DESCRIPTION, node_description::LAYOUT),
    (class::SUBNET, attribute::NODE_INFO, node_info::LAYOUT),
    (class::SUBNET, attribute::SWITCH_INFO, switch_info::LAYOUT),
    (class::SUBNET, attribute::GUID_INFO, guid_info::LAYOUT),
    (class::SUBNET, attribute::PORT_INFO, port_info::LAYOUT),
    (class::SUBNET, attribute::PARTITION_TABLE, partition_table::LAYOUT),
    (class::SUBNET, attribute::LINEAR_TABLE, linear_table::LAYOUT),
    (class::SUBNET, attribute::MULTICAST_TABLE, multicast_table::LAYOUT),
    (class::SUBNET, attribute::SM_INFO, sm_info::LAYOUT),
    (class::PERFORMANCE, attribute::CLASS_PORT_INFO, class_port_info::LAYOUT),
    (class::PERFORMANCE, attribute::PORT_COUNTERS, port_counters::LAYOUT),
    (class::PERFORMANCE, attribute::EXTENDED_COUNTERS, extended_counters::LAYOUT),
    (class::ADMINISTRATION, attribute::PATH_RECORD, path_record::LAYOUT),
    (class::ADMINISTRATION, attribute::MEMBER_RECORD, member_record::LAYOUT),
];

crate::layout! {
    /// A whole subnet management packet. All but the key is for directed ones.
    pub mod smp[256] {
        RETURNING: bool = (4, 0, 1),
        HOP_POINTER: u8 = (6, 0, 8),
        HOP_COUNT: u8 = (7, 0, 8),
        M_KEY: u64 = (24, 0, 64),
        /// Where the parts that are routed by LID begin and end.
        SLID: u16 = (32, 0, 16),
        DLID: u16 = (34, 0, 16),
        INITIAL_PATH: bytes = (128, 0, 512),
        RETURN_PATH: bytes = (192, 0, 512),
    }

    /// The start of a datagram to or from the subnet administrator.
    pub mod sa[56] {
        RMPP_TYPE: u8 = (25, 0, 8),
        RMPP_FLAGS: u8 = (26, 5, 3),
        RMPP_STATUS: u8 = (27, 0, 8),
        SEGMENT: u32 = (28, 0, 32),
        RECORD_WORDS: u16 = (44, 0, 16),
        COMPONENTS: u64 = (48, 0, 64),
    }

    pub mod notice[64] {
        GENERIC: bool = (0, 0, 1),
        KIND: u8 = (0, 1, 7),
        PRODUCER: u32 = (1, 0, 24),
        TRAP: u16 = (4, 0, 16),
        ISSUER: u16 = (6, 0, 16),
        /// In trap 128.
        SWITCH_LID: u16 = (10, 0, 16),
        /// In trap 144, as are the others.
        PORT_LID: u16 = (12, 0, 16),
        OTHER_CHANGES: bool = (15, 7, 1),
        CAPABILITIES: u32 = (16, 0, 32),
        NEW_DESCRIPTION: bool = (21, 7, 1),
    }

    pub mod node_description[64] { TEXT: bytes = (0, 0, 512) }

    pub mod node_info[40] {
        BASE_VERSION: u8 = (0, 0, 8),
        CLASS_VERSION: u8 = (1, 0, 8),
        NODE_TYPE: u8 = (2, 0, 8),
        PORTS: u8 = (3, 0, 8),
        SYSTEM_GUID: u64 = (4, 0, 64),
        NODE_GUID: u64 = (12, 0, 64),
        PORT_GUID: u64 = (20, 0, 64),
        PARTITION_CAP: u16 = (28, 0, 16),
        DEVICE_ID: u16 = (30, 0, 16),
        LOCAL_PORT: u8 = (36, 0, 8),
        VENDOR_ID: u32 = (37, 0, 24),
    }

    pub mod switch_info[20] {
        LINEAR_CAP: u16 = (0, 0, 16),
        MULTICAST_CAP: u16 = (4, 0, 16),
        LINEAR_TOP: u16 = (6, 0, 16),
        LIFE_TIME: u8 = (11, 0, 5),
        PORT_STATE_CHANGE: bool = (11, 5, 1),
    }

    pub mod guid_info[64] { GUIDS: bytes = (0, 0, 512) }

    pub mod port_info[64] {
        M_KEY: u64 = (0, 0, 64),
        GID_PREFIX: u64 = (8, 0, 64),
        LID: u16 = (16, 0, 16),
        SM_LID: u16 = (18, 0, 16),
        CAPABILITIES: u32 = (20, 0, 32),
        M_KEY_LEASE: u16 = (26, 0, 16),
        LOCAL_PORT: u8 = (28, 0, 8),
        WIDTH_ENABLED: u8 = (29, 0, 8),
        WIDTH_SUPPORTED: u8 = (30, 0, 8),
        WIDTH_ACTIVE: u8 = (31, 0, 8),
        SPEED_SUPPORTED: u8 = (32, 0, 4),
        STATE: u8 = (32, 4, 4),
        PHYSICAL_STATE: u8 = (33, 0, 4),
        DOWN_DEFAULT: u8 = (33, 4, 4),
        M_KEY_PROTECTION: u8 = (34, 0, 2),
        LMC: u8 = (34, 5, 3),
        SPEED_ACTIVE: u8 = (35, 0, 4),
        SPEED_ENABLED: u8 = (35, 4, 4),
        NEIGHBOUR_MTU: u8 = (36, 0, 4),
        SM_SERVICE_LEVEL: u8 = (36, 4, 4),
        LANE_CAP: u8 = (37, 0, 4),
        MTU_CAP: u8 = (41, 4, 4),
        STALL_COUNT: u8 = (42, 0, 3),
        QUEUE_LIFE: u8 = (42, 3, 5),
        OPERATIONAL_LANES: u8 = (43, 0, 4),
        M_KEY_VIOLATIONS: u16 = (44, 0, 16),
        P_KEY_VIOLATIONS: u16 = (46, 0, 16),
        Q_KEY_VIOLATIONS: u16 = (48, 0, 16),
        GUID_CAP: u8 = (50, 0, 8),
        REREGISTER: bool = (51, 0, 1),
        SUBNET_TIMEOUT: u8 = (51, 3, 5),
        RESPONSE_TIME: u8 = (52, 3, 5),
        ERROR_THRESHOLDS: u8 = (53, 0, 8),
        EXTENDED_SPEED_ACTIVE: u8 = (62, 0, 4),
        EXTENDED_SPEED_SUPPORTED: u8 = (62, 4, 4),
        EXTENDED_SPEED_ENABLED: u8 = (63, 3, 5),
    }

    pub mod partition_table[64] { KEYS: bytes = (0, 0, 512) }

    /// A port for each of 64 LIDs.
    pub mod linear_table[64] { PORTS: bytes = (0, 0, 512) }

    /// A mask of 16 ports for each of 32 LIDs.
    pub mod multicast_table[64] { MASKS: bytes = (0, 0, 512) }

    pub mod sm_info[21] {
        GUID: u64 = (0, 0, 64),
        SM_KEY: u64 = (8, 0, 64),
        ACTIVITY: u32 = (16, 0, 32),
        PRIORITY: u8 = (20, 0, 4),
        STATE: u8 = (20, 4, 4),
    }

    pub mod class_port_info[8] {
        BASE_VERSION: u8 = (0, 0, 8),
        CLASS_VERSION: u8 = (1, 0, 8),
        CAPABILITIES: u16 = (2, 0, 16),
        RESPONSE_TIME: u8 = (7, 3, 5),
    }

    /// Data counts in words of four bytes.
    pub mod port_counters[40] {
        PORT: u8 = (1, 0, 8),
        SELECTION: u16 = (2, 0, 16),
        LINK_DOWNED: u8 = (7, 0, 8),
        RECEIVE_ERRORS: u16 = (8, 0, 16),
        RELAY_ERRORS: u16 = (12, 0, 16),
        DISCARDS: u16 = (14, 0, 16),
        SENT_DATA: u32 = (24, 0, 32),
        RECEIVED_DATA: u32 = (28, 0, 32),
        SENT_PACKETS: u32 = (32, 0, 32),
        RECEIVED_PACKETS: u32 = (36, 0, 32),
    }

    pub mod extended_counters[72] {
        PORT: u8 = (1, 0, 8),
        SELECTION: u16 = (2, 0, 16),
        SENT_DATA: u64 = (8, 0, 64),
        RECEIVED_DATA: u64 = (16, 0, 64),
        SENT_PACKETS: u64 = (24, 0, 64),
        RECEIVED_PACKETS: u64 = (32, 0, 64),
        SENT_UNICAST: u64 = (40, 0, 64),
        RECEIVED_UNICAST: u64 = (48, 0, 64),
        SENT_MULTICAST: u64 = (56, 0, 64),
        RECEIVED_MULTICAST: u64 = (64, 0, 64),
    }

    pub mod path_record[64] {
        SERVICE_ID: u64 = (0, 0, 64),
        DGID: bytes = (8, 0, 128),
        SGID: bytes = (24, 0, 128),
        DLID: u16 = (40, 0, 16),
        SLID: u16 = (42, 0, 16),
        FLOW_LABEL: u32 = (44, 4, 20),
        HOP_LIMIT: u8 = (47, 0, 8),
        TRAFFIC_CLASS: u8 = (48, 0, 8),
        PARTITION_KEY: u16 = (50, 0, 16),
        SERVICE_LEVEL: u8 = (53, 4, 4),
        MTU: u8 = (54, 2, 6),
        RATE: u8 = (55, 2, 6),
        PACKET_LIFE: u8 = (56, 2, 6),
    }

    pub mod member_record[52] {
        MGID: bytes = (0, 0, 128),
        PORT_GID: bytes = (16, 0, 128),
        QUEUE_KEY: u32 = (32, 0, 32),
        MLID: u16 = (36, 0, 16),
        MTU: u8 = (38, 2, 6),
        PARTITION_KEY: u16 = (40, 0, 16),
        RATE: u8 = (42, 2, 6),
        SERVICE_LEVEL: u8 = (44, 0, 4),
        JOIN_STATE: u8 = (48, 4, 4),
    }
}
