//! Frames cross the eswitch: the entrance of their vport, the forwarding tables, and an exit.

use smallvec::SmallVec;

use super::hardware::Hardware;
use crate::base::record::Record;
use crate::hardware::eswitch::{Egress, OWN, UPLINK, Way};
use crate::net::{Course, Echo, Frame, FramePool, Notes};
use crate::wit::DropCause;
use crate::wit::steering::Point;

type Met<'a> = &'a mut dyn FnMut(u32, Option<u32>);

impl Hardware {
    #[inline(always)]
    pub fn is_for_eswitch(&self, frame: &Frame) -> bool {
        let is_forwarding = self.steering.looks_at(Point::Forwarding);
        (is_forwarding || self.vports.has_functions())
            && match frame.stays_inside() {
                true => matches!(frame.echo().course, Course::ToEswitch(_)),
                false => is_forwarding || self.vports.of_sender(frame.sender()) != UPLINK,
            }
    }

    #[inline]
    pub fn expect_to_forward<'a>(&self, waiting: impl ExactSizeIterator<Item = &'a Frame>) {
        self.steering.expect(waiting);
    }

    /// Returns a copy for each exit. One for this NIC has notes.
    pub fn forward(&mut self, frame: &Frame, pool: &mut FramePool) -> SmallVec<[Frame; 2]> {
        let (source_vport, sender) = match frame.echo().course {
            Course::ToEswitch(sender) => (OWN, Some(sender)),
            _ => (self.vports.of_sender(frame.sender()), None),
        };
        let (mut copies, mut vports, mut met) = (SmallVec::new(), Vec::new(), Vec::new());
        if !self.takes_from(source_vport, frame) {
            return copies;
        }
        let is_tracing = self.diagnostics.is_tracing();
        let meet: Met = &mut |table, position| met.extend(is_tracing.then_some((table, position)));
        let notes = Notes { sender, source_vport, ..Notes::default() };
        let exits = self.find_exits(frame, notes, meet);
        if exits.is_empty() {
            self.counters.count_drops(DropCause::ByRule, 1);
        }
        for (vport, way) in exits {
            if let Some(copy) = self.let_out(vport, frame, way, pool, meet) {
                copies.push(copy);
                vports.extend(is_tracing.then(|| vport.to_string()));
            }
        }
        self.trace("forwarding", || {
            Record::of("from", u32::from(source_vport))
                .with("length", frame.len() as u64)
                .with("rules", Vec::from_iter(met.into_iter().map(describe_step)).join(" "))
                .with("to", vports.join(" "))
        });
        copies
    }

    fn takes_from(&mut self, vport: u16, frame: &Frame) -> bool {
        let is_forwarding = self.steering.looks_at(Point::Forwarding);
        match vport {
            UPLINK => self.port_admits(frame),
            _ if is_forwarding && (vport == OWN || self.vports.open_port(vport).is_some()) => true,
            _ => {
                self.counters.count_drops(DropCause::PortDisabled, 1);
                false
            }
        }
    }

    fn find_exits(&mut self, frame: &Frame, notes: Notes, meet: Met) -> SmallVec<[(u16, Way); 1]> {
        let Self { vports, steering, counters, .. } = self;
        let source = vports.get(notes.source_vport).expect("the frame has come from there");
        source.traffic.sent.count(frame);
        let entered = steering.walk_from(source.entrance, frame, Way::new(notes), counters, meet);
        let Some(way) = entered.passed else { return SmallVec::new() };
        let mut outcome =
            steering.walk_from(steering.root(Point::Forwarding), frame, way, counters, meet);
        let by_default = if notes.source_vport == UPLINK { OWN } else { UPLINK };
        outcome.exits.extend(outcome.passed.map(|way| (by_default, way)));
        outcome.exits
    }

    fn let_out(
        &mut self,
        number: u16,
        frame: &Frame,
        way: Way,
        pool: &mut FramePool,
        meet: Met,
    ) -> Option<Frame> {
        let Self { vports, steering, counters, port, .. } = self;
        let function = vports.open_port(number);
        let Some(vport) = vports.get(number).ok().filter(|_| number <= OWN || function.is_some())
        else {
            counters.count_drops(DropCause::PortDisabled, 1);
            return None;
        };
        let Some(way) = steering.walk_from(vport.exit, frame, way, counters, meet).passed else {
            counters.count_drops(DropCause::ByRule, 1);
            return None;
        };
        let mut copy = pool.copy_of(way.changed.as_ref().unwrap_or(frame));
        vport.traffic.received.count(&copy);
        if number != UPLINK {
            let notes = Notes { sender: None, ..way.notes };
            let course = function.map_or(Course::FromEswitch(notes), Course::ToFunction);
            copy.keep_inside(Echo { course, ..Echo::default() });
            return Some(copy);
        }
        copy.pad_to_minimum();
        let is_taken = Egress::new(port, steering, counters).port_takes(&copy);
        is_taken.then(|| counters.link().sent(&copy, 1)).map(|()| copy)
    }
}

fn describe_step((table, position): (u32, Option<u32>)) -> String {
    position.map_or(format!("{table}:miss"), |position| format!("{table}:{position}"))
}
