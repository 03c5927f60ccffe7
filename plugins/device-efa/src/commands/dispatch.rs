//! The table of commands.

use efa_layout::*;
use firmware::checker;
use firmware::error::{Refusal::*, Result};
use firmware::trace::add_fields;
use firmware::{ensure, error};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::{Field, Item};
use wasmnic_spec::Layout;

use super::{domains, features, memory, qp, queues, stats};
use crate::base::status;
use crate::objects::Function;

pub struct Command {
    pub input: [u8; aq_common_desc::SIZE],
    pub output: [u8; acq_common_desc::SIZE],
}

struct Row {
    opcode: u8,
    name: &'static str,
    handler: fn(&mut Function, &mut dyn Host, &[u8], &mut [u8]) -> Result,
    /// The common descriptor comes first.
    input: &'static [Layout],
    output: &'static [Layout],
}

macro_rules! rows {
    ($($name:ident: $handler:path, [$($input:ident)?] -> [$($output:ident)?];)*) => {
        const ROWS: &[Row] = &[$(Row {
            opcode: opcode::$name,
            name: stringify!($name),
            handler: $handler,
            input: &[aq_common_desc::LAYOUT, $($input::LAYOUT)?],
            output: &[$($output::LAYOUT)?],
        }),*];
    };
}

rows! {
    GET_FEATURE: features::get, [get_feature_cmd] -> [];
    SET_FEATURE: features::set, [set_feature_cmd] -> [];
    GET_STATS: stats::get, [aq_get_stats_cmd] -> [];
    ALLOC_UAR: domains::allocate_uar, [] -> [alloc_uar_resp];
    DEALLOC_UAR: domains::free_uar, [dealloc_uar_cmd] -> [];
    ALLOC_PD: domains::allocate_pd, [] -> [alloc_pd_resp];
    DEALLOC_PD: domains::free_pd, [dealloc_pd_cmd] -> [];
    CREATE_AH: domains::create_ah, [create_ah_cmd] -> [create_ah_resp];
    DESTROY_AH: domains::destroy_ah, [destroy_ah_cmd] -> [];
    REG_MR: memory::register, [reg_mr_cmd] -> [reg_mr_resp];
    DEREG_MR: memory::deregister, [dereg_mr_cmd] -> [];
    CREATE_EQ: queues::create_eq, [create_eq_cmd] -> [create_eq_resp];
    DESTROY_EQ: queues::destroy_eq, [destroy_eq_cmd] -> [];
    CREATE_CQ: queues::create_cq, [create_cq_cmd] -> [create_cq_resp];
    DESTROY_CQ: queues::destroy_cq, [destroy_cq_cmd] -> [];
    CREATE_QP: qp::create, [create_qp_cmd] -> [create_qp_resp];
    MODIFY_QP: qp::modify, [modify_qp_cmd] -> [];
    QUERY_QP: qp::query, [query_qp_cmd] -> [query_qp_resp];
    DESTROY_QP: qp::destroy, [destroy_qp_cmd] -> [];
}

pub fn names() -> impl Iterator<Item = (u8, &'static str)> {
    ROWS.iter().map(|row| (row.opcode, row.name))
}

impl Command {
    pub fn new(input: [u8; aq_common_desc::SIZE]) -> Self {
        Self { input, output: [0; _] }
    }

    pub fn opcode(&self) -> u8 {
        aq_common_desc::OPCODE.get(&self.input)
    }

    pub fn fail(&mut self, status: u8) {
        self.output.fill(0);
        acq_common_desc::STATUS.set(&mut self.output, status);
    }

    fn row(&self) -> Option<&'static Row> {
        ROWS.iter().find(|row| row.opcode == self.opcode())
    }
}

pub fn run(function: &mut Function, host: &mut dyn Host, command: &mut Command) {
    if let Err(mut error) = try_to_run(function, host, command) {
        let status = status::of_command(error.status);
        let name = command.row().map_or("a command", |row| row.name);
        error.cause = format!("refused {name}: {}", error.cause);
        checker::refuse(host, &error, format_args!("status {status}"));
        command.fail(status);
    }
}

fn try_to_run(function: &mut Function, host: &mut dyn Host, command: &mut Command) -> Result {
    let (opcode, input) = (command.opcode(), &command.input);
    let row = command.row().ok_or_else(|| error!(BadOpcode, "opcode {opcode} is not supported"))?;
    checker::check_fields(row.input, input)?;
    let has_buffer =
        aq_common_desc::CTRL_DATA.get(input) || aq_common_desc::CTRL_DATA_INDIRECT.get(input);
    ensure!(opcode == opcode::REG_MR || !has_buffer, BadParameter, "it takes no control buffer");
    (row.handler)(function, host, input, &mut command.output)
}

/// A command's line in the trace: every declared field that is not zero.
pub fn describe(command: &Command) -> Item {
    let mut fields = vec![Field::number("status", acq_common_desc::STATUS.get(&command.output))];
    let row = command.row();
    for layout in row.map_or(&[aq_common_desc::LAYOUT][..], |row| row.input) {
        add_fields(&mut fields, "", layout, &command.input);
    }
    for layout in row.map_or(&[][..], |row| row.output) {
        add_fields(&mut fields, "out.", layout, &command.output);
    }
    Item { name: row.map_or("unknown", |row| row.name).into(), fields }
}
