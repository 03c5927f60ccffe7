//! A NIC's end of its cable. It holds a round's frames, so that the round runs without the
//! switch's lock.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::chassis::Switch;
use super::drops::DropCause;
use super::link::LinkSpec;
use super::pace::Pace;
use super::port::Attachment;
use crate::base::ids::{Nanos, PortId, earlier};
use crate::net::{Echo, Frame, FramePool, Mac, Recipe};

/// What a NIC takes in one round, and hands over before others get a turn at the lock.
const FRAMES_AT_ONCE: usize = 256;

pub struct Uplink {
    switch: Arc<Mutex<Switch>>,
    port: PortId,
    has_news: Arc<AtomicBool>,
    pool: FramePool,
    inbox: VecDeque<Frame>,
    outbox: Vec<Frame>,
    seen: Seen,
    /// The switch's latest answer about credit, which holds for the round.
    credit: Option<(Mac, bool)>,
    /// The switch's count, as far as the NIC has been told.
    pauses: u64,
    stirred: Vec<PortId>,
}

/// The switch, as it was at the last visit.
#[derive(Default)]
struct Seen {
    now: Nanos,
    pace: Pace,
    has_debts: bool,
    next_tending: Option<Nanos>,
}

/// What has changed since the round before.
pub struct News {
    pub is_up: bool,
    pub pauses: u64,
    pub has_new_credit: bool,
}

impl Uplink {
    pub fn plug_in(switch: &Arc<Mutex<Switch>>, name: &str, link: Option<LinkSpec>) -> Self {
        let has_news = Arc::<AtomicBool>::default();
        let attachment = Attachment::Nic { has_news: has_news.clone(), is_listed: false };
        let port = switch.lock().fabric.add_port(name, attachment, link);
        let (inbox, outbox, seen, credit, pauses, stirred) = Default::default();
        let (switch, pool) = (switch.clone(), FramePool::of(port));
        Self { switch, port, has_news, pool, inbox, outbox, seen, credit, pauses, stirred }
    }

    pub fn port(&self) -> PortId {
        self.port
    }

    pub fn set_icrc(&self, recipe: Option<Recipe>) {
        self.switch.lock().fabric[self.port].icrc = recipe;
    }

    /// When the NIC should have a round for its link's sake.
    #[inline]
    pub fn deadline(&self, believes_link_is_up: bool, wants_to_send: bool) -> Option<Nanos> {
        let Seen { now, pace, .. } = &self.seen;
        let has_news = self.has_news.load(Ordering::Relaxed) || !self.inbox.is_empty();
        let changes = match believes_link_is_up {
            _ if has_news => Some(0),
            true => (pace.down_until > *now).then_some(0),
            false => (pace.down_until < Nanos::MAX).then_some(pace.down_until),
        };
        earlier(changes, wants_to_send.then(|| pace.ready_at()))
    }

    /// The first visit of a round: takes frames, and the buffers that have come back.
    pub fn fetch(&mut self, now: Nanos) -> News {
        let mut switch = self.switch.lock();
        let fabric = &mut switch.fabric;
        // What this stirs is left to the tending thread, since this NIC's round may be slow.
        fabric.advance(now);
        let older = fabric.stirred_count();
        let room = FRAMES_AT_ONCE.saturating_sub(self.inbox.len());
        for _ in 0..room {
            let Some(frame) = fabric.take(self.port) else { break };
            self.inbox.push_back(frame);
        }
        self.stirred.clear();
        self.stirred.extend(fabric.take_stirred(older));

        let port = &mut fabric[self.port];
        self.has_news.store(port.inbox.len() > 0, Ordering::Relaxed);
        self.pool.refill_from(&mut port.pool);
        let pauses = port.counters.pauses - mem::replace(&mut self.pauses, port.counters.pauses);
        let has_new_credit = mem::take(&mut port.has_new_credit);
        (self.seen, self.credit) = (Seen::of(&switch, self.port), None);
        News { is_up: self.seen.pace.down_until <= self.seen.now, pauses, has_new_credit }
    }

