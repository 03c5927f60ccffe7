//! Chained tables of mask/value rules, which choose the receive queues for an Ethernet frame,
//! and count or drop RoCE packets.

use std::cell::Cell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmnic_spec::roce::bth;

use super::matching::{Subject, matches};
use crate::base::ids::{Qpn, QueueId};
use crate::base::limits;
use crate::hardware::report::Counters;
use crate::net::{Frame, Headers, Mac, rss};
use crate::wit::DropCause;
use crate::wit::steering::{Casts, Group, HashFunction, Hashed, Rule, Target};

/// The tables and groups that one frame may visit, since tables can form a loop.
const VISITS: usize = 256;
const LONGEST_HASH_KEY: usize = 256;
const FEW_RULES: usize = 1024;

#[derive(Default)]
pub struct Steering {
    roots: Vec<u32>,
    received_rdma_root: Option<u32>,
    sent_rdma_root: Option<u32>,
    tables: FxHashMap<u32, Table>,
    groups: FxHashMap<u32, Group>,
    rules: usize,
    /// The rules that frames have been held against, ever.
    comparisons: Cell<u64>,
}

#[derive(Default)]
struct Table {
    rules: BTreeMap<u32, Rule>,
    miss: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub struct Choice {
    pub queue: QueueId,
    pub hash: u32,
    pub hashed: Hashed,
    pub flow_tag: u32,
}

impl Steering {
    pub fn set_roots(&mut self, tables: Vec<u32>) {
        self.roots = tables;
    }

    pub fn set_rdma_roots(&mut self, received: Option<u32>, sent: Option<u32>) {
        (self.received_rdma_root, self.sent_rdma_root) = (received, sent);
    }

    #[inline]
    pub fn comparisons(&self) -> u64 {
        self.comparisons.get()
    }

    /// Whether one received frame, and a round of sent ones, are sure to be quick.
    pub fn is_small(&self) -> bool {
        self.rules <= FEW_RULES && !self.looks_at_sent()
    }

    pub fn put_table(&mut self, table: u32, miss: Option<u32>) -> bool {
        let fits = self.tables.len() < limits::STEERING_TABLES || self.tables.contains_key(&table);
        if fits {
            self.tables.entry(table).or_default().miss = miss;
        }
        fits
    }

    pub fn remove_table(&mut self, table: u32) {
        self.rules -= self.tables.remove(&table).map_or(0, |table| table.rules.len());
    }

    pub fn put_rule(&mut self, table: u32, position: u32, rule: Rule) -> bool {
        let Some(table) = self.tables.get_mut(&table) else { return false };
        let items = rule.conditions.len().max(rule.targets.len()).max(rule.counters.len());
        let has_room = self.rules < limits::STEERING_RULES || table.rules.contains_key(&position);
        let fits = has_room && items <= limits::RULE_ITEMS;
        if fits && table.rules.insert(position, rule).is_none() {
            self.rules += 1;
        }
        fits
    }

    pub fn remove_rule(&mut self, table: u32, position: u32) {
        if self.tables.get_mut(&table).and_then(|table| table.rules.remove(&position)).is_some() {
            self.rules -= 1;
        }
    }

    pub fn put_group(&mut self, id: u32, group: Group) -> bool {
        let key_fits = match group.hash.as_ref().map(|hash| &hash.function) {
            Some(HashFunction::Toeplitz(key)) => key.len() <= LONGEST_HASH_KEY,
            _ => true,
        };
        let has_room = self.groups.len() < limits::STEERING_GROUPS || self.groups.contains_key(&id);
        let fits = has_room && key_fits && group.queues.len() <= limits::GROUP_QUEUES;
        if fits {
            self.groups.insert(id, group);
        }
        fits
    }

    pub fn remove_group(&mut self, id: u32) {
        self.groups.remove(&id);
    }

    pub fn steer(
        &self,
        frame: &Frame,
        headers: &Headers,
        counters: &mut Counters,
        mut deliver: impl FnMut(Choice),
    ) {
        let subject = Subject { frame, headers, bth: None, sender: None };
        self.walk(&self.roots, &subject, counters, |group, flow_tag| {
            choose(group, frame, headers, flow_tag).into_iter().for_each(&mut deliver);
        });
    }

    #[inline]
    pub fn looks_at_received(&self) -> bool {
        self.received_rdma_root.is_some()
    }

    #[inline]
    pub fn looks_at_sent(&self) -> bool {
        self.sent_rdma_root.is_some()
    }

    /// Takes a whole RoCE packet.
    #[inline]
    pub fn admits_received(&self, frame: &[u8], counters: &mut Counters) -> bool {
        self.received_rdma_root.is_none_or(|root| self.admits(root, frame, None, counters))
    }

    #[inline]
    pub fn admits_sent(&self, frame: &[u8], sender: Qpn, counters: &mut Counters) -> bool {
        self.sent_rdma_root.is_none_or(|root| self.admits(root, frame, Some(sender), counters))
    }

    #[inline(never)]
    fn admits(
        &self,
        root: u32,
        frame: &[u8],
        sender: Option<Qpn>,
        counters: &mut Counters,
    ) -> bool {
        let headers = &Headers::parse(frame);
        let bth =
            headers.roce(frame).and_then(|it| frame.get(it.bth_start..it.bth_start + bth::SIZE));
        let subject = Subject { frame, headers, bth, sender };
        let passes = self.walk(&[root], &subject, counters, |_, _| {});
        counters.count_drops(DropCause::ByRule, (!passes).into());
        passes
    }

