//! An engine on the real clock, with a worker thread for each NIC.
//!
//! A NIC's attendant does the work that its guest asks for, and its worker does what comes from
//! timers and from the wire. Whoever runs a NIC also lets the NIC that it has sent to answer, while
//! the frames are in cache, but only if that is sure to be quick.

use std::os::fd::RawFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::alarm::Alarm;
use super::brake::Brake;
use super::desk::{Claim, Desk};
use super::network::Engine;
use crate::base::ids::{Nanos, NicId, PortId, earlier, nanos};
use crate::nic::Nic;

/// One to answer, and one to tell the transport that the answer has left.
const ROUNDS_FOR_A_PEER: usize = 2;
const SLOW_ROUND: Duration = Duration::from_millis(2);
/// How often held traffic looks whether it may go on.
const WHILE_HELD: Duration = Duration::from_millis(1);

type Stirred = SmallVec<[NicId; 4]>;

pub struct Live {
    engine: Engine,
    /// One for each NIC.
    desks: Vec<Desk>,
    alarm: Mutex<Alarm>,
    brake: Brake,
    start: Instant,
}

impl Live {
    pub fn start(engine: Engine) -> Result<Arc<Self>> {
        let desks = Vec::from_iter(engine.nics.iter().map(|_| Desk::default()));
        let (alarm, brake, start) = (Alarm::new()?.into(), Brake::default(), engine.born);
        let live = Arc::new(Self { engine, desks, alarm, brake, start });
        for nic in (0..live.desks.len()).map(NicId) {
            live.engine.nic(nic).deadline().inspect(|&at| live.desks[nic.0].call(at));
            let (worker, live) = (thread::Builder::new().name("worker".into()), live.clone());
            worker.spawn(move || live.work(nic)).context("cannot start a thread")?;
        }
        Ok(live)
    }

    pub fn brake(&self) -> &Brake {
        &self.brake
    }

    /// Acts on a NIC, and leaves the work that follows to whoever runs it.
    pub fn with_nic<T>(&self, id: NicId, action: impl FnOnce(&mut Nic, Duration) -> T) -> T {
        let (mut nic, now) = self.lock(id);
        let result = action(&mut nic, now);
        nic.deadline().inspect(|&deadline| self.desks[id.0].call(deadline));
        result
    }

    /// Acts on the engine, and wakes the threads that this has given work.
    pub fn control<T>(&self, action: impl FnOnce(&Engine, Duration) -> T) -> T {
        let result = action(&self.engine, self.now());
        self.wake_stirred();
        let next_tending = self.engine.switch.lock().next_tending();
        self.tend_by(next_tending);
        result
    }

    /// Readable when [`Self::tend`] should be called.
    pub fn alarm(&self) -> RawFd {
        self.alarm.lock().descriptor()
    }

    /// Moves the switch's clock on, and lets `carry` move the frames of outside ports. If either
    /// returns true, work remains, and the caller must come back without sleeping.
    pub fn tend(&self, carry: impl FnOnce(&Engine, Duration) -> bool) -> bool {
        self.alarm.lock().wake_up();
        self.engine.advance(self.now());
        self.engine.switch.lock().forget_outside_news();
        let was_held = self.brake.is_on();
        let has_more = carry(&self.engine, self.now());
        self.wake_stirred();

        let (mut alarm, now) = (self.alarm.lock(), self.now());
        let retry = (was_held || self.brake.is_on()).then(|| nanos(now + WHILE_HELD));
        let next = earlier(self.engine.switch.lock().next_tending(), retry);
        let is_busy = has_more || next.is_some_and(|next| next <= nanos(now));
        if !is_busy {
            alarm.sleep_until(next, nanos(now));
        }
        is_busy
    }

    fn work(&self, id: NicId) {
        let forever = || loop {
            let mut claim = self.desks[id.0].wait_for_claim(self.start);
            while self.take_turn(id, &mut claim) {}
        };
        // Without its worker a NIC would hang without a word.
        _ = panic::catch_unwind(AssertUnwindSafe(forever));
        process::abort();
    }

    /// A round, and the answer to it. Returns whether another is due.
    pub(super) fn take_turn(&self, id: NicId, claim: &mut Claim) -> bool {
        let (nic, now) = self.lock(id);
        let mut stirred = self.round(nic, now, claim);
        let peer = stirred.pop();
        self.wake(stirred);
        peer.into_iter().for_each(|peer| self.let_answer(peer));
        claim.goes_on(self.now())
    }

    fn let_answer(&self, peer: NicId) {
        let Some(mut claim) = self.desks[peer.0].offer() else { return };
        for _ in 0..ROUNDS_FOR_A_PEER {
            let (Some(nic), now) = (self.engine.nics[peer.0].try_lock(), self.now()) else {
                return;
            };
            if !nic.is_quick(now) {
                return;
            }
            self.wake(self.round(nic, now, &mut claim));
            if claim.was_slow() || !claim.goes_on(now) {
                return;
            }
        }
    }

    /// Returns the NICs that the round has given news.
    fn round(&self, mut nic: MutexGuard<Nic>, now: Duration, claim: &mut Claim) -> Stirred {
        if self.brake.is_on() {
            let not_before = nanos(now + WHILE_HELD);
            claim.end_round(nic.deadline().map(|deadline| deadline.max(not_before)), false);
            return Stirred::new();
        }
        nic.run(now);
        claim.end_round(nic.deadline(), self.now() - now > SLOW_ROUND);
        let (ports, next_tending) = nic.aftermath();
        let stirred = self.nics_at(ports);
        // A busy worker would otherwise win the lock back before a waiting thread has woken.
        MutexGuard::unlock_fair(nic);
        self.tend_by(next_tending);
        stirred
    }

    pub(super) fn lock(&self, id: NicId) -> (MutexGuard<'_, Nic>, Duration) {
        (self.engine.nic(id), self.now())
    }

    pub(super) fn desk(&self, id: NicId) -> &Desk {
        &self.desks[id.0]
    }

    fn nics_at(&self, ports: &[PortId]) -> Stirred {
        ports.iter().filter_map(|&port| self.engine.nic_at(port)).collect()
    }

    fn wake(&self, nics: Stirred) {
        nics.into_iter().for_each(|nic| self.desks[nic.0].call(0));
    }

    fn wake_stirred(&self) {
        let ports = self.engine.switch.lock().take_stirred();
        self.wake(self.nics_at(&ports));
    }

    fn tend_by(&self, deadline: Option<Nanos>) {
        deadline.inspect(|&deadline| self.alarm.lock().ring_by(deadline, nanos(self.now())));
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }
}
