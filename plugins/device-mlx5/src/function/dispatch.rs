//! Every command that the device knows, with the parts of the function that its handler is lent.

use std::ops::RangeInclusive;

use firmware::checker::check_fields;
use firmware::error::{Error, Refusal::*, Result};
use firmware::table::Owner;
use firmware::{bail, ensure};
use mlx5_layout as layout;
use wasmnic_plugin::device::Host;
use wasmnic_spec::Layout;

use super::state::Function;
use crate::base::command::Command;
use crate::base::number::object_type::{DEK, ELEMENT, LOGIN, RESERVED};
use crate::commands::eswitch::{functions, vports};
use crate::commands::ethernet::{entry, flow, reformat, rewrite, rq, rss, sq, vxlan};
use crate::commands::port::{congestion, counters, gid, infiniband, registers, vport};
use crate::commands::rdma::{conversion, dct, device_memory, key, multicast, qp, srq, transition};
use crate::commands::{capabilities, cq, eq, pages, plain, scheduling, start, umem};

pub struct Row {
    pub opcode: u16,
    pub name: &'static str,
    modifiers: RangeInclusive<u16>,
    /// These lie over one another. Together they give the least size, and all that may be set.
    pub input: &'static [Layout],
    /// Gives the least size.
    pub output: Layout,
    handler: fn(&mut Function, &mut dyn Host, &mut Command) -> Result,
}

macro_rules! table {
    (@handler $($name:ident)::+) => { $($name)::+ };
    (@handler $($name:ident)::+ ($($part:ident),*)) => {
        |_function, host, command| $($name)::+($(&mut _function.$part,)* host, command)
    };
    (@modifiers) => { 0..=0 };
    (@modifiers $modifiers:expr) => { $modifiers };
    ($(
        $opcode:literal $name:literal $([$modifiers:expr])?:
            $input:ident $(+ $more:ident)* -> $output:ident
            = $($handler:ident)::+ $(($($part:ident),*))?;
    )*) => {
        &[$(Row {
            opcode: $opcode,
            name: $name,
            modifiers: table!(@modifiers $($modifiers)?),
            input: &[layout::command_in::LAYOUT, layout::$input::LAYOUT $(, layout::$more::LAYOUT)*],
            output: layout::$output::LAYOUT,
            handler: table!(@handler $($handler)::+ $(($($part),*))?),
        }),*]
    };
}