    /// Visits each group that the rules lead to, with the flow's tag. False if a rule said to drop.
    fn walk(
        &self,
        roots: &[u32],
        subject: &Subject,
        counters: &mut Counters,
        mut visit: impl FnMut(&Group, u32),
    ) -> bool {
        let mut pending: SmallVec<[(Target, u32); 8]> =
            roots.iter().map(|&root| (Target::Table(root), 0)).collect();
        let mut passes = true;
        for _ in 0..VISITS {
            match pending.pop() {
                None => break,
                Some((Target::Pass, _)) => {}
                Some((Target::Group(group), flow_tag)) => {
                    self.groups.get(&group).inspect(|group| visit(group, flow_tag));
                }
                Some((Target::Table(table), flow_tag)) => {
                    let Some(table) = self.tables.get(&table) else { continue };
                    let mut rules =
                        table.rules.values().inspect(|_| self.comparisons.update(|it| it + 1));
                    let Some(rule) = rules.find(|rule| matches(rule, subject)) else {
                        pending.extend(table.miss.map(|miss| (Target::Table(miss), flow_tag)));
                        continue;
                    };
                    let length = subject.frame.len();
                    rule.counters.iter().for_each(|&flow| counters.count_flow(flow, length));
                    passes &= !rule.targets.is_empty();
                    let flow_tag = rule.tag.unwrap_or(flow_tag);
                    pending.extend(rule.targets.iter().map(|&target| (target, flow_tag)));
                }
            }
        }
        passes
    }
}

pub fn cast_of(frame: &[u8]) -> Casts {
    if Mac::destination_of(frame).is_group() { Casts::MULTICAST } else { Casts::UNICAST }
}

fn choose(group: &Group, frame: &Frame, headers: &Headers, flow_tag: u32) -> Option<Choice> {
    let own = frame.echo().loopback_domain == Some(group.loopback_domain);
    if own && !group.own_frames.contains(cast_of(frame)) {
        return None;
    }
    let hashed = group.hash.as_ref().zip(headers.ip).map(|(hash, ip)| rss::hash(hash, frame, &ip));
    let (hash, hashed) = hashed.unwrap_or((0, Hashed::empty()));
    let queue = group.queues[(hash as usize).checked_rem(group.queues.len())?];
    Some(Choice { queue: QueueId(queue), hash, hashed, flow_tag })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::{Echo, FramePool};
    use crate::wit::steering::{Condition, Field};

    fn rule(conditions: &[(Field, u64, u64)], targets: &[Target], tag: Option<u32>) -> Rule {
        let conditions =
            conditions.iter().map(|&(field, mask, value)| Condition { field, mask, value });
        Rule { conditions: conditions.collect(), targets: targets.to_vec(), tag, counters: vec![1] }
    }

    /// Table 1 misses into table 2. Group n delivers to queue n, and is in loopback domain n.
    fn two_tables() -> Steering {
        let mut steering = Steering { roots: vec![1], ..Steering::default() };
        steering.put_table(1, Some(2));
        steering.put_table(2, None);
        for id in [10, 11] {
            let own_frames = Casts::empty();
            steering.put_group(
                id,
                Group { queues: vec![id], hash: None, loopback_domain: id, own_frames },
            );
        }
        steering
    }

    fn steered(steering: &Steering, port: u16, loopback_domain: Option<u32>) -> Vec<(u32, u32)> {
        let mut packet = Vec::new();
        let ethernet = etherparse::PacketBuilder::ethernet2([2; 6], [4; 6]);
        ethernet
            .ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64)
            .udp(1, port)
            .write(&mut packet, &[])
            .unwrap();
        let mut frame = FramePool::default().take();
        frame.append(&packet);
        frame.keep_inside(Echo { loopback_domain, unheard_by: None });
        let mut chosen = Vec::new();
        steering.steer(&frame, &Headers::parse(&frame), &mut Counters::default(), |choice| {
            chosen.push((choice.queue.0, choice.flow_tag));
        });
        chosen.sort_unstable();
        chosen
    }

    #[test]
    fn the_lowest_matching_rule_wins_and_a_miss_goes_on() {
        let mut steering = two_tables();
        steering.put_rule(
            1,
            5,
            rule(&[(Field::UdpDestinationPort, 0xfff0, 80)], &[Target::Group(10)], Some(7)),
        );
        steering.put_rule(1, 2, rule(&[(Field::UdpDestinationPort, 0xffff, 81)], &[], None));
        let subnet = (Field::DestinationIpLow, 0xffff_ff00, 0x0a00_0000);
        steering.put_rule(2, 0, rule(&[subnet], &[Target::Group(10), Target::Group(11)], None));
        assert_eq!(steered(&steering, 82, None), [(10, 7)]);
        assert_eq!(steered(&steering, 81, None), []);
        assert_eq!(steered(&steering, 99, None), [(10, 0), (11, 0)]);
        assert_eq!(steered(&steering, 99, Some(10)), [(11, 0)]);
    }

    #[test]
    fn tables_that_form_a_loop_deliver_nothing() {
        let mut steering = two_tables();
        steering.put_rule(2, 0, rule(&[], &[Target::Table(1), Target::Table(2)], None));
        assert_eq!(steered(&steering, 80, None), []);
    }
}
