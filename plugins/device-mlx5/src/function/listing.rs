//! The objects that `wasmnic ctl objects` lists, besides the emulator's own queue pairs and keys.

use wasmnic_plugin::device::Object;
use wasmnic_plugin::device::diagnostics::Field;

use super::state::Function;
use crate::base::number::{Cqn, KeyIndex, Number, Qpn, Uid};
use crate::ring::cq::Cq;

fn listed_name(kind: &str) -> String {
    kind.to_lowercase().replace(' ', "-")
}

pub fn kinds(function: &Function) -> Vec<String> {
    let all = function.tables().into_iter().map(|table| table.kind());
    all.filter(|kind| ![Qpn::KIND, KeyIndex::KIND].contains(kind)).map(listed_name).collect()
}

pub fn objects(function: &Function, kind: &str, first: u32, most: u32) -> Vec<Object> {
    let table = function.tables().into_iter().find(|table| listed_name(table.kind()) == kind);
    let Some(table) = table else { return Vec::new() };
    let describe = |(number, owner): (u32, Uid)| {
        let mut fields = vec![Field::number("uid", owner.0)];
        if table.kind() == Cqn::KIND {
            fields.extend(function.cqs.table().get(Cqn(number)).map_or(vec![], Cq::fields));
        }
        Object { number, fields }
    };
    table.numbers_and_owners(first, most as usize).into_iter().map(describe).collect()
}
