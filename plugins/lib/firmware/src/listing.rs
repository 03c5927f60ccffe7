//! The objects that `wasmnic ctl objects` lists, besides the emulator's own queue pairs and keys.

use wasmnic_plugin::device::Object;
use wasmnic_plugin::device::diagnostics::Field;

use crate::table::AnyTable;

fn listed_name(table: &dyn AnyTable) -> String {
    table.kind().to_lowercase().replace(' ', "-")
}

pub fn kinds<'a>(tables: impl IntoIterator<Item = &'a dyn AnyTable>) -> Vec<String> {
    tables.into_iter().map(listed_name).collect()
}

/// At most `most` of one kind, from number `first` on.
pub fn objects<'a>(
    tables: impl IntoIterator<Item = &'a dyn AnyTable>,
    kind: &str,
    first: u32,
    most: u32,
    describe: impl Fn(&dyn AnyTable, u32) -> Vec<Field>,
) -> Vec<Object> {
    let Some(table) = tables.into_iter().find(|table| listed_name(*table) == kind) else {
        return Vec::new();
    };
    let numbers = table.numbers_from(first, most as usize).into_iter();
    numbers.map(|number| Object { number, fields: describe(table, number) }).collect()
}
