//! Every command that the device knows.

use std::ops::RangeInclusive;

use wasmnic_plugin::device::Host;
use wasmnic_spec::Layout;

use super::Command;
use crate::error::{Error, Refusal::*, Result, bail, ensure};
use crate::ethernet::{flow, query, queues, rss};
use crate::layout;
use crate::nic::Nic;
use crate::number::Uid;
use crate::port::{congestion, counters, gid, registers, vport};
use crate::queue::{cq, eq};
use crate::rdma::{dct, device_memory, key, multicast, paging, qp, srq, transition};
use crate::{capabilities, devx, fields, function};

pub struct Row {
    pub opcode: u16,
    pub name: &'static str,
    modifiers: RangeInclusive<u16>,
    /// These lie over one another. Together they give the least size, and all that may be set.
    pub input: &'static [Layout],
    /// Gives the least size.
    pub output: Layout,
    handler: fn(&mut Nic, &mut dyn Host, &mut Command) -> Result,
}

macro_rules! table {
    (@modifiers) => { 0..=0 };
    (@modifiers $modifiers:expr) => { $modifiers };
    ($(
        $opcode:literal $name:literal $([$modifiers:expr])?:
            $input:ident $(+ $more:ident)* -> $output:ident = $handler:path;
    )*) => {
        &[$(Row {
            opcode: $opcode,
            name: $name,
            modifiers: table!(@modifiers $($modifiers)?),
            input: &[layout::command_in::LAYOUT, layout::$input::LAYOUT $(, layout::$more::LAYOUT)*],
            output: layout::$output::LAYOUT,
            handler: $handler,
        }),*]
    };
}

