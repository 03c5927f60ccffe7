//! Who runs a NIC's rounds, and when. One thread at a time has the claim to that, and the NIC's
//! worker takes whatever the others leave.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::base::ids::{Nanos, earlier, nanos};

/// Each has cache lines of its own, since their threads are on different cores.
#[derive(Default)]
#[repr(align(128))]
pub struct Desk {
    plan: Mutex<Plan>,
    bell: Condvar,
}

#[derive(Default)]
struct Plan {
    is_claimed: bool,
    /// Only the latest claim holds.
    claims: u64,
    /// The earliest round that someone has asked for, and that no claim covers.
    due: Option<Nanos>,
    /// When the worker will look at the plan without the bell.
    worker_looks_at: Option<Nanos>,
    /// The last round took long, so other NICs' threads do not offer to run the next.
    was_slow: bool,
}

/// Dropping it leaves the NIC to its worker.
pub struct Claim<'a> {
    desk: &'a Desk,
    number: u64,
    deadline: Option<Nanos>,
    was_slow: bool,
}

impl Desk {
    /// Asks for a round by then.
    pub fn call(&self, deadline: Nanos) {
        self.plan.lock().call(Some(deadline), &self.bell);
    }

    /// For the thread of another NIC. If it gets none, some other thread runs the round.
    pub fn offer(&self) -> Option<Claim<'_>> {
        let mut plan = self.plan.lock();
        if plan.is_claimed || plan.was_slow {
            plan.call(Some(0), &self.bell);
            return None;
        }
        Some(self.grant(&mut plan))
    }

    /// For the NIC's attendant. Whoever had the claim leaves after its round.
    pub fn take_over(&self) -> Claim<'_> {
        self.grant(&mut self.plan.lock())
    }

    /// For the worker: sleeps until a round is due that no other thread runs.
    pub fn wait_for_claim(&self, start: Instant) -> Claim<'_> {
        let mut plan = self.plan.lock();
        loop {
            plan.worker_looks_at = plan.due.filter(|_| !plan.is_claimed);
            match plan.worker_looks_at {
                None => self.bell.wait(&mut plan),
                Some(due) if due <= nanos(start.elapsed()) => return self.grant(&mut plan),
                Some(due) => _ = self.bell.wait_until(&mut plan, start + Duration::from_nanos(due)),
            }
        }
    }

    fn grant(&self, plan: &mut Plan) -> Claim<'_> {
        (plan.is_claimed, plan.claims, plan.due) = (true, plan.claims + 1, None);
        Claim { desk: self, number: plan.claims, deadline: Some(0), was_slow: plan.was_slow }
    }
}

impl Plan {
    fn call(&mut self, deadline: Option<Nanos>, bell: &Condvar) {
        self.due = earlier(self.due, deadline);
        let is_sooner = earlier(self.due, self.worker_looks_at) != self.worker_looks_at;
        if !self.is_claimed && is_sooner {
            self.worker_looks_at = self.due;
            bell.notify_one();
        }
    }
}

impl Claim<'_> {
    /// Also takes on what others have asked for meanwhile.
    pub fn goes_on(&mut self, now: Duration) -> bool {
        let mut plan = self.desk.plan.lock();
        let holds = plan.claims == self.number;
        self.deadline = earlier(self.deadline, plan.due.take_if(|_| holds));
        holds && self.deadline.is_some_and(|at| at <= nanos(now))
    }

    pub fn end_round(&mut self, deadline: Option<Nanos>, was_slow: bool) {
        (self.deadline, self.was_slow) = (deadline, was_slow);
    }

    pub fn was_slow(&self) -> bool {
        self.was_slow
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut plan = self.desk.plan.lock();
        plan.is_claimed &= plan.claims != self.number;
        plan.was_slow = self.was_slow;
        plan.call(self.deadline, &self.desk.bell);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_during_a_claim_is_not_lost() {
        let desk = Desk::default();
        let mut claim = desk.offer().unwrap();
        claim.end_round(None, false);
        assert!(!claim.goes_on(Duration::ZERO));
        assert!(desk.offer().is_none());
        assert!(claim.goes_on(Duration::ZERO));

        claim.end_round(None, false);
        desk.call(0);
        drop(claim);
        assert_eq!(desk.plan.lock().worker_looks_at, Some(0));
    }

    #[test]
    fn the_attendant_relieves_a_busy_worker_and_inherits_its_deadline() {
        let desk = Desk::default();
        desk.call(0);
        let (mut worker, mut attendant) = (desk.wait_for_claim(Instant::now()), desk.take_over());
        attendant.end_round(None, false);
        assert!(!worker.goes_on(Duration::ZERO));
        drop(worker);
        assert!(desk.plan.lock().is_claimed && attendant.goes_on(Duration::ZERO));
    }

    #[test]
    fn after_a_slow_round_no_other_nics_thread_runs_the_next() {
        let desk = Desk::default();
        desk.offer().unwrap().end_round(None, true);
        assert!(desk.offer().is_none());
        desk.wait_for_claim(Instant::now()).end_round(None, false);
        assert!(desk.offer().is_some());
    }
}
