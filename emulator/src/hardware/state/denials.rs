//! Memory that was not accessible: a page to wait for, a driver's mistake, or a plain refusal. Or its
//! signatures were wrong.

use std::fmt;

use super::hardware::Hardware;
use crate::base::ids::Qpn;
use crate::hardware::queues::{Paging, Stream, Task, Verdict};
use crate::memory::Denied;
use crate::wit::conversions::Mismatch;
use crate::wit::device::Event;
use crate::wit::diagnostics::Rule;

impl Hardware {
    /// True means that the access is worth another try, and false that the work fails.
    #[cold]
    pub(super) fn may_retry(&mut self, number: Qpn, stream: Stream, cause: Denied) -> bool {
        if cause == Denied::BadIcrc {
            self.counters.count_bad_icrc();
            return true;
        }
        let verdict = match (cause, self.qps.get_mut(&number)) {
            (Denied::Absent(hole), Some(qp)) => qp.paging().meet(number, stream, hole),
            _ => Verdict::Fail,
        };
        match verdict {
            Verdict::Report(fault) => self.reports.raise(Event::PageFault(fault)),
            Verdict::StillWaiting => {}
            Verdict::Fail => self.note_denial(format_args!("{number}"), cause),
        }
        !matches!(verdict, Verdict::Fail)
    }

    #[inline]
    pub fn report_mismatches(&mut self) {
        let mismatches = self.keys.mismatches();
        if !mismatches.is_empty() {
            let public = |it: Mismatch| {
                Some(Mismatch { qp: self.qps.get(&Qpn(it.qp))?.public_number().0, ..it })
            };
            self.reports.warn(mismatches.drain(..).filter_map(public));
        }
    }

    /// The device's answer to a page fault.
    pub fn resume(&mut self, ticket: u64, resolved: bool) {
        let Some(qp) = self.qps.get_mut(&Paging::holder_of(ticket)) else { return };
        if qp.paging().resume(ticket, resolved) {
            self.agenda.add(Task::Send, qp);
        }
    }

    /// A wrong key gets an error completion. Hardware has no such answer to a wrong bus address.
    pub(super) fn note_denial(&mut self, queue: fmt::Arguments, cause: Denied) {
        match cause {
            Denied::Unmapped(_) => self.report(Rule::UnmappedDma, format_args!("{queue}: {cause}")),
            _ => self.diagnostics.debug(format_args!("{queue} cannot access memory: {cause}")),
        }
    }

    /// Tells the driver checker.
    pub fn report(&mut self, rule: Rule, message: fmt::Arguments) {
        // A guest that reboots turns bus mastering off under running queues.
        if rule != Rule::UnmappedDma || self.memory.is_enabled() {
            self.diagnostics.report(self.now, rule, message);
        }
    }
}