const TABLE: &[Row] = table! {
    0x100 "QUERY_HCA_CAP" [0..=u16::MAX]: command_in -> command_out = capabilities::query;
    0x101 "QUERY_ADAPTER": command_in -> query_adapter_out = function::query_adapter;
    0x102 "INIT_HCA": command_in -> command_out = function::initialize;
    0x103 "TEARDOWN_HCA": command_in -> command_out = function::tear_down;
    0x104 "ENABLE_HCA": command_in -> command_out = function::acknowledge;
    0x105 "DISABLE_HCA": command_in -> command_out = function::disable;
    0x107 "QUERY_PAGES" [1..=3]: command_in -> query_pages_out = function::query_pages;
    0x108 "MANAGE_PAGES" [0..=2]: manage_pages_in -> manage_pages_out = function::manage_pages;
    0x109 "SET_HCA_CAP" [0..=u16::MAX]: set_hca_cap_in -> command_out = capabilities::set;
    0x10a "QUERY_ISSI": command_in -> query_issi_out = function::query_issi;
    0x10b "SET_ISSI": set_issi_in -> command_out = function::set_issi;

    0x200 "CREATE_MKEY": create_mkey_in -> object = key::create;
    0x201 "QUERY_MKEY": object -> query_mkey_out = key::query;
    0x202 "DESTROY_MKEY": object -> command_out = key::destroy;
    0x203 "QUERY_SPECIAL_CONTEXTS": command_in -> query_special_contexts_out = key::query_special;
    0x204 "PAGE_FAULT_RESUME": page_fault_resume_in -> command_out = paging::resume;
    0x205 "ALLOC_MEMIC": alloc_memic_in -> alloc_memic_out = device_memory::allocate;
    0x206 "DEALLOC_MEMIC": dealloc_memic_in -> command_out = device_memory::free;

    0x301 "CREATE_EQ": create_eq_in -> object = eq::create;
    0x302 "DESTROY_EQ": object -> command_out = eq::destroy;
    0x303 "QUERY_EQ": object -> query_eq_out = eq::query;

    0x400 "CREATE_CQ": create_cq_in -> object = cq::create;
    0x401 "DESTROY_CQ": object -> command_out = cq::destroy;
    0x402 "QUERY_CQ": object -> query_cq_out = cq::query;
    0x403 "MODIFY_CQ" [0..=1]: object + modify_cq_in -> command_out = cq::modify;

    0x500 "CREATE_QP": create_qp_in -> object = qp::create;
    0x501 "DESTROY_QP": object -> command_out = qp::destroy;
    0x502 "RST2INIT_QP": object + modify_qp_in -> command_out = transition::reset_to_init;
    0x503 "INIT2RTR_QP": object + modify_qp_in -> command_out = transition::init_to_rtr;
    0x504 "RTR2RTS_QP": object + modify_qp_in -> command_out = transition::rtr_to_rts;
    0x505 "RTS2RTS_QP": object + modify_qp_in -> command_out = transition::rts_to_rts;
    0x506 "SQERR2RTS_QP": object + modify_qp_in -> command_out = transition::send_error_to_rts;
    0x507 "2ERR_QP": object -> command_out = transition::to_error;
    0x50a "2RST_QP": object -> command_out = transition::to_reset;
    0x50b "QUERY_QP": object -> query_qp_out = qp::query;
    0x50e "INIT2INIT_QP": object + modify_qp_in -> command_out = transition::init_to_init;

    0x705 "CREATE_XRC_SRQ": create_xrc_srq_in -> object = srq::create_xrc;
    0x706 "DESTROY_XRC_SRQ": object -> command_out = srq::destroy;
    0x707 "QUERY_XRC_SRQ": object -> query_xrc_srq_out = srq::query_xrc;
    0x708 "ARM_XRC_SRQ" [1..=1]: object + arm_xrc_srq_in -> command_out = srq::arm_xrc;
    0x710 "CREATE_DCT": create_dct_in -> object = dct::create;
    0x711 "DESTROY_DCT": object -> command_out = dct::destroy;
    0x712 "DRAIN_DCT": object -> command_out = dct::drain;
    0x713 "QUERY_DCT": object -> query_dct_out = dct::query;

    0x750 "QUERY_VPORT_STATE": command_in -> query_vport_state_out = vport::query_state;
    0x754 "QUERY_NIC_VPORT_CONTEXT": command_in -> query_nic_vport_context_out = vport::query;
    0x755 "MODIFY_NIC_VPORT_CONTEXT": modify_nic_vport_context_in -> command_out = vport::modify;
    0x760 "QUERY_ROCE_ADDRESS": query_roce_address_in -> query_roce_address_out = gid::query;
    0x761 "SET_ROCE_ADDRESS": set_roce_address_in -> command_out = gid::set;
    0x765 "QUERY_HCA_VPORT_PKEY": command_in -> query_hca_vport_pkey_out = vport::query_pkey;
    0x76f "QUERY_VNIC_ENV": command_in -> query_vnic_env_out = counters::query_environment;
    0x770 "QUERY_VPORT_COUNTER": command_in -> query_vport_counter_out = counters::query_vport;
    0x771 "ALLOC_Q_COUNTER": command_in -> object = counters::allocate_set;
    0x772 "DEALLOC_Q_COUNTER": object -> command_out = counters::free_set;
    0x773 "QUERY_Q_COUNTER": query_q_counter_in -> query_q_counter_out = counters::query_set;

    0x800 "ALLOC_PD": command_in -> object = function::allocate_pd;
    0x801 "DEALLOC_PD": object -> command_out = function::free_pd;
    0x802 "ALLOC_UAR": command_in -> object = function::allocate_uar;
    0x803 "DEALLOC_UAR": object -> command_out = function::free_uar;
    0x805 "ACCESS_REG" [0..=1]: access_register_in -> access_register_out = registers::access;
    0x806 "ATTACH_TO_MCG": object + attach_to_mcg_in -> command_out = multicast::attach;
    0x807 "DETACH_FROM_MCG": object + attach_to_mcg_in -> command_out = multicast::detach;
    0x80d "NOP": command_in -> command_out = function::acknowledge;
    0x80e "ALLOC_XRCD": command_in -> object = function::allocate_xrcd;
    0x80f "DEALLOC_XRCD": object -> command_out = function::free_xrcd;
    0x816 "ALLOC_TRANSPORT_DOMAIN": command_in -> object = function::allocate_transport_domain;
    0x817 "DEALLOC_TRANSPORT_DOMAIN": object -> command_out = function::free_transport_domain;
    0x824 "QUERY_CONG_PARAMS": query_cong_params_in -> query_cong_params_out = congestion::query;
    0x825 "MODIFY_CONG_PARAMS": modify_cong_params_in -> command_out = congestion::modify;
    0x826 "QUERY_CONG_STATISTICS": command_in -> query_cong_statistics_out = congestion::statistics;
    0x842 "QUERY_LAG": command_in -> command_out = function::query_lag;

    0x900 "CREATE_TIR": create_tir_in -> object = rss::create_tir;
    0x901 "MODIFY_TIR": object + modify_tir_in -> command_out = rss::modify_tir;
    0x902 "DESTROY_TIR": object -> command_out = rss::destroy_tir;
    0x903 "QUERY_TIR": object -> query_tir_out = query::tir;
    0x904 "CREATE_SQ": create_sq_in -> object = queues::create_sq;
    0x905 "MODIFY_SQ": object + modify_sq_in -> command_out = queues::modify_sq;
    0x906 "DESTROY_SQ": object -> command_out = queues::destroy_sq;
    0x907 "QUERY_SQ": object -> query_sq_out = queues::query_sq;
    0x908 "CREATE_RQ": create_rq_in -> object = queues::create_rq;
    0x909 "MODIFY_RQ": object + modify_rq_in -> command_out = queues::modify_rq;
    0x90a "DESTROY_RQ": object -> command_out = queues::destroy_rq;
    0x90b "QUERY_RQ": object -> query_rq_out = queues::query_rq;
    0x90c "CREATE_RMP": create_rmp_in -> object = srq::create_rmp;
    0x90d "MODIFY_RMP": object + modify_rmp_in -> command_out = srq::modify_rmp;
    0x90e "DESTROY_RMP": object -> command_out = srq::destroy;
    0x90f "QUERY_RMP": object -> query_rmp_out = srq::query_rmp;
    0x912 "CREATE_TIS": create_tis_in -> object = queues::create_tis;
    0x913 "MODIFY_TIS": object + modify_tis_in -> command_out = queues::modify_tis;
    0x914 "DESTROY_TIS": object -> command_out = queues::destroy_tis;
    0x915 "QUERY_TIS": object -> query_tis_out = query::tis;
    0x916 "CREATE_RQT": create_rqt_in -> object = rss::create_rqt;
    0x917 "MODIFY_RQT": object + modify_rqt_in -> command_out = rss::modify_rqt;
    0x918 "DESTROY_RQT": object -> command_out = rss::destroy_rqt;
    0x919 "QUERY_RQT": object -> query_rqt_out = query::rqt;

    0x92f "SET_FLOW_TABLE_ROOT" [0..=1]: flow_table_in -> command_out = flow::set_root;
    0x930 "CREATE_FLOW_TABLE": flow_table_in + create_flow_table_in -> object = flow::create_table;
    0x931 "DESTROY_FLOW_TABLE": flow_table_in -> command_out = flow::destroy_table;
    0x932 "QUERY_FLOW_TABLE": flow_table_in -> query_flow_table_out = query::flow_table;
    0x933 "CREATE_FLOW_GROUP": flow_table_in + create_flow_group_in -> object = flow::create_group;
    0x934 "DESTROY_FLOW_GROUP": flow_table_in + destroy_flow_group_in -> command_out
        = flow::destroy_group;
    0x935 "QUERY_FLOW_GROUP": flow_table_in + destroy_flow_group_in -> create_flow_group_in
        = query::flow_group;
    0x936 "SET_FLOW_TABLE_ENTRY" [0..=1]: flow_table_in + set_fte_in -> command_out
        = flow::set_entry;
    0x937 "QUERY_FLOW_TABLE_ENTRY": flow_table_in + delete_fte_in -> query_fte_out
        = query::flow_entry;
    0x938 "DELETE_FLOW_TABLE_ENTRY": flow_table_in + delete_fte_in -> command_out
        = flow::delete_entry;
    0x939 "ALLOC_FLOW_COUNTER": command_in -> flow_counter = counters::allocate_flow;
    0x93a "DEALLOC_FLOW_COUNTER": flow_counter -> command_out = counters::free_flow;
    0x93b "QUERY_FLOW_COUNTER": query_flow_counter_in -> query_flow_counter_out
        = counters::query_flows;
    0x93c "MODIFY_FLOW_TABLE": flow_table_in + modify_flow_table_in -> command_out
        = flow::modify_table;

    0xa04 "CREATE_UCTX": command_in -> create_uctx_out = devx::create_context;
    0xa06 "DESTROY_UCTX": destroy_uctx_in -> command_out = devx::destroy_context;
    0xa08 "CREATE_UMEM": create_umem_in -> object = devx::create_umem;
    0xa0a "DESTROY_UMEM": object -> command_out = devx::destroy_umem;
};

