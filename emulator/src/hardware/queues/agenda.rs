//! For each task, the queue pairs that wait for it, first come first served.

use std::collections::VecDeque;
use std::mem;

use super::queue_pair::{QueuePair, QueuePairs, TASKS, Task};
use crate::base::ids::Qpn;

#[derive(Default)]
pub struct Agenda([VecDeque<Qpn>; TASKS]);

impl Agenda {
    #[inline]
    pub fn add(&mut self, task: Task, qp: &mut QueuePair) {
        if !mem::replace(&mut qp.on_agenda[task as usize], true) {
            self.0[task as usize].push_back(qp.number);
        }
    }

    #[inline]
    pub fn add_if_it_wants_fetch(&mut self, qp: &mut QueuePair) {
        if qp.wants_fetch() {
            self.add(Task::Fetch, qp);
        }
    }

    #[inline]
    pub fn len(&self, task: Task) -> usize {
        self.0[task as usize].len()
    }

    /// Takes one off the list. It may have been destroyed since it was added.
    #[inline]
    pub fn next<'a>(&mut self, task: Task, qps: &'a mut QueuePairs) -> Option<&'a mut QueuePair> {
        let qp = qps.get_mut(&self.0[task as usize].pop_front()?)?;
        mem::take(&mut qp.on_agenda[task as usize]).then_some(qp)
    }
}
