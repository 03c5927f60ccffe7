//! The thread that takes a guest's accesses also does the work that they ask for. So a small
//! message changes no thread, and a doorbell wakes nobody while there is work.

use std::time::Duration;

use smallvec::SmallVec;

use super::desk::Claim;
use super::live::Live;
use crate::base::ids::{NicId, nanos};
use crate::nic::Nic;

/// Enough for a small message and its acknowledgement.
const ROUNDS_AT_ONE_GO: usize = 4;
const PAGE: u64 = 4096;

pub struct Attendant<'a> {
    live: &'a Live,
    id: NicId,
    claim: Option<Claim<'a>>,
    /// The BARs' pages that were written to since the caller last gave it time to work.
    written: SmallVec<[(u8, u64); 16]>,
}

impl<'a> Attendant<'a> {
    pub fn new(live: &'a Live, id: NicId) -> Self {
        Self { live, id, claim: None, written: SmallVec::new() }
    }

    /// Acts on the NIC, once the doorbells before have had their chance.
    pub fn with_nic<T>(&mut self, action: impl FnOnce(&mut Nic, Duration) -> T) -> T {
        self.catch_up();
        self.written.clear();
        self.act(action)
    }

    /// Doorbells that come together share their rounds. A write to another page may be a command,
    /// and drivers count on those being slower than a doorbell.
    pub fn write_bar(&mut self, bar: u8, offset: u64, data: &[u8]) {
        if !self.written.contains(&(bar, offset / PAGE)) {
            self.catch_up();
            self.written.push((bar, offset / PAGE));
        }
        self.act(|nic, now| nic.write_bar(now, bar, offset, data));
    }

    /// Runs a few rounds. If it returns true, work remains that no other thread will do.
    pub fn work(&mut self) -> bool {
        self.written.clear();
        self.run_rounds();
        self.claim.is_some()
    }

    fn catch_up(&mut self) {
        if !self.written.is_empty() && self.claim.as_ref().is_some_and(|it| !it.was_slow()) {
            self.run_rounds();
        }
    }

    fn run_rounds(&mut self) {
        for _ in 0..ROUNDS_AT_ONE_GO {
            self.claim.take_if(|claim| !self.live.take_turn(self.id, claim));
            if self.claim.as_ref().is_none_or(Claim::was_slow) {
                return;
            }
        }
    }

    fn act<T>(&mut self, action: impl FnOnce(&mut Nic, Duration) -> T) -> T {
        let ((mut nic, now), desk) = (self.live.lock(self.id), self.live.desk(self.id));
        let result = action(&mut nic, now);
        match nic.deadline() {
            Some(deadline) if deadline > nanos(now) => desk.call(deadline),
            Some(_) => _ = self.claim.get_or_insert_with(|| desk.take_over()),
            None => {}
        }
        result
    }
}