const TABLE: &[Row] = table! {
    0x100 "QUERY_HCA_CAP" [0..=u16::MAX]: query_hca_cap_in -> command_out
        = capabilities::query(config, pages, queues, keys);
    0x101 "QUERY_ADAPTER": command_in -> query_adapter_out = start::query_adapter();
    0x102 "INIT_HCA": command_in -> command_out = start::initialize(pages, port, vxlan_ports);
    0x103 "TEARDOWN_HCA": command_in -> command_out = Function::tear_down;
    0x104 "ENABLE_HCA": function_in -> command_out
        = functions::enable(config, port, subfunctions, eqs);
    0x105 "DISABLE_HCA": function_in -> command_out = Function::disable;
    0x107 "QUERY_PAGES" [1..=3]: function_in -> query_pages_out = pages::query(config, pages);
    0x108 "MANAGE_PAGES" [0..=2]: function_in + manage_pages_in -> manage_pages_out
        = pages::manage(config, pages);
    0x109 "SET_HCA_CAP" [0..=u16::MAX]: set_hca_cap_in -> command_out
        = capabilities::set(config, pages, queues, keys);
    0x10a "QUERY_ISSI": command_in -> query_issi_out = start::query_issi();
    0x10b "SET_ISSI": set_issi_in -> command_out = start::set_issi();
    0x113 "ALLOC_SF": function_in -> command_out = functions::allocate(subfunctions, eqs);
    0x114 "DEALLOC_SF": function_in -> command_out = functions::free(subfunctions, eqs);

    0x200 "CREATE_MKEY": create_mkey_in -> object
        = key::create(config, memory, device_memory, pds, keys);
    0x201 "QUERY_MKEY": object -> query_mkey_out = key::query(keys);
    0x202 "DESTROY_MKEY": object -> command_out = key::destroy(keys);
    0x203 "QUERY_SPECIAL_CONTEXTS": command_in -> query_special_contexts_out = key::query_special();
    0x204 "PAGE_FAULT_RESUME": page_fault_resume_in -> command_out = key::resume();
    0x205 "ALLOC_MEMIC": alloc_memic_in -> alloc_memic_out
        = device_memory::allocate(config, device_memory);
    0x206 "DEALLOC_MEMIC": dealloc_memic_in -> command_out = device_memory::free(device_memory);
    0x207 "MODIFY_MEMIC" [0..=1]: modify_memic_in -> modify_memic_out
        = device_memory::window(device_memory);

    0x301 "CREATE_EQ": create_eq_in -> object = eq::create(memory, uars, eqs);
    0x302 "DESTROY_EQ": object -> command_out = eq::destroy(eqs);
    0x303 "QUERY_EQ": object -> query_eq_out = eq::query(eqs);

    0x400 "CREATE_CQ": create_cq_in -> object = cq::create(memory, uars, eqs, cqs);
    0x401 "DESTROY_CQ": object -> command_out = cq::destroy(cqs);
    0x402 "QUERY_CQ": object -> query_cq_out = cq::query(cqs);
    0x403 "MODIFY_CQ" [0..=1]: object + modify_cq_in -> command_out
        = cq::modify(config, memory, eqs, cqs);

    0x500 "CREATE_QP": create_qp_in -> object = qp::create(config, memory, pds, cqs, queues);
    0x501 "DESTROY_QP": object -> command_out = qp::destroy(queues);
    0x502 "RST2INIT_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);
    0x503 "INIT2RTR_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);
    0x504 "RTR2RTS_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);
    0x505 "RTS2RTS_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);
    0x506 "SQERR2RTS_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);
    0x507 "2ERR_QP": object -> command_out = transition::to_error(queues);
    0x50a "2RST_QP": object -> command_out = transition::to_reset(queues);
    0x50b "QUERY_QP": object -> query_qp_out = qp::query(queues);
    0x50c "SQD_RTS_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);
    0x50d "MAD_IFC" [0..=3]: mad_ifc_in -> mad_ifc_out = infiniband::ask(port);
    0x50e "INIT2INIT_QP": object + modify_qp_in -> command_out
        = transition::step(config, port, pds, counter_sets, rates, queues);

    0x600 "CREATE_PSV": create_psv_in -> create_psv_out = conversion::create_psvs(config, pds, psvs);
    0x601 "DESTROY_PSV": object -> command_out = plain::free(psvs);

    0x703 "ARM_RQ" [2..=2]: object + arm_rq_in -> command_out = srq::arm_tagged(queues);
    0x705 "CREATE_XRC_SRQ": create_xrc_srq_in -> object = srq::create_xrc(memory, pds, cqs, queues);
    0x706 "DESTROY_XRC_SRQ": object -> command_out = srq::destroy(queues);
    0x707 "QUERY_XRC_SRQ": object -> query_xrc_srq_out = srq::query_xrc(queues);
    0x708 "ARM_XRC_SRQ" [1..=1]: object + arm_xrc_srq_in -> command_out = srq::arm_xrc(queues);
    0x710 "CREATE_DCT": create_dct_in -> object = dct::create(config, port, pds, cqs, queues);
    0x711 "DESTROY_DCT": object -> command_out = dct::destroy(queues);
    0x712 "DRAIN_DCT": object -> command_out = dct::drain(queues, eqs);
    0x713 "QUERY_DCT": object -> query_dct_out = dct::query(queues);
    0x717 "CREATE_XRQ": create_xrq_in -> object = srq::create_tagged(config, memory, pds, cqs, queues);
    0x718 "DESTROY_XRQ": object -> command_out = srq::destroy(queues);
    0x719 "QUERY_XRQ": object -> create_xrq_in = srq::query_tagged(queues);

    0x740 "QUERY_ESW_FUNCTIONS": command_in -> query_esw_functions_out = functions::query_hosts(config);
    0x750 "QUERY_VPORT_STATE" [0..=1]: vport_in -> query_vport_state_out
        = vport::query_state(config, port, eswitch);
    0x751 "MODIFY_VPORT_STATE" [1..=1]: vport_in + modify_vport_state_in -> command_out
        = vports::modify_state(config, eswitch);
    0x752 "QUERY_ESW_VPORT_CONTEXT": vport_in -> query_esw_vport_context_out
        = vports::query_context(config, eswitch);
    0x753 "MODIFY_ESW_VPORT_CONTEXT": vport_in + modify_esw_vport_context_in -> command_out
        = vports::modify_context(config, eswitch);
    0x754 "QUERY_NIC_VPORT_CONTEXT": vport_in -> query_nic_vport_context_out
        = vport::query(config, port, counter_sets);
    0x755 "MODIFY_NIC_VPORT_CONTEXT": vport_in + modify_nic_vport_context_in -> command_out
        = vport::modify(config, port);
    0x760 "QUERY_ROCE_ADDRESS": query_roce_address_in -> query_roce_address_out = gid::query(port);
    0x761 "SET_ROCE_ADDRESS": set_roce_address_in -> command_out = gid::set(port);
    0x762 "QUERY_HCA_VPORT_CONTEXT": query_hca_vport_context_in -> query_hca_vport_context_out
        = infiniband::query_context(config);
    0x765 "QUERY_HCA_VPORT_PKEY": command_in -> query_hca_vport_pkey_out = vport::query_pkey();
    0x76f "QUERY_VNIC_ENV": command_in -> query_vnic_env_out = counters::query_environment();
    0x770 "QUERY_VPORT_COUNTER": vport_in -> query_vport_counter_out = counters::query_vport(config);
    0x771 "ALLOC_Q_COUNTER": command_in -> object = counters::allocate_set(counter_sets);
    0x772 "DEALLOC_Q_COUNTER": object -> command_out = plain::free(counter_sets);
    0x773 "QUERY_Q_COUNTER": query_q_counter_in -> query_q_counter_out
        = counters::query_set(counter_sets);
    0x780 "SET_PP_RATE_LIMIT": set_pp_rate_limit_in -> command_out = scheduling::set_pace(rates);
    0x782 "CREATE_SCHEDULING_ELEMENT": destroy_scheduling_element_in + modify_scheduling_element_in
        -> create_scheduling_element_out = scheduling::create(rates);
    0x783 "DESTROY_SCHEDULING_ELEMENT": destroy_scheduling_element_in -> command_out
        = scheduling::destroy(rates);
    0x785 "MODIFY_SCHEDULING_ELEMENT": destroy_scheduling_element_in + modify_scheduling_element_in
        -> command_out = scheduling::modify(rates);

    0x800 "ALLOC_PD": command_in -> object = plain::allocate(pds);
    0x801 "DEALLOC_PD": object -> command_out = plain::free(pds);
    0x802 "ALLOC_UAR": command_in -> object = plain::allocate(uars);
    0x803 "DEALLOC_UAR": object -> command_out = plain::free(uars);
    0x805 "ACCESS_REG" [0..=1]: access_register_in -> access_register_out
        = registers::access(config, port, priorities, eqs);
    0x806 "ATTACH_TO_MCG": object + attach_to_mcg_in -> command_out = multicast::attach(queues);
    0x807 "DETACH_FROM_MCG": object + attach_to_mcg_in -> command_out = multicast::detach(queues);
    0x80d "NOP": command_in -> command_out = start::acknowledge();
    0x80e "ALLOC_XRCD": command_in -> object = plain::allocate_xrcd(queues);
    0x80f "DEALLOC_XRCD": object -> command_out = plain::free_xrcd(queues);
    0x816 "ALLOC_TRANSPORT_DOMAIN": command_in -> object = plain::allocate(transport_domains);
    0x817 "DEALLOC_TRANSPORT_DOMAIN": object -> command_out = plain::free(transport_domains);
    0x824 "QUERY_CONG_PARAMS": query_cong_params_in -> query_cong_params_out = congestion::query();
    0x825 "MODIFY_CONG_PARAMS": modify_cong_params_in -> command_out = congestion::modify();
    0x826 "QUERY_CONG_STATISTICS": command_in -> query_cong_statistics_out
        = congestion::statistics();
    0x827 "ADD_VXLAN_UDP_DPORT": add_vxlan_udp_dport_in -> command_out = vxlan::add(vxlan_ports);
    0x828 "DELETE_VXLAN_UDP_DPORT": add_vxlan_udp_dport_in -> command_out
        = vxlan::delete(vxlan_ports);
    0x842 "QUERY_LAG": command_in -> command_out = start::query_lag();

    0x900 "CREATE_TIR": create_tir_in -> object = rss::create_tir(transport_domains, queues, rss);
    0x901 "MODIFY_TIR": object + modify_tir_in -> command_out = rss::modify_tir(rss);
    0x902 "DESTROY_TIR": object -> command_out = rss::destroy_tir(rss);
    0x903 "QUERY_TIR": object -> query_tir_out = rss::query_tir(rss);
    0x904 "CREATE_SQ": create_sq_in -> object = sq::create(memory, pds, cqs, tises, rates, queues);
    0x905 "MODIFY_SQ": object + modify_sq_in -> command_out = sq::modify(rates, queues);
    0x906 "DESTROY_SQ": object -> command_out = sq::destroy(queues);
    0x907 "QUERY_SQ": object -> query_sq_out = sq::query(queues);
    0x908 "CREATE_RQ": create_rq_in -> object = rq::create(memory, pds, cqs, queues);
    0x909 "MODIFY_RQ": object + modify_rq_in -> command_out = rq::modify(queues);
    0x90a "DESTROY_RQ": object -> command_out = rq::destroy(queues);
    0x90b "QUERY_RQ": object -> query_rq_out = rq::query(queues);
    0x90c "CREATE_RMP": create_rmp_in -> object = srq::create_rmp(memory, pds, queues);
    0x90d "MODIFY_RMP": object + modify_rmp_in -> command_out = srq::modify_rmp(queues);
    0x90e "DESTROY_RMP": object -> command_out = srq::destroy(queues);
    0x90f "QUERY_RMP": object -> query_rmp_out = srq::query_rmp(queues);
    0x912 "CREATE_TIS": create_tis_in -> object = sq::create_tis(transport_domains, tises);
    0x913 "MODIFY_TIS": object + modify_tis_in -> command_out = sq::modify_tis(tises);
    0x914 "DESTROY_TIS": object -> command_out = plain::free(tises);
    0x915 "QUERY_TIS": object -> query_tis_out = sq::query_tis(tises);
    0x916 "CREATE_RQT": create_rqt_in -> object = rss::create_rqt(queues, rss);
    0x917 "MODIFY_RQT": object + modify_rqt_in -> command_out = rss::modify_rqt(queues, rss);
    0x918 "DESTROY_RQT": object -> command_out = rss::destroy_rqt(rss);
    0x919 "QUERY_RQT": object -> query_rqt_out = rss::query_rqt(rss);

    0x92f "SET_FLOW_TABLE_ROOT" [0..=1]: vport_in + flow_table_in -> command_out = flow::set_root(flows);
    0x930 "CREATE_FLOW_TABLE": vport_in + flow_table_in + create_flow_table_in -> object
        = flow::create_table(flows);
    0x931 "DESTROY_FLOW_TABLE": vport_in + flow_table_in -> command_out = flow::destroy_table(flows);
    0x932 "QUERY_FLOW_TABLE": vport_in + flow_table_in -> query_flow_table_out = flow::query_table(flows);
    0x933 "CREATE_FLOW_GROUP": vport_in + flow_table_in + create_flow_group_in -> object
        = flow::create_group(flows);
    0x934 "DESTROY_FLOW_GROUP": vport_in + flow_table_in + destroy_flow_group_in -> command_out
        = flow::destroy_group(flows);
    0x935 "QUERY_FLOW_GROUP": vport_in + flow_table_in + destroy_flow_group_in -> create_flow_group_in
        = flow::query_group(flows);
    0x936 "SET_FLOW_TABLE_ENTRY" [0..=1]: vport_in + flow_table_in + set_fte_in -> command_out
        = entry::set(rss, flow_counters, rewrites, reformats, flows);
    0x937 "QUERY_FLOW_TABLE_ENTRY": vport_in + flow_table_in + delete_fte_in -> query_fte_out
        = entry::query(flows);
    0x938 "DELETE_FLOW_TABLE_ENTRY": vport_in + flow_table_in + delete_fte_in -> command_out
        = entry::delete(flows);
    0x939 "ALLOC_FLOW_COUNTER": alloc_flow_counter_in -> flow_counter
        = counters::allocate_flow(flow_counters);
    0x93a "DEALLOC_FLOW_COUNTER": flow_counter -> command_out = counters::free_flow(flow_counters);
    0x93b "QUERY_FLOW_COUNTER": query_flow_counter_in -> query_flow_counter_out
        = counters::query_flows(flow_counters);
    0x93c "MODIFY_FLOW_TABLE": vport_in + flow_table_in + modify_flow_table_in -> command_out
        = flow::modify_table(flows);
    0x93d "ALLOC_PACKET_REFORMAT_CONTEXT": alloc_packet_reformat_context_in -> packet_reformat_context
        = reformat::allocate(reformats);
    0x93e "DEALLOC_PACKET_REFORMAT_CONTEXT": packet_reformat_context -> command_out
        = reformat::free(reformats);
    0x940 "ALLOC_MODIFY_HEADER_CONTEXT": alloc_modify_header_context_in -> modify_header_context
        = rewrite::allocate(config, rewrites);
    0x941 "DEALLOC_MODIFY_HEADER_CONTEXT": modify_header_context -> command_out
        = rewrite::free(rewrites);

    // A general object's type stands in the modifier's place.
    0xa00 "CREATE_GENERAL_OBJECT" [DEK..=DEK]: create_encryption_key_in -> object
        = conversion::create_dek(config, pds, logins, deks);
    0xa00 "CREATE_GENERAL_OBJECT" [LOGIN..=LOGIN]: create_crypto_login_in -> object
        = conversion::log_in(config, logins);
    0xa00 "CREATE_GENERAL_OBJECT" [ELEMENT..=ELEMENT]: create_sched_elem_in -> object
        = scheduling::create_object(rates);
    0xa00 "CREATE_GENERAL_OBJECT" [RESERVED..=RESERVED]: create_reserved_qpn_in -> object
        = plain::reserve_qpns(reserved_blocks);
    0xa01 "MODIFY_GENERAL_OBJECT" [ELEMENT..=ELEMENT]: object + create_sched_elem_in -> command_out
        = scheduling::modify_object(rates);
    0xa02 "QUERY_GENERAL_OBJECT" [DEK..=DEK]: object -> create_encryption_key_in
        = conversion::query_dek(deks);
    0xa02 "QUERY_GENERAL_OBJECT" [LOGIN..=LOGIN]: object -> command_out = conversion::query_login(logins);
    0xa03 "DESTROY_GENERAL_OBJECT" [DEK..=DEK]: object -> command_out = plain::free(deks);
    0xa03 "DESTROY_GENERAL_OBJECT" [LOGIN..=LOGIN]: object -> command_out = plain::free(logins);
    0xa03 "DESTROY_GENERAL_OBJECT" [ELEMENT..=ELEMENT]: object -> command_out
        = scheduling::destroy_object(rates);
    0xa03 "DESTROY_GENERAL_OBJECT" [RESERVED..=RESERVED]: object -> command_out
        = plain::release_qpns(reserved_blocks);
    0xa04 "CREATE_UCTX": command_in -> create_uctx_out
        = plain::create_context(config, user_contexts);
    0xa06 "DESTROY_UCTX": destroy_uctx_in -> command_out = plain::destroy_context(user_contexts);
    0xa08 "CREATE_UMEM": create_umem_in -> object = umem::create(memory);
    0xa0a "DESTROY_UMEM": object -> command_out = umem::destroy(memory);

    0xb0d "QUERY_VHCA_STATE": function_in -> query_vhca_state_out = functions::query_state(subfunctions);
    0xb0e "MODIFY_VHCA_STATE": function_in + modify_vhca_state_in -> command_out
        = functions::modify_state(subfunctions, eqs);
};

