//! The tables and rules, for `wasmnic ctl objects`.

use super::steering::Steering;
use super::table::{Entry, Table};
use crate::base::record::Record;
use crate::wit::Named;
use crate::wit::steering::{Change, Condition, Edit, Operand, Point, Target};

impl Steering {
    /// Each with its number, in no order.
    pub fn list_tables(&self) -> impl Iterator<Item = (u32, impl FnOnce() -> Record)> {
        self.tables
            .iter()
            .map(move |(&number, table)| (number, move || self.describe(number, table)))
    }

    pub fn list_rules(&self) -> impl Iterator<Item = (u32, impl FnOnce() -> Record)> {
        self.tables.iter().flat_map(|(&number, table)| {
            table
                .entries()
                .map(move |entry| (entry.number, move || describe_rule(number, table, entry)))
        })
    }

    fn describe(&self, number: u32, table: &Table) -> Record {
        let points = Point::ALL.iter().filter(|&&point| self.root(point) == Some(number));
        Record::of("number", number)
            .with("root_of", words(points.map(|point| point.name().into())))
            .with("rules", table.len() as u64)
            .with("hits", table.entries().map(|entry| entry.hits.get()).sum::<u64>())
            .with("misses", table.misses.get())
            .with("on_miss", target(table.miss.map_or(Target::Pass, Target::Table)))
    }
}

fn describe_rule(number: u32, table: &Table, entry: &Entry) -> Record {
    let targets = entry.targets.iter().copied().map(target);
    let dropping = entry.targets.is_empty().then(|| "drop".into());
    Record::of("number", entry.number)
        .with("table", number)
        .with("position", entry.position)
        .with("hits", entry.hits.get())
        .with("match", words(table.conditions_of(entry).iter().map(condition)))
        .with("actions", words(entry.edits.iter().map(edit).chain(targets).chain(dropping)))
}

fn words(words: impl Iterator<Item = String>) -> String {
    Vec::from_iter(words).join(" ")
}

fn condition(&Condition { field, inner, mask, value }: &Condition) -> String {
    format!("{}{}={value:#x}/{mask:#x}", if inner { "inner-" } else { "" }, field.name())
}

fn edit(edit: &Edit) -> String {
    match *edit {
        Edit::Change(Change { field, mask, operand }) => match operand {
            Operand::Constant(value) => format!("set:{}={value:#x}/{mask:#x}", field.name()),
            Operand::Addend(addend) => format!("add:{}={addend:#x}/{mask:#x}", field.name()),
            Operand::Copied(from) => {
                format!("copy:{}={}/{mask:#x}", field.name(), from.field.name())
            }
        },
        Edit::PopVlan => "pop-vlan".into(),
        Edit::Insert((offset, ref bytes)) => format!("insert:{offset}={}", hex::encode(bytes)),
        Edit::Remove((offset, length)) => format!("remove:{offset}+{length}"),
        Edit::Unwrap => "unwrap".into(),
        Edit::UnwrapPacket(ref link) => format!("unwrap-packet:{}", hex::encode(link)),
        Edit::WrapPacket(ref outer) => format!("wrap-packet:{}", hex::encode(outer)),
        Edit::Wrap(ref outer) => format!("wrap:{}", hex::encode(outer)),
    }
}

fn target(target: Target) -> String {
    match target {
        Target::Table(table) => format!("table:{table}"),
        Target::Group(group) => format!("group:{group}"),
        Target::Vport(vport) => format!("vport:{vport}"),
        Target::Pass => "pass".into(),
    }
}
