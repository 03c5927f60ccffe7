//! DCQCN (Zhu et al., SIGCOMM 2015): the receiver answers congestion marks with notifications,
//! and the sender answers those by cutting its rate.
//!
//! Queue pairs that share a rate form a group, and those that are sending get equal parts of it.

mod knobs;
mod rate;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use wasmnic_plugin::congestion::{
    Action, Allowance, Congestion, Description, Event, Feedback, Interests, Outcome,
};
use wasmnic_plugin::types::{Boot, Instant, IpAddress, Qpn};

use knobs::{Knobs, MEGA, micros};
use rate::Rate;

/// A queue pair that has sent nothing for this long leaves its part to the others.
const IDLE_AFTER: Instant = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum GroupKey {
    Alone(IpAddress, Qpn),
    Destination(IpAddress),
    /// The driver has said which belong together.
    State(u32),
}

pub struct Dcqcn<const PER_DESTINATION: bool> {
    knobs: Knobs,
    link_rate: f64,
    qps: FxHashMap<Qpn, Member>,
    groups: FxHashMap<GroupKey, Group>,
    rises: BTreeSet<(Instant, GroupKey)>,
    actions: Vec<Action>,
    /// Of the queue pairs that the next step opens.
    shared_states: FxHashMap<Qpn, u32>,
}

struct Member {
    group: GroupKey,
    next_notification: Instant,
}

#[derive(Default)]
struct Group {
    members: u32,
    rate: Option<Rate>,
    /// The members that have been sending, and when they last did.
    senders: BTreeMap<Qpn, Instant>,
}

impl<const PER_DESTINATION: bool> Congestion for Dcqcn<PER_DESTINATION> {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        let knobs = Knobs::read(boot)?;
        let interests = Interests::SENT | Interests::MARKED | Interests::NOTIFIED;
        let description = Description { interests, window_limit: true, knobs: knobs.describe() };
        let (qps, groups, rises, actions, shared_states) = Default::default();
        let link_rate = boot.bits_per_second as f64;
        Ok((Self { knobs, link_rate, qps, groups, rises, actions, shared_states }, description))
    }

    fn step(&mut self, now: Instant, events: &[Event]) -> Outcome {
        let max_rate = self.knobs.max_rate_mbps;
        for event in events {
            self.take(now, event);
        }
        self.shared_states.clear();
        if self.knobs.max_rate_mbps != max_rate {
            for key in Vec::from_iter(self.groups.keys().copied()) {
                self.share_out(now, key);
            }
        }
        while let Some(&(at, key)) = self.rises.first().filter(|(at, _)| *at <= now) {
            self.rises.pop_first();
            let rate = self.groups.get_mut(&key).and_then(|group| group.rate.as_mut());
            if let Some(rate) = rate.filter(|rate| rate.next_rise == at) {
                rate.rise_with_time(now, &self.knobs);
                self.rises.insert((rate.next_rise, key));
                self.share_out(now, key);
            }
        }
        let deadline = self.rises.first().map(|(at, _)| *at);
        Outcome { actions: std::mem::take(&mut self.actions), deadline }
    }

    fn share(&mut self, qp: Qpn, state: u32) {
        self.shared_states.insert(qp, state);
    }
}

impl<const PER_DESTINATION: bool> Dcqcn<PER_DESTINATION> {
    fn take(&mut self, now: Instant, event: &Event) -> Option<()> {
        match *event {
            Event::Opened(opened) => {
                let group = match self.shared_states.get(&opened.qp) {
                    _ if !PER_DESTINATION => GroupKey::Alone(opened.destination, opened.qp),
                    Some(&state) => GroupKey::State(state),
                    None => GroupKey::Destination(opened.destination),
                };
                self.groups.entry(group).or_default().members += 1;
                self.qps.insert(opened.qp, Member { group, next_notification: 0 });
            }
            Event::Closed(qp) => {
                let key = self.qps.remove(&qp)?.group;
                let group = self.groups.get_mut(&key)?;
                group.senders.remove(&qp);
                group.members -= 1;
                if group.members == 0 {
                    self.groups.remove(&key);
                }
            }
            Event::Sent(sent) => {
                let key = self.qps.get(&sent.qp)?.group;
                let group = self.groups.get_mut(&key)?;
                let is_new = group.senders.insert(sent.qp, now).is_none();
                let has_changed = match &mut group.rate {
                    Some(rate) => rate.count(sent.bytes, &self.knobs) || is_new,
                    None => is_new && self.knobs.max_rate_mbps > 0,
                };
                if has_changed {
                    self.share_out(now, key);
                }
            }
            Event::Marked(qp) => {
                let member = self.qps.get_mut(&qp).filter(|it| it.next_notification <= now)?;
                member.next_notification = now + micros(self.knobs.cnp_interval_us);
                self.actions.push(Action::Notify(Feedback { qp, value: 0 }));
            }
            Event::Notified(feedback) => {
                let (key, full) = (self.qps.get(&feedback.qp)?.group, self.full_rate());
                let rate = &mut self.groups.get_mut(&key)?.rate;
                let rate = rate.get_or_insert_with(|| Rate::new(full, &self.knobs));
                if rate.cut(now, &self.knobs) {
                    self.rises.insert((rate.next_rise, key));
                    self.share_out(now, key);
                }
            }
            Event::Tuned(tuned) => self.knobs.turn(tuned.knob, tuned.value),
            Event::Acknowledged(_) | Event::Lost(_) => {}
        }
        Some(())
    }

    fn max_rate(&self) -> Option<f64> {
        Some(f64::from(self.knobs.max_rate_mbps) * MEGA).filter(|&rate| rate > 0.0)
    }

    fn full_rate(&self) -> f64 {
        self.max_rate().map_or(self.link_rate, |rate| rate.min(self.link_rate))
    }

    fn share_out(&mut self, now: Instant, key: GroupKey) {
        let (max_rate, full) = (self.max_rate(), self.full_rate());
        let Some(group) = self.groups.get_mut(&key) else { return };
        group.rate.take_if(|rate| rate.current >= full);
        let allow =
            |qp, bits_per_second| Action::Allow(Allowance { qp, bits_per_second, window: None });
        if PER_DESTINATION {
            // An idle member gets its limit back with the first packets that it sends.
            let idle = group.senders.extract_if(.., |_, last| *last + IDLE_AFTER < now);
            self.actions.extend(idle.map(|(qp, _)| allow(qp, None)));
        }
        let rate = group.rate.as_ref().map(|rate| rate.current).or(max_rate);
        let part = rate.map(|rate| (rate / group.senders.len() as f64) as u64);
        self.actions.extend(group.senders.keys().map(|&qp| allow(qp, part)));
    }
}