    /// The second visit: forwards what the round has sent, and returns its senders' buffers.
    pub fn hand_over(&mut self) {
        if self.outbox.is_empty() && !self.pool.has_foreign() {
            return;
        }
        let mut switch = self.switch.lock();
        self.pool.take_foreign().for_each(|frame| switch.fabric.recycle(frame));
        let mut frames = self.outbox.drain(..);
        loop {
            let older = switch.fabric.stirred_count();
            frames.by_ref().take(FRAMES_AT_ONCE).for_each(|frame| switch.forward(frame));
            self.stirred.extend(switch.fabric.take_stirred(older));
            if frames.len() == 0 {
                break;
            }
            MutexGuard::bump(&mut switch);
        }
        self.seen = Seen::of(&switch, self.port);
    }

    /// The NICs that the last round has given news, and when the switch next needs tending.
    pub fn aftermath(&self) -> (&[PortId], Option<Nanos>) {
        (&self.stirred, self.seen.next_tending)
    }

    #[inline(always)]
    pub fn pool(&mut self) -> &mut FramePool {
        &mut self.pool
    }

    #[inline(always)]
    pub fn receive(&mut self) -> Option<Frame> {
        self.inbox.pop_front()
    }

    #[inline(always)]
    pub fn receive_if(&mut self, is_wanted: impl FnOnce(&Frame) -> bool) -> Option<Frame> {
        self.inbox.pop_front_if(|frame| is_wanted(frame))
    }

    /// For a NIC that is dead.
    pub fn drop_received(&mut self) {
        self.switch.lock().count_drops(self.port, DropCause::NoPeer, self.inbox.len() as u64);
        self.inbox.clear();
    }

    /// How many more frames the link takes in this round. None while the NIC's echoes pile up.
    #[inline(always)]
    pub fn room(&self) -> usize {
        if self.inbox.len() > FRAMES_AT_ONCE { 0 } else { self.seen.pace.room(self.seen.now) }
    }

    /// If not, the NIC gets news when it has. Only a NIC that is in debt asks the switch.
    #[inline(always)]
    pub fn has_credit_for(&mut self, destination: Mac) -> bool {
        !self.seen.has_debts || self.ask_for_credit(destination)
    }

    #[cold]
    fn ask_for_credit(&mut self, destination: Mac) -> bool {
        self.credit.take_if(|(asked, _)| *asked != destination);
        let ask = || (destination, self.switch.lock().fabric.has_credit(self.port, destination));
        self.credit.get_or_insert_with(ask).1
    }

    #[inline(always)]
    pub fn send(&mut self, frame: Frame) {
        if !frame.stays_inside() {
            self.seen.pace.book(self.seen.now, frame.len());
        }
        self.outbox.push(frame);
    }

    /// Gives the NIC a copy of a frame that it also sends to the wire.
    pub fn echo(&mut self, frame: &Frame, echo: Echo) {
        let mut copy = self.pool.copy_of(frame);
        copy.keep_inside(echo);
        self.inbox.push_back(copy);
    }
}

