//! A command's line in the trace: every declared field that is not zero.

use mlx5_layout::{command_in, command_out};
use wasmnic_plugin::device::diagnostics::{Field, Item};
use wasmnic_spec::{Layout, Role};

use crate::base::command::Command;
use crate::function::dispatch;

pub fn describe(command: &Command) -> Item {
    let mut fields = vec![Field::number("status", command_out::STATUS.get(&command.output))];
    add_fields(&mut fields, "", &command_in::LAYOUT, &command.input);
    let Some(row) = dispatch::row(command) else { return Item { name: "unknown".into(), fields } };
    for layout in row.input.iter().filter(|layout| layout.name != command_in::LAYOUT.name) {
        add_fields(&mut fields, "", layout, &command.input);
    }
    add_fields(&mut fields, "out.", &row.output, &command.output);
    Item { name: row.name.into(), fields }
}

fn add_fields(fields: &mut Vec<Field>, prefix: &str, layout: &Layout, bytes: &[u8]) {
    for span in layout.fields.iter().filter(|span| span.offset + span.width <= bytes.len() * 8) {
        let name = format!("{prefix}{}", span.name.to_lowercase());
        if let Role::Nested(inner) = span.role {
            add_fields(
                fields,
                &format!("{prefix}{}.", inner.name),
                inner,
                &bytes[span.offset / 8..],
            );
        }
        if span.width <= u128::BITS as usize {
            match span.get(bytes) {
                0 => {}
                value if span.width <= 32 => fields.push(Field::number(&name, value as u64)),
                value => fields.push(Field::text(&name, format_args!("{value:#x}"))),
            }
        }
    }
}
