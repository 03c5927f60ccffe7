//! A NIC's end of its cable. It holds a round's frames, so that the round runs without the
//! switch's lock.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::carriage::LARGE_PACKET_BYTES;
use super::chassis::Switch;
use super::drops::DropCause;
use super::link::LinkSpec;
use super::port::Attachment;
use crate::base::ids::{Nanos, PortId, earlier};
use crate::net::{
    Dcb, Echo, FlowControlCounts, Frame, FramePool, Mac, PrioritySet, Recipe, Station,
};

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
    credit: Option<(Station, bool)>,
    /// What the switch has last heard of an InfiniBand port.
    offer: Option<u32>,
    sent_bytes: u64,
    stirred: Vec<PortId>,
}

/// The switch, as it was at the last visit.
struct Seen {
    now: Nanos,
    down_until: Nanos,
    /// In bytes, less what the round has sent.
    room: u64,
    paused: PrioritySet,
    has_debts: bool,
    next_tending: Option<Nanos>,
}

/// What has changed since the round before.
pub struct News {
    pub is_up: bool,
    /// Which of its lives an InfiniBand link is in, unless it is down.
    pub training: Option<u32>,
    pub flow_control: Option<Box<FlowControlCounts>>,
    pub has_new_credit: bool,
}

impl Uplink {
    pub fn plug_in(
        switch: &Arc<Mutex<Switch>>,
        name: &str,
        address: Mac,
        link: Option<LinkSpec>,
    ) -> Self {
        let has_news = Arc::<AtomicBool>::default();
        let attachment = Attachment::Nic { address, has_news: has_news.clone(), is_listed: false };
        let port = switch.lock().fabric.add_port(name, attachment, link);
        switch.lock().fabric.build_subnet();
        let (inbox, outbox, credit, offer, sent_bytes, stirred) = Default::default();
        let seen = Seen::of(&mut switch.lock(), port);
        let (switch, pool) = (switch.clone(), FramePool::of(port));
        Self {
            switch,
            port,
            has_news,
            pool,
            inbox,
            outbox,
            seen,
            credit,
            offer,
            sent_bytes,
            stirred,
        }
    }

    pub fn port(&self) -> PortId {
        self.port
    }

    #[inline]
    pub fn offer(&self) -> Option<u32> {
        self.offer
    }

    pub fn put_behind(&self, manager: PortId) {
        self.switch.lock().fabric[self.port].manager = Some(manager);
    }

    /// Has other NICs take a round.
    pub fn wake(&mut self, ports: impl Iterator<Item = PortId>) {
        let fabric = &mut self.switch.lock().fabric;
        let older = fabric.stirred_count();
        ports.for_each(|port| fabric.stir(port));
        self.stirred.extend(fabric.take_stirred(older));
    }

    pub fn set_icrc(&self, recipe: Option<Recipe>) {
        self.switch.lock().fabric[self.port].icrc = recipe;
    }

    /// When the NIC should have a round for its link's sake. `sends_at` is when it next could send.
    #[inline]
    pub fn deadline(&self, believes_link_is_up: bool, sends_at: Option<Nanos>) -> Option<Nanos> {
        let Seen { now, down_until, room, .. } = self.seen;
        let has_news = self.has_news.load(Ordering::Relaxed) || !self.inbox.is_empty();
        let changes = match believes_link_is_up {
            _ if has_news => Some(0),
            true => (down_until > now).then_some(0),
            false => (down_until < Nanos::MAX).then_some(down_until),
        };
        earlier(changes, sends_at.filter(|_| room >= LARGE_PACKET_BYTES))
    }

    /// The first visit of a round: takes frames, and the buffers that have come back.
    pub fn fetch(&mut self, now: Nanos, dcb: &Arc<Dcb>, offer: Option<u32>) -> News {
        let mut switch = self.switch.lock();
        let fabric = &mut switch.fabric;
        if !Arc::ptr_eq(&fabric[self.port].dcb, dcb) {
            fabric[self.port].dcb = dcb.clone();
        }
        // What this stirs is left to the tending thread, since this NIC's round may be slow.
        fabric.advance(now);
        let older = fabric.stirred_count();
        let training = fabric.take_offer(self.port, offer);
        let room = FRAMES_AT_ONCE.saturating_sub(self.inbox.len());
        for _ in 0..room {
            let Some(frame) = fabric.take(self.port) else { break };
            self.inbox.push_back(frame);
        }
        fabric.empty_buffers(self.port);
        let flow_control = fabric.take_flow_control_counts(self.port);
        self.stirred.clear();
        self.stirred.extend(fabric.take_stirred(older));

        let port = &mut fabric[self.port];
        self.has_news.store(port.inbox.len() > 0, Ordering::Relaxed);
        self.pool.refill_from(&mut port.pool);
        let has_new_credit = mem::take(&mut port.has_new_credit);
        (self.seen, self.credit, self.offer) = (Seen::of(&mut switch, self.port), None, offer);
        News {
            is_up: self.seen.down_until <= self.seen.now,
            training,
            flow_control,
            has_new_credit,
        }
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
        self.seen = Seen::of(&mut switch, self.port);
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
    pub fn waiting(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.inbox.iter()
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
        if self.inbox.len() > FRAMES_AT_ONCE {
            0
        } else {
            (self.seen.room / LARGE_PACKET_BYTES) as usize
        }
    }

    #[inline(always)]
    pub fn paused(&self) -> PrioritySet {
        self.seen.paused
    }

    /// To the wire, ever.
    #[inline(always)]
    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes
    }

    /// If not, the NIC gets news when it has. Only a NIC that is in debt asks the switch.
    #[inline(always)]
    pub fn has_credit_for(&mut self, destination: Station) -> bool {
        !self.seen.has_debts || self.ask_for_credit(destination)
    }

    #[cold]
    fn ask_for_credit(&mut self, destination: Station) -> bool {
        self.credit.take_if(|(asked, _)| *asked != destination);
        let ask = || (destination, self.switch.lock().fabric.has_credit(self.port, destination));
        self.credit.get_or_insert_with(ask).1
    }

    #[inline(always)]
    pub fn send(&mut self, frame: Frame) {
        if !frame.stays_inside() {
            self.seen.room = self.seen.room.saturating_sub(frame.len() as u64);
            self.sent_bytes += frame.len() as u64;
        }
        self.outbox.push(frame);
    }

    /// Gives the NIC a frame that no cable carries, after all that wait.
    pub fn keep(&mut self, frame: Frame) {
        self.inbox.push_back(frame);
    }

    /// Likewise, but before them.
    pub fn put_back(&mut self, frame: Frame) {
        self.inbox.push_front(frame);
    }

    /// Gives the NIC a copy of a frame that it also sends to the wire.
    pub fn echo(&mut self, frame: &Frame, echo: Echo) {
        let mut copy = self.pool.copy_of(frame);
        copy.keep_inside(echo);
        self.keep(copy);
    }
}

impl Seen {
    #[inline]
    fn of(switch: &mut Switch, port: PortId) -> Self {
        let (room, next_tending) = (switch.fabric.room(port), switch.next_tending());
        let (now, port) = (switch.fabric.now, &switch.fabric[port]);
        let (down_until, paused, has_debts) = (port.down_until, port.up.paused(), port.debts > 0);
        Self { now, down_until, room, paused, has_debts, next_tending }
    }
}
