//! A command's line in the trace: every declared field that is not zero.

use firmware::trace::add_fields;
use mlx5_layout::{command_in, command_out};
use wasmnic_plugin::device::diagnostics::{Field, Item};

use crate::base::command::Command;
use crate::function::dispatch;

pub fn describe(command: &Command) -> Item {
    let mut fields = vec![Field::number("status", command_out::STATUS.get(&command.output))];
    add_fields(&mut fields, "", &command_in::LAYOUT, &command.input);
    let Some(row) = dispatch::row_of(command) else {
        return Item { name: "unknown".into(), fields };
    };
    for layout in row.input.iter().filter(|layout| layout.name != command_in::LAYOUT.name) {
        add_fields(&mut fields, "", layout, &command.input);
    }
    add_fields(&mut fields, "out.", &row.output, &command.output);
    Item { name: row.name.into(), fields }
}
