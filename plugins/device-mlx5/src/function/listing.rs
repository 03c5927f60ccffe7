//! What `wasmnic ctl objects` says of the function's objects.

use firmware::listing;
use firmware::number::Number;
use firmware::table::AnyTable;
use wasmnic_plugin::device::Object;
use wasmnic_plugin::device::diagnostics::Field;

use super::state::Function;
use crate::base::number::{Cqn, KeyIndex, Qpn, Uid};
use crate::ring::cq::Cq;

pub fn kinds(function: &Function) -> Vec<String> {
    let tables = function.tables().into_iter();
    listing::kinds(tables.filter(|table| ![Qpn::KIND, KeyIndex::KIND].contains(&table.kind())))
}

pub fn objects(function: &Function, kind: &str, first: u32, most: u32) -> Vec<Object> {
    let describe = |table: &dyn AnyTable, number| {
        let uid = table.owner_of(number).map(|owner| Field::number("uid", Uid::from(owner).0));
        let mut fields = Vec::from_iter(uid);
        if table.kind() == Cqn::KIND {
            fields.extend(function.cqs.table().get(Cqn(number)).map_or(vec![], Cq::fields));
        }
        fields
    };
    listing::objects(function.tables(), kind, first, most, describe)
}
