//! The fields of a command, for its line in a trace.

use wasmnic_plugin::device::diagnostics::Field;
use wasmnic_spec::{Layout, Role, Span};

/// Every declared field by its name in a trace, and with its place in the whole.
pub fn fields(layout: &Layout) -> Vec<(String, Span)> {
    let mut found = Vec::new();
    collect(&mut found, "", layout, 0);
    found
}

fn collect(found: &mut Vec<(String, Span)>, prefix: &str, layout: &Layout, start: usize) {
    for span in layout.fields {
        let offset = start + span.offset;
        if let Role::Nested(inner) = span.role {
            collect(found, &format!("{prefix}{}.", inner.name), inner, offset);
        }
        found.push((format!("{prefix}{}", span.name.to_lowercase()), Span { offset, ..*span }));
    }
}

/// Adds every declared field that is not zero.
pub fn add_fields(added: &mut Vec<Field>, prefix: &str, layout: &Layout, bytes: &[u8]) {
    for (name, span) in fields(layout) {
        if span.width <= u128::BITS as usize && span.offset + span.width <= bytes.len() * 8 {
            let name = format!("{prefix}{name}");
            match span.get(bytes) {
                0 => {}
                value if span.width <= 32 => added.push(Field::number(&name, value as u64)),
                value => added.push(Field::text(&name, format_args!("{value:#x}"))),
            }
        }
    }
}
