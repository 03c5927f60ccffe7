//! A frame's way through the tables. It chooses receive queues and vports, and counts, changes or
//! drops frames and RoCE packets.

use smallvec::{SmallVec, smallvec};

use super::groups::Choice;
use super::matching::Subject;
use super::rewriting;
use super::steering::{FEW_RULES, Steering};
use super::table::{FRAMES_AHEAD, Table};
use crate::base::ids::Qpn;
use crate::base::limits;
use crate::hardware::report::Counters;
use crate::net::{Frame, Notes};
use crate::wit::DropCause;
use crate::wit::steering::{Edit, Point, Target};

/// The tables, groups and vports that one frame may visit, since tables can form a loop.
const VISITS: usize = 256;
/// What copying a frame counts as, in lookups.
const EFFORT_OF_A_COPY: u64 = 32;

/// A frame, as the rules so far have left it.
pub struct Way {
    /// Unless it is still as it came.
    pub changed: Option<Frame>,
    pub notes: Notes,
    flow_tag: u32,
}

/// What has become of a frame. Each copy is absent if the frame is unchanged.
#[derive(Default)]
pub struct Outcome {
    pub deliveries: SmallVec<[(Option<Frame>, Choice); 1]>,
    pub exits: SmallVec<[(u16, Way); 1]>,
    /// It goes its way, because a rule says so or none has matched.
    pub passed: Option<Way>,
}

impl Way {
    pub fn new(notes: Notes) -> Self {
        Self { changed: None, notes, flow_tag: 0 }
    }

    fn fork(&self) -> Self {
        Self { changed: self.changed.as_ref().map(Frame::duplicate), ..*self }
    }
}

impl Steering {
    /// For a whole RoCE packet, which no rule changes.
    #[inline(always)]
    pub fn admits(
        &self,
        point: Point,
        frame: &Frame,
        sender: Option<Qpn>,
        counters: &mut Counters,
    ) -> bool {
        let passes =
            !self.looks_at(point) || self.walk(point, frame, sender, counters).passed.is_some();
        if !passes {
            counters.count_drops(DropCause::ByRule, 1);
        }
        passes
    }

    #[inline(never)]
    pub fn walk(
        &self,
        point: Point,
        frame: &Frame,
        sender: Option<Qpn>,
        counters: &mut Counters,
    ) -> Outcome {
        let way = Way::new(frame.notes().copied().unwrap_or(Notes { sender, ..Notes::default() }));
        self.walk_from(self.root(point), frame, way, counters, &mut |_, _| ())
    }

    pub fn root(&self, point: Point) -> Option<u32> {
        self.roots[point as usize]
    }

    /// `meet` gets each table on the way, and the position of the rule that matches there.
    pub fn walk_from(
        &self,
        root: Option<u32>,
        frame: &Frame,
        way: Way,
        counters: &mut Counters,
        meet: &mut dyn FnMut(u32, Option<u32>),
    ) -> Outcome {
        let Some(root) = root else { return Outcome { passed: Some(way), ..Outcome::default() } };
        let mut pending: SmallVec<[_; 2]> = smallvec![(Target::Table(root), way)];
        let (mut outcome, as_it_came) = (Outcome::default(), self.subject(frame));
        for _ in 0..VISITS {
            let Some((target, mut way)) = pending.pop() else { break };
            let as_changed = way.changed.as_ref().map(|frame| self.subject(frame));
            let subject = as_changed.as_ref().unwrap_or(&as_it_came);
            let number = match target {
                Target::Table(number) => number,
                Target::Pass => {
                    outcome.passed = Some(way);
                    continue;
                }
                Target::Vport(vport) => {
                    self.spend(EFFORT_OF_A_COPY);
                    outcome.exits.push((vport, way));
                    continue;
                }
                Target::Group(group) => {
                    let (domain, marks) =
                        (frame.echo().loopback_domain, (way.flow_tag, way.notes.metadata));
                    let choice = self.groups.choose(group, subject, domain, marks);
                    outcome.deliveries.extend(choice.map(|choice| (way.changed, choice)));
                    continue;
                }
            };
            let table = self.tables.get(&number);
            self.spend(table.map_or(0, Table::kinds) as u64);
            if table.is_some_and(|table| table.len() > FEW_RULES) {
                self.large_table.set(Some((number, way.notes)));
            }
            let entry = table.and_then(|table| table.find(subject, &way.notes));
            meet(number, entry.map(|entry| entry.position));
            let Some(entry) = entry else {
                pending
                    .push((table.and_then(|it| it.miss).map_or(Target::Pass, Target::Table), way));
                continue;
            };
            entry.counters.iter().for_each(|&it| counters.count_flow(it, subject.frame.len()));
            if let Some(bytes) = self.edit(&entry.edits, subject, &mut way.notes) {
                if bytes.len() > limits::FRAME_BYTES {
                    continue;
                }
                // It is shared, so that each target's copy costs nothing.
                way.changed = Some(frame.with_bytes(bytes.into()));
            }
            way.flow_tag = entry.tag.unwrap_or(way.flow_tag);
            pending.extend(entry.targets.iter().rev().map(|&target| (target, way.fork())));
        }
        outcome
    }

