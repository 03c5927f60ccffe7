//! Flow tables, what their entries match, and what they do.

wasmnic_spec::layouts! {
    BigEndian:

    /// Where the commands of flow steering name their table.
    mod flow_table_in[0x40] {
        TABLE_TYPE: u8 = (0x80, 8),
        TABLE_ID: u32 = (0xa8, 24),
    }

    mod flow_table_context[0x28] {
        REFORMAT_EN: ignored = (0x0, 1),
        DECAP_EN: ignored = (0x1, 1),
        TERMINATION_TABLE: ignored = (0x3, 1),
        TABLE_MISS_ACTION: u8 = (0x4, 4),
        LEVEL: u8 = (0x8, 8),
        LOG_SIZE: u8 = (0x18, 8),
        TABLE_MISS_ID: u32 = (0x28, 24),
    }

    mod create_flow_table_in[0x40] { FLOW_TABLE_CONTEXT: [flow_table_context] = (0xc0, 320) }

    mod modify_flow_table_in[0x40] {
        MISS_TABLE_ID: ignored = (0x7f, 1),
        FLOW_TABLE_CONTEXT: [flow_table_context] = (0xc0, 320),
    }

    mod query_flow_table_out[0x40] { FLOW_TABLE_CONTEXT: [flow_table_context] = (0xc0, 320) }

    /// QUERY_FLOW_GROUP answers in the same places.
    mod create_flow_group_in[0x400] {
        START_FLOW_INDEX: u32 = (0xe0, 32),
        END_FLOW_INDEX: u32 = (0x120, 32),
        /// Bit `n` enables the `n`th part of the criteria.
        MATCH_CRITERIA_ENABLE: u8 = (0x1f8, 8),
        MATCH_CRITERIA: bytes = (0x200, 4096),
    }

    /// Also what QUERY_FLOW_GROUP takes.
    mod destroy_flow_group_in[0x40] { GROUP_ID: u32 = (0xc0, 32) }

    mod set_fte_in[0x340] {
        IGNORE_FLOW_LEVEL: bool = (0xc0, 1),
        MODIFY_ENABLE_MASK: ignored = (0xd8, 8),
        FLOW_INDEX: u32 = (0x100, 32),
        FLOW_CONTEXT: [flow_context] = (0x200, 0x1800),
    }

    /// Also what QUERY_FLOW_TABLE_ENTRY takes.
    mod delete_fte_in[0x40] { FLOW_INDEX: u32 = (0x100, 32) }

    mod query_fte_out[0x340] { FLOW_CONTEXT: [flow_context] = (0x200, 0x1800) }

    mod flow_context[0x300] {
        PUSH_VLAN: bytes = (0x0, 32),
        GROUP_ID: u32 = (0x20, 32),
        FLOW_TAG: u32 = (0x48, 24),
        ACTION: bytes = (0x70, 16),
        FLOW_SOURCE: ignored = (0x82, 2),
        DESTINATION_LIST_SIZE: u32 = (0x88, 24),
        FLOW_COUNTER_LIST_SIZE: u32 = (0xa8, 24),
        PACKET_REFORMAT_ID: u32 = (0xc0, 32),
        MODIFY_HEADER_ID: u32 = (0xe0, 32),
        PUSH_VLAN_2: bytes = (0x100, 32),
        MATCH_VALUE: bytes = (0x200, 4096),
        /// The destinations, then the counters.
        DESTINATION: bytes = (0x1800, 0),
    }

    mod flow_context_action[0x2] {
        VLAN_PUSH_2: bool = (4, 1),
        VLAN_POP_2: bool = (5, 1),
        VLAN_PUSH: bool = (7, 1),
        VLAN_POP: bool = (8, 1),
        MOD_HDR: bool = (9, 1),
        DECAP: bool = (10, 1),
        PACKET_REFORMAT: bool = (11, 1),
        COUNT: bool = (12, 1),
        FWD_DEST: bool = (13, 1),
        DROP: bool = (14, 1),
        ALLOW: bool = (15, 1),
    }

    mod dest_format_struct[0x8] {
        DESTINATION_TYPE: u8 = (0x0, 8),
        DESTINATION_ID: u32 = (0x8, 24),
    }

    /// In units of 128.
    mod alloc_flow_counter_in[0x10] { FLOW_COUNTER_BULK: u8 = (0x78, 8) }

    mod flow_counter_list[0x8] { FLOW_COUNTER_ID: u32 = (0x0, 32) }

    mod alloc_modify_header_context_in[0x10] {
        TABLE_TYPE: u8 = (0x60, 8),
        NUM_OF_ACTIONS: u8 = (0x78, 8),
        ACTIONS: bytes = (0x80, 0),
    }

    /// Where its allocation answers, and its deallocation asks.
    mod modify_header_context[0x10] { MODIFY_HEADER_ID: u32 = (0x40, 32) }

    /// An action that adds has no offset and no length.
    mod set_action_in[0x8] {
        ACTION_TYPE: u8 = (0x0, 4),
        FIELD: u16 = (0x4, 12),
        OFFSET: u8 = (0x13, 5),
        /// 0 stands for 32.
        LENGTH: u8 = (0x1b, 5),
        DATA: u32 = (0x20, 32),
    }

    mod copy_action_in[0x8] {
        SRC_FIELD: u16 = (0x4, 12),
        SRC_OFFSET: u8 = (0x13, 5),
        DST_FIELD: u16 = (0x24, 12),
        DST_OFFSET: u8 = (0x33, 5),
    }

    mod alloc_packet_reformat_context_in[0x22] {
        REFORMAT_TYPE: u8 = (0xe0, 8),
        /// What an offset counts from.
        REFORMAT_PARAM_0: u8 = (0xec, 4),
        REFORMAT_DATA_SIZE: u16 = (0xf6, 10),
        REFORMAT_PARAM_1: u8 = (0x100, 8),
        REFORMAT_DATA: bytes = (0x110, 0),
    }

    /// Where its allocation answers, and its deallocation asks.
    mod packet_reformat_context[0x10] { PACKET_REFORMAT_ID: u32 = (0x40, 32) }

    mod fte_match_param[0x200] {
        OUTER_HEADERS: bytes = (0x0, 512),
        MISC_PARAMETERS: bytes = (0x200, 512),
        INNER_HEADERS: bytes = (0x400, 512),
        MISC_PARAMETERS_2: bytes = (0x600, 512),
    }

    /// From the last register to the first.
    mod fte_match_set_misc2[0x40] { METADATA_REG_C: bytes = (0x80, 256) }

    mod fte_match_set_lyr_2_4[0x40] {
        SMAC: u64 = (0x0, 48),
        ETHERTYPE: u16 = (0x30, 16),
        DMAC: u64 = (0x40, 48),
        FIRST_VLAN: u16 = (0x70, 16),
        IP_PROTOCOL: u8 = (0x80, 8),
        TRAFFIC_CLASS: u8 = (0x88, 8),
        CVLAN_TAG: bool = (0x90, 1),
        SVLAN_TAG: bool = (0x91, 1),
        FRAG: bool = (0x92, 1),
        IP_VERSION: u8 = (0x93, 4),
        TCP_FLAGS: u16 = (0x97, 9),
        TCP_SPORT: u16 = (0xa0, 16),
        TCP_DPORT: u16 = (0xb0, 16),
        TTL_HOPLIMIT: u8 = (0xd8, 8),
        UDP_SPORT: u16 = (0xe0, 16),
        UDP_DPORT: u16 = (0xf0, 16),
        SRC_IPV4_SRC_IPV6: bytes = (0x100, 128),
        DST_IPV4_DST_IPV6: bytes = (0x180, 128),
    }

    mod fte_match_set_misc[0x40] {
        SOURCE_SQN: u32 = (0x8, 24),
        SOURCE_PORT: u16 = (0x30, 16),
        GRE_PROTOCOL: u16 = (0x70, 16),
        GRE_KEY: u32 = (0x80, 32),
        VXLAN_VNI: u32 = (0xa0, 24),
        BTH_OPCODE: u8 = (0xb8, 8),
        GENEVE_VNI: u32 = (0xc0, 24),
        OUTER_IPV6_FLOW_LABEL: u32 = (0xec, 20),
        INNER_IPV6_FLOW_LABEL: u32 = (0x10c, 20),
        GENEVE_PROTOCOL_TYPE: u16 = (0x130, 16),
        BTH_DST_QP: u32 = (0x148, 24),
        GENEVE_OAM: bool = (0xdf, 1),
        GENEVE_OPT_LEN: u8 = (0x12a, 6),
    }
}