/// The opcode and name of each command that the device knows.
pub fn commands() -> impl Iterator<Item = (u16, &'static str)> {
    TABLE.chunk_by(|a, b| a.opcode == b.opcode).map(|rows| (rows[0].opcode, rows[0].name))
}

pub fn row(opcode: u16) -> Option<&'static Row> {
    TABLE.iter().find(|row| row.opcode == opcode)
}

/// Of several with its opcode, the one for its modifier.
pub fn row_of(command: &Command) -> Option<&'static Row> {
    let rows = TABLE.iter().filter(|row| row.opcode == command.opcode());
    rows.min_by_key(|row| !row.modifiers.contains(&command.op_mod()))
}

fn fits_link_layer(opcode: u16, is_infiniband: bool) -> bool {
    match opcode {
        0x50d | 0x762 => is_infiniband,
        // Addresses and congestion, the queues of frames, and steering but for its counters.
        0x760..=0x765 | 0x824..=0x828 | 0x900..=0x90b | 0x912..=0x938 | 0x93c..=0x941 => {
            !is_infiniband
        }
        _ => true,
    }
}

pub fn execute(function: &mut Function, host: &mut dyn Host, command: &mut Command) -> Result {
    let is_infiniband = function.config.is_infiniband;
    let Some(row) = row_of(command).filter(|row| fits_link_layer(row.opcode, is_infiniband)) else {
        bail!(BadOpcode, "refused command {:#x}: not implemented", command.opcode());
    };
    let result = row.run(function, host, command);
    function.balance_pages(host);
    result
        .map_err(|error| Error { cause: format!("refused {}: {}", row.name, error.cause), ..error })
}

impl Row {
    fn run(&self, function: &mut Function, host: &mut dyn Host, command: &mut Command) -> Result {
        let (input, output) = (command.input.len(), command.output.len());
        let is_whole = self.input.iter().all(|layout| input >= layout.size);
        ensure!(is_whole, BadInputLength, "only {input} bytes of input");
        ensure!(output >= self.output.size, BadOutputLength, "only {output} bytes for output");
        let modifier = command.op_mod();
        ensure!(self.modifiers.contains(&modifier), BadParameter, "unknown modifier {modifier}");
        check_fields(self.input, &command.input)?;
        if self.name.starts_with("CREATE") || self.name.starts_with("ALLOC") {
            function.pages.check_room()?;
        }
        if command.uid().is_user() {
            function.user_contexts.get(command.uid())?;
        }
        function.tables().iter().for_each(|table| table.set_caller(command.uid().into()));
        let result = (self.handler)(function, host, command);
        function.tables().iter().for_each(|table| table.set_caller(Owner::Kernel));
        result
    }
}
