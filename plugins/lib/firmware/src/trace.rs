//! The fields of a command, for its line in a trace.

use wasmnic_plugin::device::diagnostics::Field;
use wasmnic_spec::{Layout, Role};

/// Adds every declared field that is not zero.
pub fn add_fields(fields: &mut Vec<Field>, prefix: &str, layout: &Layout, bytes: &[u8]) {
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
