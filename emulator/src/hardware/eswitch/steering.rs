//! Chained tables of rules. A frame meets them in `walk`.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use wasmnic_spec::inet::ethernet;

use super::groups::Groups;
use super::table::Table;
use crate::base::limits;
use crate::net::Notes;
use crate::wit::steering::{Edit, Point, Rule};

pub(super) const FEW_RULES: usize = 1024;
const POINTS: usize = Point::Forwarding as usize + 1;

#[derive(Default)]
pub struct Steering {
    pub(super) roots: [Option<u32>; POINTS],
    pub(super) tables: FxHashMap<u32, Table>,
    pub(super) groups: Groups,
    pub(super) vxlan_ports: Vec<u16>,
    rules: usize,
    last_rule: u32,
    /// The lookups that frames have taken, ever.
    pub(super) effort: Cell<u64>,
    /// A table of more than a few rules that a frame has just met, and its notes there.
    pub(super) large_table: Cell<Option<(u32, Notes)>>,
}

impl Steering {
    pub fn set_root(&mut self, point: Point, table: Option<u32>) {
        self.roots[point as usize] = table;
    }

    #[inline(always)]
    pub fn looks_at(&self, point: Point) -> bool {
        self.roots[point as usize].is_some()
    }

    /// Whether each RoCE packet must be shown to it.
    #[inline(always)]
    pub fn looks_at_received(&self) -> bool {
        self.looks_at(Point::ReceivedRdma)
            || self.looks_at(Point::ReceivedCopies)
            || self.looks_at(Point::Forwarding)
    }

    #[inline(always)]
    pub fn looks_at_sent(&self) -> bool {
        self.looks_at(Point::SentRdma)
            || self.looks_at(Point::SentCopies)
            || self.looks_at(Point::Forwarding)
    }

    pub fn set_vxlan_ports(&mut self, ports: Vec<u16>) {
        self.vxlan_ports = ports;
    }

    pub fn groups(&mut self) -> &mut Groups {
        &mut self.groups
    }

    #[inline]
    pub fn effort(&self) -> u64 {
        self.effort.get()
    }

    /// Whether one received frame, and a round of sent ones, are sure to be quick.
    pub fn is_small(&self) -> bool {
        self.rules <= FEW_RULES && !self.looks_at_sent() && !self.looks_at(Point::SentFrames)
    }

    pub fn put_table(&mut self, table: u32, miss: Option<u32>) -> bool {
        let fits = self.tables.len() < limits::STEERING_TABLES || self.tables.contains_key(&table);
        if fits {
            self.tables.entry(table).or_default().miss = miss;
        }
        fits
    }

    pub fn remove_table(&mut self, table: u32) {
        self.rules -= self.tables.remove(&table).map_or(0, |table| table.len());
    }

    pub fn put_rule(&mut self, table: u32, position: u32, rule: Rule) -> bool {
        let Some(table) = self.tables.get_mut(&table) else { return false };
        let items =
            [rule.conditions.len(), rule.edits.len(), rule.targets.len(), rule.counters.len()];
        let is_long = |edit: &Edit| match edit {
            Edit::UnwrapPacket(link) if link.len() < ethernet::SIZE => true,
            Edit::Wrap(bytes)
            | Edit::WrapPacket(bytes)
            | Edit::UnwrapPacket(bytes)
            | Edit::Insert((_, bytes)) => bytes.len() > limits::ADDED_BYTES,
            _ => false,
        };
        let is_new = !table.has(position);
        let fits = (self.rules < limits::STEERING_RULES || !is_new)
            && items.iter().all(|&count| count <= limits::RULE_ITEMS)
            && !rule.edits.iter().any(is_long);
        if fits {
            self.last_rule = self.last_rule.wrapping_add(1);
            table.put(position, self.last_rule, rule);
            self.rules += usize::from(is_new);
        }
        fits
    }

    pub fn remove_rule(&mut self, table: u32, position: u32) {
        if let Some(table) = self.tables.get_mut(&table).filter(|table| table.has(position)) {
            table.remove(position);
            self.rules -= 1;
        }
    }
}
