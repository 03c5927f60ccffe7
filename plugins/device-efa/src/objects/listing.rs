//! What `wasmnic ctl objects` says of the function's objects.

use firmware::listing;
use firmware::number::Number;
use firmware::table::AnyTable;
use wasmnic_plugin::device::Object;

use super::ahs::Ah;
use super::cq::Cq;
use super::eq::Eq;
use super::function::Function;
use crate::base::number::{Ahn, Cqn, Eqn, KeyIndex, Qpn};

pub fn kinds(function: &Function) -> Vec<String> {
    let tables = function.tables().into_iter();
    listing::kinds(tables.filter(|table| ![Qpn::KIND, KeyIndex::KIND].contains(&table.kind())))
}

pub fn objects(function: &Function, kind: &str, first: u32, most: u32) -> Vec<Object> {
    let describe = |table: &dyn AnyTable, number| match table.kind() {
        Cqn::KIND => function.cqs.get(Cqn(number)).map_or(vec![], Cq::fields),
        Eqn::KIND => function.eqs.get(Eqn(number)).map_or(vec![], Eq::fields),
        Ahn::KIND => function.ahs.table().get(Ahn(number)).map_or(vec![], Ah::fields),
        _ => Vec::new(),
    };
    listing::objects(function.tables(), kind, first, most, describe)
}
