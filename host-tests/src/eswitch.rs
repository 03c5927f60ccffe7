//! A manager with subfunctions, and one forwarding table that goes by IPv4 destinations.

use mlx5_layout::*;
use wasmnic::{Kin, NicId};

use crate::driver::Driver;
use crate::network::Network;
use crate::opcode::*;

const FDB: u8 = 4;
const LOG_ENTRIES: u8 = 17;
const OUTER_HEADERS: u8 = 1;
const UP: u8 = 1;

pub struct Eswitch {
    pub manager: Driver,
    pub subfunctions: Vec<Driver>,
    table: u32,
    group: u32,
}

fn set_destination(parameters: &mut [u8], address: u32) {
    let headers = fte_match_param::OUTER_HEADERS.of_mut(parameters);
    *fte_match_set_lyr_2_4::DST_IPV4_DST_IPV6.of_mut(headers) = u128::from(address).to_be_bytes();
}

impl Eswitch {
    pub const UPLINK: u16 = 0xffff;
    pub const FIRST_SUBFUNCTION: u16 = 0x8000;

    /// The manager is the network's first NIC. All vports are closed.
    pub fn new(network: &Network, subfunctions: u8) -> Self {
        let mut spec = Network::spec(0);
        spec.device.parameters.push(("identity".into(), "connectx-6-dx".into()));
        spec.kin.subfunctions = subfunctions.into();
        let subfunction = |position: u8| {
            let mut spec = Network::spec(position + 1);
            let behind = Some((NicId(0), position.into()));
            spec.kin = Kin { behind, is_subfunction: true, ..Kin::default() };
            spec
        };
        // As in a config, all are there before a driver starts.
        let specs = [spec].into_iter().chain((0..subfunctions).map(subfunction));
        let nics = Vec::from_iter(specs.map(|spec| network.install(spec)));
        let attach = |nic: NicId| Driver::attach(network, nic, 0x0200_0000_0001 + nic.0 as u64);
        let mut subfunctions = Vec::from_iter(nics.into_iter().map(attach));
        let manager = subfunctions.remove(0);

        let table = manager.make(CREATE_FLOW_TABLE, create_flow_table_in::SIZE, |input| {
            flow_table_in::TABLE_TYPE.set(input, FDB);
            let context = create_flow_table_in::FLOW_TABLE_CONTEXT.of_mut(input);
            flow_table_context::LOG_SIZE.set(context, LOG_ENTRIES);
        });
        let mut eswitch = Self { manager, subfunctions, table, group: 0 };
        eswitch.group = eswitch.in_table(CREATE_FLOW_GROUP, create_flow_group_in::SIZE, |input| {
            create_flow_group_in::END_FLOW_INDEX.set(input, (1 << LOG_ENTRIES) - 1);
            create_flow_group_in::MATCH_CRITERIA_ENABLE.set(input, OUTER_HEADERS);
            set_destination(create_flow_group_in::MATCH_CRITERIA.of_mut(input), u32::MAX);
        });
        eswitch.in_table(SET_FLOW_TABLE_ROOT, flow_table_in::SIZE, |_| ());
        eswitch
    }

    fn in_table(&self, opcode: u16, size: usize, fill: impl FnOnce(&mut Vec<u8>)) -> u32 {
        self.manager.make(opcode, size, |input| {
            flow_table_in::TABLE_TYPE.set(input, FDB);
            flow_table_in::TABLE_ID.set(input, self.table);
            fill(input);
        })
    }

    pub fn set_open(&self, vport: u16, is_open: bool) {
        let mut input = [0; modify_vport_state_in::SIZE];
        command_in::OP_MOD.set(&mut input, 1);
        vport_in::OTHER_VPORT.set(&mut input, true);
        vport_in::VPORT_NUMBER.set(&mut input, vport);
        modify_vport_state_in::ADMIN_STATE.set(&mut input, if is_open { UP } else { 0 });
        self.manager.command(MODIFY_VPORT_STATE, &input);
    }

    pub fn route(&self, index: u32, destination: u32, vport: u16) {
        self.manager.command(SET_FLOW_TABLE_ENTRY, &self.rule(index, destination, vport));
    }

    /// The input of the command that [`Self::route`] gives.
    pub fn rule(&self, index: u32, destination: u32, vport: u16) -> Vec<u8> {
        let mut input = vec![0; set_fte_in::SIZE];
        flow_table_in::TABLE_TYPE.set(&mut input, FDB);
        flow_table_in::TABLE_ID.set(&mut input, self.table);
        set_fte_in::FLOW_INDEX.set(&mut input, index);
        let context = set_fte_in::FLOW_CONTEXT.of_mut(&mut input);
        flow_context::GROUP_ID.set(context, self.group);
        set_destination(flow_context::MATCH_VALUE.of_mut(context), destination);
        flow_context_action::FWD_DEST.set(flow_context::ACTION.of_mut(context), true);
        flow_context::DESTINATION_LIST_SIZE.set(context, 1);
        let mut listed = [0; dest_format_struct::SIZE];
        dest_format_struct::DESTINATION_ID.set(&mut listed, vport.into());
        input.extend(listed);
        input
    }
}