/// The opcode and name of each command that the device knows.
pub fn commands() -> impl Iterator<Item = (u16, &'static str)> {
    TABLE.iter().map(|row| (row.opcode, row.name))
}

pub fn row(command: &Command) -> Option<&'static Row> {
    TABLE.iter().find(|row| row.opcode == command.opcode())
}

pub fn execute(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let Some(row) = row(command) else {
        bail!(BadOpcode, "refused command {:#x}: not implemented", command.opcode());
    };
    let result = row.run(nic, host, command);
    function::balance_pages(nic, host);
    result
        .map_err(|error| Error { cause: format!("refused {}: {}", row.name, error.cause), ..error })
}

impl Row {
    fn run(&self, nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
        let (input, output) = (command.input.len(), command.output.len());
        let is_whole = self.input.iter().all(|layout| input >= layout.size);
        ensure!(is_whole, BadInputLength, "only {input} bytes of input");
        ensure!(output >= self.output.size, BadOutputLength, "only {output} bytes for output");
        let modifier = command.op_mod();
        ensure!(self.modifiers.contains(&modifier), BadParameter, "unknown modifier {modifier}");
        fields::check(self.input, &command.input)?;
        if self.name.starts_with("CREATE") || self.name.starts_with("ALLOC") {
            nic.pages.check_room()?;
        }
        if command.uid().is_user() {
            nic.user_contexts.get(command.uid())?;
        }
        nic.tables().into_iter().for_each(|table| table.set_caller(command.uid()));
        let result = (self.handler)(nic, host, command);
        nic.tables().into_iter().for_each(|table| table.set_caller(Uid::KERNEL));
        result
    }
}
