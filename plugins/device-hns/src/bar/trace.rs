//! A command's line in the trace: every declared field that is not zero.

use firmware::trace::add_fields;
use hns_layout::{Opcode, cmq_desc};
use wasmnic_plugin::device::diagnostics::{Field, Item};

use crate::base::command::Command;
use crate::roce::commands::letter::Letter;

pub fn name(row: Option<&Opcode>, opcode: u16) -> String {
    row.map_or_else(|| format!("opcode {opcode:#x}"), |row| row.name.into())
}

/// It has been answered in place, so a read shows its answer.
pub fn of_command(command: &Command, status: u8) -> Item {
    let mut fields =
        vec![Field::number("status", status), Field::number("opcode", command.opcode())];
    let prefix = if command.is_read() { "out." } else { "" };
    let layouts = command.row().map_or(&[][..], |row| row.layouts);
    for (layout, descriptor) in layouts.iter().zip(command.descriptors()) {
        add_fields(&mut fields, prefix, layout, cmq_desc::DATA.of(descriptor));
    }
    Item { name: command.row().map_or("unknown", |row| row.name).into(), fields }
}

/// Its status is 0 for success, as that of every other command is.
pub fn of_letter(letter: &Letter, has_succeeded: bool) -> Item {
    let mut fields = vec![
        Field::number("status", !has_succeeded),
        Field::number("opcode", letter.opcode()),
        Field::number("tag", letter.object::<u32>()),
    ];
    if let Some((layout, context, is_answer)) = &letter.context {
        add_fields(&mut fields, if *is_answer { "out." } else { "" }, layout, context);
    }
    Item { name: letter.row().map_or("unknown", |row| row.name).into(), fields }
}