impl Seen {
    #[inline]
    fn of(switch: &Switch, port: PortId) -> Self {
        let (now, port) = (switch.fabric.now(), &switch.fabric[port]);
        Self {
            now,
            pace: port.pace,
            has_debts: port.debts > 0,
            next_tending: switch.next_tending(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;
    use std::time::Duration;

    use wasmnic_spec::inet::ethernet;

    use super::*;
    use crate::base::limits::CREDIT_FRAMES;

    /// Each NIC has the address 2 x its position.
    fn nics<const N: usize>(links: [Option<LinkSpec>; N]) -> (Arc<Mutex<Switch>>, [Uplink; N]) {
        let switch = Arc::default();
        let nics = links.map(|link| Uplink::plug_in(&switch, "nic", link));
        (0..N).for_each(|at| switch.lock().learn(Mac(2 * at as u64), PortId(at)));
        (switch, nics)
    }

    fn send(nic: &mut Uplink, destination: u64, numbers: impl IntoIterator<Item = u16>) {
        for number in numbers {
            let mut frame = nic.pool().copy_of(&[0; 60]);
            ethernet::SOURCE.set(&mut frame, 2 * nic.port.0 as u64);
            ethernet::DESTINATION.set(&mut frame, destination);
            ethernet::ETHERTYPE.set(&mut frame, number);
            nic.send(frame);
        }
        nic.hand_over();
    }

    fn receive_all(nic: &mut Uplink, now: Nanos) -> Vec<Frame> {
        let mut frames = Vec::new();
        while nic.deadline(true, false).is_some() {
            nic.fetch(now);
            frames.extend(iter::from_fn(|| nic.receive()));
        }
        frames
    }

    fn drops(switch: &Mutex<Switch>) -> Vec<u64> {
        switch.lock().describe().iter().map(|port| port.number("dropped").unwrap()).collect()
    }

    #[test]
    fn only_an_unknown_address_floods_and_its_receivers_share_the_frame() {
        let (_, [mut a, mut b, mut c]) = nics([None; 3]);
        send(&mut a, 2, 0..1);
        assert_eq!(a.aftermath().0, [b.port]);
        send(&mut a, 0x10, 0..1);
        let [at_a, at_b, at_c] = [&mut a, &mut b, &mut c].map(|nic| receive_all(nic, 0));
        assert_eq!([at_a.len(), at_b.len(), at_c.len()], [0, 2, 1]);
        assert_eq!(at_b[1].as_ptr(), at_c[0].as_ptr());
    }

    #[test]
    fn credit_runs_out_for_one_sender_and_destination_and_comes_back_with_the_buffers() {
        let (switch, [mut a, mut b, mut c]) = nics([None; 3]);
        send(&mut a, 2, 0..CREDIT_FRAMES as u16);
        c.fetch(0);
        assert!(!a.has_credit_for(Mac(2)) && a.has_credit_for(Mac(4)) && c.has_credit_for(Mac(2)));

        let frames = receive_all(&mut b, 0);
        let buffer = frames[CREDIT_FRAMES - 1].as_ptr();
        assert_eq!(b.aftermath().0, [a.port]);
        frames.into_iter().for_each(|frame| b.pool().recycle(frame));
        b.hand_over();
        assert!(a.fetch(0).has_new_credit && a.has_credit_for(Mac(2)));
        assert_eq!((a.pool().take().as_ptr(), drops(&switch)), (buffer, vec![0; 3]));
    }

    #[test]
    fn a_flood_needs_no_credit_and_is_dropped_at_a_nic_that_is_behind() {
        let (switch, [mut a, _]) = nics([None; 2]);
        send(&mut a, 0xffff_ffff_ffff, 0..3000);
        assert!(a.has_credit_for(Mac(2)));
        assert_eq!(drops(&switch), [0, 952]);
    }

    #[test]
    fn a_sender_waits_for_an_outside_port_only_until_that_stalls() {
        let (switch, [mut a]) = nics([None]);
        let outside = switch.lock().add_outside_port("outside", None);
        switch.lock().learn(Mac(2), outside);
        send(&mut a, 2, 0..1000);
        assert!(!a.has_credit_for(Mac(2)));

        switch.lock().collect(outside, |_| false);
        assert!(a.fetch(0).has_new_credit && a.has_credit_for(Mac(2)));
        send(&mut a, 2, 0..2000);
        assert_eq!(drops(&switch), [0, 952]);
    }

    #[test]
    fn pfc_loses_nothing_of_what_a_sender_has_not_yet_put_on_its_link() {
        let link = |gbps: u64| LinkSpec {
            bits_per_second: gbps * 1_000_000_000,
            delay: Duration::from_micros(1),
            buffer_bytes: 64 << 10,
            ecn: None,
            pfc: true,
        };
        for senders_link in [None, Some(link(100))] {
            let (switch, [mut from, mut to]) = nics([senders_link, Some(link(1))]);
            send(&mut from, 2, 0..2000);
            switch.lock().advance(1_000_000_000);
            let frames = receive_all(&mut to, 1_000_000_000);
            assert!(frames.iter().map(|frame| ethernet::ETHERTYPE.get(frame)).eq(0..2000));
        }
    }
}
