//! Who runs a NIC's rounds, and when. One thread at a time has the claim to that, and the NIC's
//! worker takes whatever the others leave.

use std::mem;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;

use crate::base::ids::{Nanos, earlier, nanos};

/// A further one waits for the NIC's lock.
const POSTED_WRITES: usize = 256;

pub struct PostedWrite {
    pub bar: u8,
    pub offset: u64,
    pub data: SmallVec<[u8; 8]>,
}

/// Each has cache lines of its own, since their threads are on different cores.
#[derive(Default)]
#[repr(align(128))]
pub struct Desk {
    plan: Mutex<Plan>,
    bell: Condvar,
}

#[derive(Default)]
struct Plan {
    claimant: Option<Claimant>,
    /// The earliest round that someone has asked for, and that no claim covers.
    due: Option<Nanos>,
    /// When the worker will look at the plan without the bell.
    worker_looks_at: Option<Nanos>,
    posted: Vec<PostedWrite>,
    /// The last round took long, so others do not offer to run the next.
    was_slow: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Claimant {
    Worker,
    Visitor,
}

/// Dropping it leaves the NIC to its worker.
pub struct Claim<'a> {
    desk: &'a Desk,
    deadline: Option<Nanos>,
    /// A visitor's, which also leaves after a slow one.
    rounds_left: Option<usize>,
    was_slow: bool,
}

impl Desk {
    /// Asks for a round by then.
    pub fn call(&self, deadline: Nanos) {
        self.plan.lock().call(Some(deadline), &self.bell);
    }

    /// Takes a write if the worker is busy with the NIC, and gives it back if not.
    pub fn post(&self, write: PostedWrite) -> Option<PostedWrite> {
        let mut plan = self.plan.lock();
        if plan.claimant != Some(Claimant::Worker) || plan.posted.len() == POSTED_WRITES {
            return Some(write);
        }
        plan.posted.push(write);
        plan.due = Some(0);
        None
    }

    /// The caller has the NIC's lock, so that they stay in order.
    pub fn take_posted(&self) -> Vec<PostedWrite> {
        mem::take(&mut self.plan.lock().posted)
    }

    /// For a thread other than the worker. If it gets none, another thread runs the round.
    pub fn claim(&self, rounds: usize) -> Option<Claim<'_>> {
        let mut plan = self.plan.lock();
        if plan.claimant.is_some() || plan.was_slow || !plan.posted.is_empty() {
            plan.call(Some(0), &self.bell);
            return None;
        }
        Some(self.grant(&mut plan, Claimant::Visitor, Some(rounds)))
    }

    /// For the worker: sleeps until a round is due that no other thread runs.
    pub fn wait_for_claim(&self, start: Instant) -> Claim<'_> {
        let mut plan = self.plan.lock();
        loop {
            plan.worker_looks_at = plan.due.filter(|_| plan.claimant.is_none());
            match plan.worker_looks_at {
                None => self.bell.wait(&mut plan),
                Some(due) if due <= nanos(start.elapsed()) => {
                    return self.grant(&mut plan, Claimant::Worker, None);
                }
                Some(due) => _ = self.bell.wait_until(&mut plan, start + Duration::from_nanos(due)),
            }
        }
    }

    fn grant(&self, plan: &mut Plan, claimant: Claimant, rounds_left: Option<usize>) -> Claim<'_> {
        (plan.claimant, plan.due) = (Some(claimant), None);
        Claim { desk: self, deadline: Some(0), rounds_left, was_slow: false }
    }
}

impl Plan {
    fn call(&mut self, deadline: Option<Nanos>, bell: &Condvar) {
        self.due = earlier(self.due, deadline);
        let is_sooner = earlier(self.due, self.worker_looks_at) != self.worker_looks_at;
        if self.claimant.is_none() && is_sooner {
            self.worker_looks_at = self.due;
            bell.notify_one();
        }
    }
}

impl Claim<'_> {
    /// Also takes on what others have asked for meanwhile.
    pub fn goes_on(&mut self, now: Duration) -> bool {
        self.deadline = earlier(self.deadline, self.desk.plan.lock().due.take());
        self.rounds_left != Some(0) && self.deadline.is_some_and(|at| at <= nanos(now))
    }

    pub fn end_round(&mut self, deadline: Option<Nanos>, was_slow: bool) {
        (self.deadline, self.was_slow) = (deadline, was_slow);
        self.rounds_left = self.rounds_left.map(|left| if was_slow { 0 } else { left - 1 });
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut plan = self.desk.plan.lock();
        (plan.claimant, plan.was_slow) = (None, self.was_slow);
        plan.call(self.deadline, &self.desk.bell);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write() -> PostedWrite {
        PostedWrite { bar: 0, offset: 0, data: SmallVec::new() }
    }

    #[test]
    fn a_call_during_a_claim_is_not_lost() {
        let desk = Desk::default();
        let mut claim = desk.claim(4).unwrap();
        claim.end_round(None, false);
        assert!(!claim.goes_on(Duration::ZERO));
        assert!(desk.claim(4).is_none());
        assert!(claim.goes_on(Duration::ZERO));

        claim.end_round(None, false);
        desk.call(0);
        drop(claim);
        assert_eq!(desk.plan.lock().worker_looks_at, Some(0));
    }

    #[test]
    fn writes_are_posted_only_to_a_busy_worker_and_only_so_many() {
        let desk = Desk::default();
        assert!(desk.claim(4).is_some_and(|_claim| desk.post(write()).is_some()));
        let claim = desk.wait_for_claim(Instant::now());
        assert_eq!((0..1000).filter(|_| desk.post(write()).is_none()).count(), POSTED_WRITES);
        drop(claim);
        assert!(desk.claim(4).is_none());
        assert_eq!(desk.take_posted().len(), POSTED_WRITES);
    }

    #[test]
    fn after_a_slow_round_only_the_worker_runs_the_next() {
        let desk = Desk::default();
        desk.claim(4).unwrap().end_round(None, true);
        assert!(desk.claim(4).is_none());
        desk.wait_for_claim(Instant::now()).end_round(None, false);
        assert!(desk.claim(4).is_some());
    }
}
