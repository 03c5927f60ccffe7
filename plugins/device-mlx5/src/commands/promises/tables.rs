//! What each type of flow table can do.

use mlx5_layout::*;

use crate::base::limits::*;

pub fn of_nic(page: &mut [u8]) {
    use flow_table_nic_cap::*;
    NIC_RX_MULTI_PATH_TIRS.set(page, true);
    NIC_RX_MULTI_PATH_TIRS_FTS.set(page, true);
    ALLOW_SNIFFER_AND_NIC_RX_SHARED_TIR.set(page, true);

    let frames = &mut [0; flow_table_prop_layout::SIZE];
    table_properties(frames);
    *FLOW_TABLE_PROPERTIES_NIC_RECEIVE_SNIFFER.of_mut(page) = *frames;
    *FLOW_TABLE_PROPERTIES_NIC_TRANSMIT_SNIFFER.of_mut(page) = *frames;
    rewrites_and_tunnels(frames);
    promise!(
        page,
        flow_table_nic_cap {
            ENCAP_GENERAL_HEADER: true,
            LOG_MAX_PACKET_REFORMAT_CONTEXT: LOG_REFORMATS,
            MAX_ENCAP_HEADER_SIZE: REFORMAT_BYTES.into(),
        }
    );
    promise!(
        frames,
        flow_table_prop_layout {
            REFORMAT: true,
            DECAP: true,
            REFORMAT_L3_TUNNEL_TO_L2: true,
            REFORMAT_L2_TO_L3_TUNNEL: true
        }
    );
    let fields = flow_table_prop_layout::FT_FIELD_SUPPORT.of_mut(frames);
    promise!(
        fields,
        flow_table_fields_supported {
            OUTER_VXLAN_VNI: true,
            OUTER_GRE_PROTOCOL: true,
            OUTER_GRE_KEY: true,
            OUTER_GENEVE_VNI: true,
            OUTER_GENEVE_OAM: true,
            OUTER_GENEVE_PROTOCOL_TYPE: true,
            OUTER_GENEVE_OPT_LEN: true,
        }
    );
    *FLOW_TABLE_PROPERTIES_NIC_RECEIVE.of_mut(page) = *frames;
    *FLOW_TABLE_PROPERTIES_NIC_TRANSMIT.of_mut(page) = *frames;

    let rdma = &mut [0; flow_table_prop_layout::SIZE];
    table_properties(rdma);
    let fields = flow_table_prop_layout::FT_FIELD_SUPPORT.of_mut(rdma);
    flow_table_fields_supported::BTH_DST_QP.set(fields, true);
    *FLOW_TABLE_PROPERTIES_NIC_TRANSMIT_RDMA.of_mut(page) = *rdma;
    // Linux makes no such tables without it, and uses it only with an eswitch.
    flow_table_prop_layout::TABLE_MISS_ACTION_DOMAIN.set(rdma, true);
    *FLOW_TABLE_PROPERTIES_NIC_RECEIVE_RDMA.of_mut(page) = *rdma;
    let opcode = flow_table_fields_supported_2::BTH_OPCODE;
    opcode.set(FT_FIELD_SUPPORT_2_NIC_RECEIVE_RDMA.of_mut(page), true);
    opcode.set(FT_FIELD_SUPPORT_2_NIC_TRANSMIT_RDMA.of_mut(page), true);
}

pub fn of_eswitch(page: &mut [u8]) {
    use flow_table_eswitch_cap::*;
    promise!(
        page,
        flow_table_eswitch_cap {
            // With these three, tc has chains and priorities.
            FDB_TO_VPORT_REG_C_ID: u8::MAX,
            FDB_MODIFY_HEADER_FWD_TO_TABLE: true,
            MULTI_FDB_ENCAP: true,
            FDB_IPV4_TTL_MODIFY: true,
            FDB_MULTI_PATH_TO_TABLE: true,
        }
    );
    let table = &mut [0; flow_table_prop_layout::SIZE];
    table_properties(table);
    rewrites_and_tunnels(table);
    promise!(
        table,
        flow_table_prop_layout {
            POP_VLAN: true,
            PUSH_VLAN: true,
            POP_VLAN_2: true,
            PUSH_VLAN_2: true
        }
    );
    *FLOW_TABLE_PROPERTIES_ESW_ACL_INGRESS.of_mut(page) = *table;
    *FLOW_TABLE_PROPERTIES_ESW_ACL_EGRESS.of_mut(page) = *table;
    promise!(
        table,
        flow_table_prop_layout {
            LOG_MAX_FT_SIZE: LOG_FORWARDING_TABLE_SIZE,
            IGNORE_FLOW_LEVEL: true,
            REFORMAT: true,
            DECAP: true,
            // The bridge tags frames with these.
            REFORMAT_INSERT: true,
            REFORMAT_REMOVE: true,
            REFORMAT_AND_FWD_TO_TABLE: true,
            // The driver wants these for frames that go back to the uplink.
            TERMINATION_TABLE: true,
            TERMINATION_TABLE_RAW_TRAFFIC: true,
        }
    );
    let fields = flow_table_prop_layout::FT_FIELD_SUPPORT.of_mut(table);
    flow_table_fields_supported::OUTER_VXLAN_VNI.set(fields, true);
    *FLOW_TABLE_PROPERTIES_NIC_ESW_FDB.of_mut(page) = *table;
}

fn rewrites_and_tunnels(properties: &mut [u8]) {
    flow_table_prop_layout::LOG_MAX_MODIFY_HEADER_CONTEXT.set(properties, LOG_REWRITES);
    flow_table_prop_layout::MAX_MODIFY_HEADER_ACTIONS.set(properties, REWRITE_ACTIONS);
    let fields = flow_table_prop_layout::FT_FIELD_SUPPORT.of_mut(properties);
    flow_table_fields_supported::INNER_IP_VERSION.set(fields, true);
}

fn table_properties(properties: &mut [u8]) {
    promise!(
        properties,
        flow_table_prop_layout {
            FT_SUPPORT: true,
            FLOW_COUNTER: true,
            // With these four, the driver chains verbs' and ethtool's tables before the netdev's.
            FLOW_MODIFY_EN: true,
            MODIFY_ROOT: true,
            IDENTIFIED_MISS_TABLE_MODE: true,
            FLOW_TABLE_MODIFY: true,
            MAX_FT_LEVEL: u8::MAX,
            LOG_MAX_FT_NUM: LOG_FLOW_TABLES,
            LOG_MAX_FT_SIZE: LOG_FLOW_TABLE_SIZE,
            LOG_MAX_FLOW: LOG_FLOWS,
            LOG_MAX_DESTINATION: LOG_FLOW_DESTINATIONS,
            LOG_MAX_FLOW_COUNTER: LOG_FLOW_DESTINATIONS,
        }
    );
    let fields = flow_table_prop_layout::FT_FIELD_SUPPORT.of_mut(properties);
    flow_table_fields_supported::OUTER_IP_VERSION.set(fields, true);
    flow_table_fields_supported::OUTER_IPV4_TTL.set(fields, true);
}
