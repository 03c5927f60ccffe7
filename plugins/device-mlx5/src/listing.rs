//! The objects that `wasmnic ctl objects` lists, besides the emulator's own queue pairs and keys.

use wasmnic_plugin::device::Object;
use wasmnic_plugin::device::diagnostics::Field;

use crate::nic::Nic;
use crate::number::{Cqn, KeyIndex, Number, Qpn, Uid};

fn listed_name(kind: &str) -> String {
    kind.to_lowercase().replace(' ', "-")
}

pub fn kinds(nic: &mut Nic) -> Vec<String> {
    let all = nic.tables().into_iter().map(|table| table.kind());
    all.filter(|kind| ![Qpn::KIND, KeyIndex::KIND].contains(kind)).map(listed_name).collect()
}

pub fn objects(nic: &mut Nic, kind: &str, first: u32, most: u32) -> Vec<Object> {
    let table = nic.tables().into_iter().find(|table| listed_name(table.kind()) == kind);
    let Some((kind, all)) = table.map(|table| (table.kind(), table.numbers_and_owners())) else {
        return Vec::new();
    };
    let wanted = all.into_iter().filter(|&(number, _)| number >= first).take(most as usize);
    let describe = |(number, owner): (u32, Uid)| {
        let mut fields = vec![Field::number("uid", owner.0)];
        if kind == Cqn::KIND {
            fields.extend(nic.cqs.table.get(Cqn(number)).map_or(vec![], |cq| cq.describe()));
        }
        Object { number, fields }
    };
    wanted.map(describe).collect()
}
