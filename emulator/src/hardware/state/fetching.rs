//! Work entries come from the device, and requests start in order.

use anyhow::{Context, Result, ensure};

use super::hardware::Hardware;
use crate::base::ids::Qpn;
use crate::base::limits;
use crate::hardware::queues::{LocalRequest, Task};
use crate::hardware::report::describe;
use crate::net::LinkLayer;
use crate::wit::Status;
use crate::wit::device::{Demand, Receives, Requests};
use crate::wit::queue_pairs::Path;

const QPS_PER_ROUND: usize = 64;
/// Shared evenly by the queue pairs of a round.
const REQUESTS_PER_ROUND: usize = 512;

impl Hardware {
    /// A doorbell.
    #[inline]
    pub fn ring(&mut self, number: Qpn) -> bool {
        self.qps.get_mut(&number).map(|qp| qp.ring(&mut self.agenda)).is_some()
    }

    /// Returns the tag of the first request that the device must give again.
    pub fn pause(&mut self, number: Qpn) -> Option<u32> {
        let given_back = self.qps.get_mut(&number)?.pause(&mut self.reports);
        self.requests -= given_back.len();
        given_back.first().copied()
    }

    pub fn go_on(&mut self, number: Qpn) {
        self.qps.get_mut(&number).into_iter().for_each(|qp| qp.go_on(&mut self.agenda));
    }

    #[inline]
    pub fn demand_requests(&mut self, demands: &mut Vec<Demand>) {
        demands.clear();
        let waiting = self.agenda.len(Task::Fetch).min(QPS_PER_ROUND);
        // Past the limit, whose turn finds room is luck. So a crowd of senders stays well under it.
        let senders = self.agenda.len(Task::Send) + self.agenda.len(Task::AwaitCredit);
        for _ in 0..waiting {
            let Some(qp) = self.agenda.next(Task::Fetch, &mut self.qps) else { continue };
            let share = (limits::REQUESTS / 4 / senders.max(1)).max(1);
            let allowed = if self.requests < limits::REQUESTS { share } else { 1 };
            let room = allowed.saturating_sub(qp.send_queue().len());
            demands.extend(qp.begin_fetch(room.min(REQUESTS_PER_ROUND / waiting)));
        }
    }

    /// An error is the device's fault.
    pub fn accept_requests(&mut self, demands: &[Demand], batch: &Requests) -> Result<()> {
        let mut segments = &batch.segments[..];
        batch.destinations.iter().try_for_each(|it| self.check_path(&it.path))?;
        for requests in batch.requests.chunk_by(|a, b| a.qp == b.qp) {
            let number = Qpn(requests[0].qp);
            let qp = self.qps.get_mut(&number).with_context(|| format!("no {number}"))?;
            let were_demanded = requests.len() <= qp.send_queue().demanded();
            ensure!(were_demanded, "it gave {number} too many requests");
            for request in requests {
                let (request, length) = qp.accept(request, &mut segments, &batch.destinations)?;
                self.diagnostics.trace(self.now, "request", || describe::request(&request, length));
                self.requests += 1;
            }
        }
        for demand in demands {
            if let Some(qp) = self.qps.get_mut(&Qpn(demand.queue)) {
                qp.end_fetch(demand, &mut self.agenda);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn check_path(&self, path: &Path) -> Result<()> {
        let own = self.link_layer();
        ensure!(LinkLayer::of(path) == own, "it gave a path that is not for {own}");
        Ok(())
    }

    /// Starts what can start, up to a request that takes no packets.
    #[inline]
    pub fn start_requests(&mut self) -> Option<(Qpn, LocalRequest)> {
        while self.agenda.len(Task::Start) > 0 {
            let Some(qp) = self.agenda.next(Task::Start, &mut self.qps) else { continue };
            let number = qp.number();
            if qp.state().flushes_requests() {
                self.complete_requests(number, usize::MAX, Status::Flushed);
            } else if let Some(local) =
                qp.start_requests(&self.keys, &mut self.briefing, &mut self.agenda)
            {
                return Some((number, local));
            }
        }
        None
    }

    /// The request that [`Self::start_requests`] stopped at has been carried out, or has failed.
    pub fn end_local_request(&mut self, number: Qpn, status: Status) {
        let qp = self.qps.get_mut(&number).filter(|qp| qp.send_queue().next().is_some());
        let Some(qp) = qp else { return };
        if status != Status::Success && qp.send_queue().started() == 0 {
            return self.fail_request(number, status);
        }
        qp.settle_local_request(status, &mut self.agenda);
        self.complete_requests(number, 0, Status::Success);
    }

    #[inline]
    pub fn demand_receives(&mut self, demands: &mut Vec<Demand>) {
        self.receive_queues.begin_fetch(self.now, demands);
    }

    /// An error is the device's fault.
    pub fn accept_receives(&mut self, demands: &[Demand], batch: &Receives) -> Result<()> {
        self.receive_queues.end_fetch(demands, batch, &mut self.reports)
    }
}
