//! A command's line in the trace: every declared field that is not zero.

use wasmnic_plugin::device::diagnostics::{Field, Item};
use wasmnic_spec::Layout;

use super::{Command, dispatch};
use crate::layout::*;

/// The fields that hold a structure of their own.
const NESTED: &[(&str, Layout)] = &[
    ("QPC", qpc::LAYOUT),
    ("PRIMARY_ADDRESS_PATH", ads::LAYOUT),
    ("OPT_PARAM_MASK", qp_optpar::LAYOUT),
    ("CQ_CONTEXT", cqc::LAYOUT),
    ("EQ_CONTEXT_ENTRY", eqc::LAYOUT),
    ("MEMORY_KEY_MKEY_ENTRY", mkc::LAYOUT),
    ("DCT_CONTEXT_ENTRY", dctc::LAYOUT),
    ("XRC_SRQ_CONTEXT_ENTRY", xrc_srqc::LAYOUT),
    ("ROCE_ADDRESS", roce_addr_layout::LAYOUT),
];

pub fn describe(command: &Command) -> Item {
    let mut fields = vec![Field::number("status", command_out::STATUS.get(&command.output))];
    add_fields(&mut fields, "", &command_in::LAYOUT, &command.input);
    let Some(row) = dispatch::row(command) else { return Item { name: "unknown".into(), fields } };
    // A transition's layout leaves the number of its object to `object`.
    if row.name.contains('2') || row.name.starts_with("MODIFY") {
        add_fields(&mut fields, "", &object::LAYOUT, &command.input);
    }
    add_fields(&mut fields, "", &row.input, &command.input);
    add_fields(&mut fields, "out.", &row.output, &command.output);
    Item { name: row.name.into(), fields }
}

fn add_fields(fields: &mut Vec<Field>, prefix: &str, layout: &Layout, bytes: &[u8]) {
    for span in layout.fields.iter().filter(|span| span.offset + span.width <= bytes.len() * 8) {
        let name = format!("{prefix}{}", span.name.to_lowercase());
        if let Some((_, inner)) = NESTED.iter().find(|(field, _)| *field == span.name) {
            add_fields(
                fields,
                &format!("{prefix}{}.", inner.name),
                inner,
                &bytes[span.offset / 8..],
            );
        } else if span.width <= u128::BITS as usize {
            match span.get(bytes) {
                0 => {}
                value if span.width <= 32 => fields.push(Field::number(&name, value as u64)),
                value => fields.push(Field::text(&name, format_args!("{value:#x}"))),
            }
        }
    }
}
