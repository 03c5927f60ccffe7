//! The pieces that a queue pair has in flight, each in a slot.

use std::collections::VecDeque;

use wasmnic_plugin::types::{Counter, Instant};
use wasmnic_spec::roce::Psn;
use wasmnic_spec::srd::{PACKETS_PER_PIECE, srdeth};

use super::backlog::Request;
use super::patience::Patience;
use super::piece::{Piece, Sender, Stage};
use crate::base::outbox::Outbox;
use crate::base::span::Extent;
use crate::base::time::{self, Alarm};

const SLOTS: usize = 1024;

/// A burst that the emulator has yet to send.
struct Queued {
    slot: u16,
    number: u32,
    request: u32,
    last: Psn,
}

impl Queued {
    fn has(&self, psn: Psn) -> bool {
        psn.value() / PACKETS_PER_PIECE == self.last.value() / PACKETS_PER_PIECE
    }
}

pub struct Flight {
    sender: Sender,
    slots: Vec<Option<Piece>>,
    /// The last one is used next, so that peers have few slots to remember.
    free: Vec<u16>,
    next_number: u32,
    queued: VecDeque<Queued>,
    patience: Patience,
    alarm: Alarm,
}

impl Flight {
    pub fn new(sender: Sender) -> Self {
        let (slots, free, next_number, queued, patience, alarm) = Default::default();
        Self { sender, slots, free, next_number, queued, patience, alarm }
    }

    pub fn room(&self) -> usize {
        SLOTS - self.slots.len() + self.free.len()
    }

    /// Returns its slot. It is for the caller to send or hold it.
    pub fn add(&mut self, request: Request, extent: Extent) -> u16 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u16 - 1
        });
        self.slots[usize::from(slot)] = Some(Piece {
            request,
            extent,
            slot,
            number: self.take_number(),
            missing: extent.packets().bitmap(),
            stage: Stage::Queued,
            latest_try: None,
            timeouts: 0,
            rnr_refusals: 0,
        });
        slot
    }

    /// Makes it a new piece, of which the peer knows nothing.
    pub fn renew(&mut self, slot: u16) {
        let number = self.take_number();
        let piece = self.piece(slot);
        (piece.number, piece.latest_try) = (number, None);
        piece.missing = piece.extent.packets().bitmap();
    }

    fn take_number(&mut self) -> u32 {
        self.next_number = self.next_number.wrapping_add(1);
        self.next_number
    }

    /// Panics if the slot is free.
    pub fn piece(&mut self, slot: u16) -> &mut Piece {
        self.slots[usize::from(slot)].as_mut().expect("the slot is in use")
    }

    pub fn remove(&mut self, slot: u16) -> Piece {
        self.free.push(slot);
        self.slots[usize::from(slot)].take().expect("the slot is in use")
    }

    /// The slots of a request that has failed, whose bursts the emulator drops.
    pub fn withdraw(&mut self, request: u32) -> Vec<u16> {
        self.queued.retain(|burst| burst.request != request);
        self.slots_where(|piece| piece.request.id == request)
    }

    fn slots_where(&self, is_wanted: impl Fn(&Piece) -> bool) -> Vec<u16> {
        self.slots.iter().flatten().filter(|piece| is_wanted(piece)).map(|it| it.slot).collect()
    }

    fn find(&mut self, slot: u16, number: u32) -> Option<&mut Piece> {
        self.slots.get_mut(usize::from(slot))?.as_mut().filter(|piece| piece.number == number)
    }

    /// The slot of the piece that a response is about, unless that is over.
    pub fn answered_by(&mut self, header: &[u8], now: Instant) -> Option<u16> {
        (srdeth::SESSION.get(header) == self.sender.session).then_some(())?;
        self.patience.sample(time::since_stamp(srdeth::TIME.get(header), now));
        let deadline = now + self.patience.timeout(0);
        let piece = self.find(srdeth::SLOT.get(header), srdeth::NUMBER.get(header))?;
        piece.timeouts = 0;
        let (slot, stage) = (piece.slot, piece.stage);
        if let Stage::Sent(_) = stage {
            self.wait(slot, Stage::Sent(deadline));
        }
        Some(slot)
    }

    pub fn send(&mut self, slot: u16, now: Instant, out: &mut Outbox) {
        let sender = self.sender;
        let piece = self.piece(slot);
        let is_resent = piece.latest_try.is_some();
        let (last, bytes) = piece.send(sender, now, out);
        if is_resent {
            out.count(
                sender.qp,
                Counter::DatagramPacketsResent,
                bytes.div_ceil(piece.extent.mtu).max(1),
            );
            out.count(sender.qp, Counter::DatagramBytesResent, bytes);
        }
        let burst = Queued { slot, number: piece.number, request: piece.request.id, last };
        self.queued.push_back(burst);
    }

    pub fn wait(&mut self, slot: u16, stage: Stage) {
        let piece = self.piece(slot);
        piece.stage = stage;
        if let Some(deadline) = piece.deadline() {
            self.alarm.set_by(deadline);
        }
    }

    /// Bursts leave in order, and the emulator names only the last packet of its turn.
    pub fn note_sent(&mut self, psn: Psn, now: Instant) {
        let Some(position) = self.queued.iter().position(|burst| burst.has(psn)) else { return };
        for _ in 0..position + usize::from(self.queued[position].last == psn) {
            let Queued { slot, number, .. } = self.queued.pop_front().expect("it was just found");
            if let Some(&mut Piece { timeouts, .. }) = self.find(slot, number) {
                self.wait(slot, Stage::Sent(now + self.patience.timeout(timeouts)));
            }
        }
    }

    /// The emulator has dropped all waiting bursts, so their pieces are due again. Returns the
    /// request whose memory was the cause.
    pub fn note_stall(&mut self, psn: Psn, now: Instant) -> Option<u32> {
        let cause = self.queued.iter().find(|burst| burst.has(psn)).map(|burst| burst.request);
        while let Some(Queued { slot, number, .. }) = self.queued.pop_front() {
            if self.find(slot, number).is_some() {
                self.wait(slot, Stage::Held(now));
            }
        }
        cause
    }

    /// The slots whose time has come. The caller must send, hold or remove each.
    pub fn take_due(&mut self, now: Instant) -> Vec<u16> {
        if !self.alarm.rings(now) {
            return Vec::new();
        }
        let deadlines = self.slots.iter().flatten().filter_map(Piece::deadline);
        deadlines.filter(|&deadline| deadline > now).for_each(|later| self.alarm.set_by(later));
        self.slots_where(|piece| piece.deadline().is_some_and(|deadline| deadline <= now))
    }

    pub fn has(&self, slot: u16) -> bool {
        self.slots[usize::from(slot)].is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.alarm.deadline()
    }
}
