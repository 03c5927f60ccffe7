//! Ethernet, IP, TCP and UDP headers, as bit offset and width.

pub mod ethertype {
    pub const IPV4: u16 = 0x0800;
    pub const IPV6: u16 = 0x86dd;
    /// In a tunnel: a whole frame follows.
    pub const ETHERNET: u16 = 0x6558;
    pub const CUSTOMER_VLAN: u16 = 0x8100;
    pub const SERVICE_VLAN: u16 = 0x88a8;
    /// RoCEv1: a GRH follows.
    pub const ROCE: u16 = 0x8915;
    pub const MAC_CONTROL: u16 = 0x8808;
    pub const MPLS: u16 = 0x8847;
    pub const MPLS_MULTICAST: u16 = 0x8848;
    /// IEC 62439-3's redundancy tag, and its first version.
    pub const HSR: u16 = 0x892f;
    pub const HSR_VERSION_0: u16 = 0x88fb;
    pub const NETWORK_SERVICE_HEADER: u16 = 0x894f;
}

pub mod protocol {
    pub const HOP_BY_HOP: u8 = 0;
    pub const IPV4: u8 = 4;
    pub const TCP: u8 = 6;
    pub const UDP: u8 = 17;
    /// Only in a GRH: InfiniBand's base transport header.
    pub const BTH: u8 = 0x1b;
    pub const IPV6: u8 = 41;
    pub const ROUTING: u8 = 43;
    pub const FRAGMENT: u8 = 44;
    pub const GRE: u8 = 47;
    pub const ESP: u8 = 50;
    pub const AH: u8 = 51;
    pub const DESTINATION_OPTIONS: u8 = 60;
}

crate::layout! {
    pub mod ethernet[14] {
        DESTINATION: u64 = (0, 48),
        SOURCE: u64 = (48, 48),
        ETHERTYPE: u16 = (96, 16),
    }

    /// What follows a VLAN ethertype.
    pub mod vlan[4] {
        TAG: u16 = (0, 16),
        ETHERTYPE: u16 = (16, 16),
    }

    pub mod vlan_tag[2] {
        PRIORITY: u8 = (0, 3),
        DROP_ELIGIBLE: bool = (3, 1),
        ID: u16 = (4, 12),
    }

    pub mod mpls[4] { BOTTOM_OF_STACK: bool = (23, 1) }

    /// What follows an HSR ethertype.
    pub mod hsr[6] { ETHERTYPE: u16 = (32, 16) }

    pub mod network_service_header[8] {
        WORDS: u8 = (10, 6),
        NEXT_PROTOCOL: u8 = (24, 8),
    }

    pub mod mac_control[2] { OPCODE: u16 = (0, 16) }

    /// IEEE 802.3x. A quantum is 512 bit times.
    pub mod pause[4] {
        OPCODE: u16 = (0, 16),
        QUANTA: u16 = (16, 16),
    }

    /// IEEE 802.1Qbb.
    pub mod pfc[20] {
        OPCODE: u16 = (0, 16),
        PRIORITIES: u8 = (24, 8),
        QUANTA_0: u16 = (32, 16),
        QUANTA_1: u16 = (48, 16),
        QUANTA_2: u16 = (64, 16),
        QUANTA_3: u16 = (80, 16),
        QUANTA_4: u16 = (96, 16),
        QUANTA_5: u16 = (112, 16),
        QUANTA_6: u16 = (128, 16),
        QUANTA_7: u16 = (144, 16),
    }

    pub mod vxlan[8] { NETWORK: u32 = (32, 24) }

    pub mod geneve[8] {
        VERSION: u8 = (0, 2),
        OPTION_WORDS: u8 = (2, 6),
        IS_CONTROL: bool = (8, 1),
        ETHERTYPE: u16 = (16, 16),
        NETWORK: u32 = (32, 24),
    }

    /// Each of its flags announces one more word.
    pub mod gre[4] {
        HAS_CHECKSUM: bool = (0, 1),
        HAS_ROUTING: bool = (1, 1),
        HAS_KEY: bool = (2, 1),
        HAS_SEQUENCE: bool = (3, 1),
        VERSION: u8 = (13, 3),
        ETHERTYPE: u16 = (16, 16),
    }

    pub mod traffic_class[1] {
        DSCP: u8 = (0, 6),
        ECN: u8 = (6, 2),
    }

    pub mod ipv4[20] {
        VERSION: u8 = (0, 4),
        HEADER_WORDS: u8 = (4, 4),
        TRAFFIC_CLASS: u8 = (8, 8),
        TOTAL_LENGTH: u16 = (16, 16),
        IDENTIFICATION: u16 = (32, 16),
        DONT_FRAGMENT: bool = (49, 1),
        MORE_FRAGMENTS: bool = (50, 1),
        FRAGMENT_OFFSET: u16 = (51, 13),
        TIME_TO_LIVE: u8 = (64, 8),
        PROTOCOL: u8 = (72, 8),
        CHECKSUM: u16 = (80, 16),
        SOURCE: u32 = (96, 32),
        DESTINATION: u32 = (128, 32),
    }

    pub mod ipv6[40] {
        VERSION: u8 = (0, 4),
        TRAFFIC_CLASS: u8 = (4, 8),
        FLOW_LABEL: u32 = (12, 20),
        PAYLOAD_LENGTH: u16 = (32, 16),
        NEXT_HEADER: u8 = (48, 8),
        HOP_LIMIT: u8 = (56, 8),
        SOURCE: bytes = (64, 128),
        DESTINATION: bytes = (192, 128),
    }

    pub mod ipv6_extension[8] {
        NEXT_HEADER: u8 = (0, 8),
        /// In units of eight bytes, after the first eight.
        LENGTH: u8 = (8, 8),
    }

    pub mod ipv6_routing[8] {
        KIND: u8 = (16, 8),
        SEGMENTS_LEFT: u8 = (24, 8),
        /// Only RPL's: the bytes that its last address shares with the IPv6 header's, and omits.
        LAST_ELIDED: u8 = (36, 4),
        /// Only RPL's: the bytes after its last address.
        PADDING: u8 = (40, 4),
    }

    /// A hop-by-hop header that holds nothing but RFC 2675's option.
    pub mod ipv6_jumbo[8] {
        LENGTH: u8 = (8, 8),
        OPTION: u8 = (16, 8),
    }

    pub mod esp[8] { SECURITY_INDEX: u32 = (0, 32) }

    pub mod ah[12] { SECURITY_INDEX: u32 = (32, 32) }

    pub mod udp[8] {
        SOURCE_PORT: u16 = (0, 16),
        DESTINATION_PORT: u16 = (16, 16),
        LENGTH: u16 = (32, 16),
        CHECKSUM: u16 = (48, 16),
    }

    pub mod tcp[20] {
        SOURCE_PORT: u16 = (0, 16),
        DESTINATION_PORT: u16 = (16, 16),
        SEQUENCE: u32 = (32, 32),
        ACKNOWLEDGEMENT: u32 = (64, 32),
        HEADER_WORDS: u8 = (96, 4),
        FLAGS: u16 = (103, 9),
        WINDOW: u16 = (112, 16),
        CHECKSUM: u16 = (128, 16),
    }
}

pub mod tcp_flag {
    pub const FIN: u16 = 0x01;
    pub const SYN: u16 = 0x02;
    pub const RST: u16 = 0x04;
    pub const PSH: u16 = 0x08;
    pub const ACK: u16 = 0x10;
    pub const URG: u16 = 0x20;
    pub const CWR: u16 = 0x80;
}

/// The ECN value that marks congestion.
pub const CONGESTION_EXPERIENCED: u8 = 3;