    /// A large table is not in the cache. So the rules for the waiting frames are fetched ahead, on
    /// the guess that they go the latest frame's way.
    #[inline]
    pub fn expect<'a>(&self, waiting: impl ExactSizeIterator<Item = &'a Frame>) {
        if waiting.len().is_multiple_of(FRAMES_AHEAD)
            && let Some((number, notes)) = self.large_table.take()
            && let Some(table) = self.tables.get(&number)
        {
            self.spend((waiting.len().min(FRAMES_AHEAD) * table.kinds()) as u64);
            table.prepare_for(waiting.take(FRAMES_AHEAD), &self.vxlan_ports, &notes);
        }
    }

    fn subject<'a>(&'a self, frame: &'a Frame) -> Subject<'a> {
        Subject::new(frame, &self.vxlan_ports)
    }

    /// Returns the frame's new bytes, if it has any.
    fn edit(&self, edits: &[Edit], subject: &Subject, notes: &mut Notes) -> Option<Vec<u8>> {
        self.spend(edits.len() as u64);
        if edits.iter().all(rewriting::is_of_notes) {
            for edit in edits {
                let Edit::Change(change) = *edit else { continue };
                rewriting::change_notes(subject, notes, change);
            }
            return None;
        }
        self.spend(EFFORT_OF_A_COPY);
        let mut bytes = subject.frame.to_vec();
        edits.iter().for_each(|edit| rewriting::edit(&mut bytes, notes, edit, &self.vxlan_ports));
        Some(bytes)
    }

    fn spend(&self, effort: u64) {
        self.effort.update(|before| before + effort);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::{Echo, FramePool};
    use crate::wit::steering::{Casts, Change, Condition, Field, Group, Operand, Rule};

    fn rule(conditions: &[(Field, u64, u64)], targets: &[Target], tag: Option<u32>) -> Rule {
        let condition = |&(field, mask, value)| Condition { field, inner: false, mask, value };
        let conditions = conditions.iter().map(condition).collect();
        Rule { conditions, edits: Vec::new(), targets: targets.to_vec(), tag, counters: vec![1] }
    }

    /// Table 1 misses into table 2. Group n delivers to queue n, and is in loopback domain n.
    fn two_tables() -> Steering {
        let mut steering = Steering::default();
        steering.set_root(Point::ReceivedFrames, Some(1));
        steering.put_table(1, Some(2));
        steering.put_table(2, None);
        for id in [10, 11] {
            let (queues, own_frames) = (vec![id], Casts::empty());
            let (hash, sees_tunnels, merging) = Default::default();
            let group =
                Group { queues, hash, loopback_domain: id, own_frames, sees_tunnels, merging };
            steering.groups().put(id, group);
        }
        steering
    }

    fn datagram(port: u16, payload: &[u8]) -> Vec<u8> {
        let (link, mut packet) = (etherparse::PacketBuilder::ethernet2([2; 6], [4; 6]), Vec::new());
        link.ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64)
            .udp(1, port)
            .write(&mut packet, payload)
            .unwrap();
        packet
    }

    fn chosen(steering: &Steering, packet: &[u8], loopback_domain: Option<u32>) -> Vec<(u32, u32)> {
        let mut frame = FramePool::default().copy_of(packet);
        frame.keep_inside(Echo { loopback_domain, ..Echo::default() });
        let outcome = steering.walk(Point::ReceivedFrames, &frame, None, &mut Counters::default());
        let mut chosen =
            Vec::from_iter(outcome.deliveries.iter().map(|(_, it)| (it.queue.0, it.flow_tag)));
        chosen.sort_unstable();
        chosen
    }

    fn steered(steering: &Steering, port: u16, loopback_domain: Option<u32>) -> Vec<(u32, u32)> {
        chosen(steering, &datagram(port, &[]), loopback_domain)
    }

    #[test]
    fn the_lowest_matching_rule_wins_and_a_miss_goes_on() {
        let mut steering = two_tables();
        let range = (Field::UdpDestinationPort, 0xfff0, 80);
        steering.put_rule(1, 5, rule(&[range], &[Target::Group(10)], Some(7)));
        steering.put_rule(1, 2, rule(&[(Field::UdpDestinationPort, 0xffff, 81)], &[], None));
        let subnet = (Field::DestinationIpLow, 0xffff_ff00, 0x0a00_0000);
        steering.put_rule(2, 0, rule(&[subnet], &[Target::Group(10), Target::Group(11)], None));
        assert_eq!(steered(&steering, 82, None), [(10, 7)]);
        assert_eq!(steered(&steering, 81, None), []);
        assert_eq!(steered(&steering, 99, None), [(10, 0), (11, 0)]);
        assert_eq!(steered(&steering, 99, Some(10)), [(11, 0)]);
        steering.remove_rule(1, 2);
        assert_eq!(steered(&steering, 81, None), [(10, 7)]);
    }

    #[test]
    fn of_rules_that_are_alike_the_lowest_wins_whatever_their_order() {
        let mut steering = two_tables();
        for position in [5, 2, 9, 7] {
            steering.put_rule(1, position, rule(&[], &[Target::Group(10)], Some(position)));
        }
        for (gone, winner) in [(7, 2), (2, 5), (5, 9)] {
            steering.remove_rule(1, gone);
            assert_eq!(steered(&steering, 80, None), [(10, winner)]);
        }
        steering.remove_rule(1, 9);
        assert_eq!(steered(&steering, 80, None), []);
    }

    #[test]
    fn later_tables_see_a_change_and_inner_fields_need_a_known_tunnel() {
        let mut steering = two_tables();
        let edit = Edit::Change(Change {
            field: Field::UdpDestinationPort,
            mask: 0xffff,
            operand: Operand::Addend(1),
        });
        steering.put_rule(1, 0, Rule { edits: vec![edit], ..rule(&[], &[Target::Table(2)], None) });
        let fields = [(Field::VxlanNetwork, !0, 5), (Field::UdpDestinationPort, !0, 53)];
        let mut inside = rule(&fields, &[Target::Group(11)], None);
        inside.conditions[1].inner = true;
        steering.put_rule(2, 0, inside);
        let packet = datagram(4788, &[&[8, 0, 0, 0, 0, 0, 5, 0][..], &datagram(53, &[])].concat());
        assert_eq!(chosen(&steering, &packet, None), []);
        steering.set_vxlan_ports(vec![4789]);
        assert_eq!(chosen(&steering, &packet, None), [(11, 0)]);
    }

    #[test]
    fn tables_that_form_a_loop_deliver_nothing() {
        let mut steering = two_tables();
        steering.put_rule(2, 0, rule(&[], &[Target::Table(1), Target::Table(2)], None));
        assert_eq!(steered(&steering, 80, None), []);
    }
}
