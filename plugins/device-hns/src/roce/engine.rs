//! All of RoCE's state, its end, and the way into its data path.

use firmware::checker;
use firmware::error::Result;
use firmware::fault::Raised;
use firmware::listing;
use firmware::number::Number;
use firmware::quota::Quota;
use firmware::table::AnyTable;
use firmware::timer::AT_ONCE;
use hns_layout::{db, db_cq, eq_db};
use wasmnic_plugin::device::diagnostics::{Field, Rule};
use wasmnic_plugin::device::{Completion, Demand, Host, Object, Receives, Requests};
use wasmnic_plugin::types::{Alarm, Instant, Status};

use super::data::{completion, events, receive, send};
use super::objects::cqs::Cqs;
use super::objects::eqs::Eqs;
use super::objects::gids::Gids;
use super::objects::keys::Keys;
use super::objects::queues::Queues;
use super::ring::cq::Arm;
use super::ring::event::Event;
use crate::base::limits;
use crate::base::number::{Cqn, Eqn, Qpn, Srqn};

const SEND_DOORBELL: u8 = 0;
const RECEIVE_DOORBELL: u8 = 1;
const SHARED_DOORBELL: u8 = 2;
const CQ_DOORBELL: u8 = 3;
const ARMING_DOORBELL: u8 = 4;
/// In an EQ's doorbell. Without it, the doorbell is the asynchronous EQ's.
const OF_COMPLETIONS: u8 = 2;

pub struct Engine {
    pub(super) ring_pages: Quota,
    pub(super) gids: Gids,
    pub(super) keys: Keys,
    pub(super) queues: Queues,
    pub(super) cqs: Cqs,
    pub eqs: Eqs,
    /// The engine before this one, while it is being taken apart. No mailbox command runs until it
    /// is gone, since the emulator still knows its objects by the numbers that new ones would get.
    remains: Option<Box<Self>>,
}

impl Default for Engine {
    fn default() -> Self {
        let bytes = &Quota::new(limits::OBJECT_BYTES, "bytes of objects");
        Self {
            ring_pages: Quota::new(limits::RING_PAGES, "pages in rings"),
            gids: Gids::default(),
            keys: Keys::new(bytes),
            queues: Queues::new(bytes),
            cqs: Cqs::new(bytes),
            eqs: Eqs::new(bytes),
            remains: None,
        }
    }
}

impl Engine {
    /// Starts afresh. What the driver left behind goes in steps, here and in the emulator.
    pub fn clear(&mut self, host: &mut dyn Host) {
        let mut old = std::mem::take(self);
        // One that was still clearing has made no objects.
        self.remains = Some(old.remains.take().unwrap_or_else(|| Box::new(old)));
        self.gids.apply(host);
        self.go_on_clearing(host);
    }

    /// The driver clears the function before it destroys its EQs, and never resets QP 1.
    pub(super) fn report_leaks(&self, host: &mut dyn Host) {
        let Self { queues, cqs, keys, .. } = self;
        let qps = queues.qps.count() - usize::from(queues.qps.get(Qpn::MANAGEMENT).is_ok());
        let others: [&dyn AnyTable; _] = [&queues.srqs, cqs.table(), keys.table()];
        let others = others.map(|table| (table.kind(), table.count()));
        checker::report_leaks(host, [(Qpn::KIND, qps)].into_iter().chain(others));
    }

    #[inline]
    pub fn is_clearing(&self) -> bool {
        self.remains.is_some()
    }

    fn go_on_clearing(&mut self, host: &mut dyn Host) {
        let mut shed =
            |old: &mut Self| old.queues.shed(host) || old.keys.shed(host) || old.cqs.shed();
        self.remains.take_if(|old| !(0..limits::step::OBJECTS).all(|_| shed(old)));
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        if self.is_clearing() { Some(AT_ONCE) } else { self.cqs.deadline() }
    }

    pub fn wake(&mut self, host: &mut dyn Host) {
        self.go_on_clearing(host);
        self.cqs.end_moderation(host, &mut self.eqs);
    }

    #[inline]
    pub fn ring(&mut self, host: &mut dyn Host, doorbell: &[u8; db::SIZE]) {
        if let Err(error) = self.obey(host, doorbell) {
            host.report(Rule::UnknownObject, &format!("a doorbell rang, but {}", error.cause));
        }
    }

    #[inline]
    fn obey(&mut self, host: &mut dyn Host, doorbell: &[u8; db::SIZE]) -> Result {
        let Self { queues, cqs, eqs, .. } = self;
        let (number, producer) = (db::TAG.get(doorbell), db::PI.get(doorbell));
        match db::CMD.get(doorbell) {
            SEND_DOORBELL => match queues.qps.get_mut(Qpn(number))?.sends.advance(producer) {
                Ok(()) => host.ring(number),
                Err(broken) => events::blame(eqs, host, Qpn(number), broken),
            },
            RECEIVE_DOORBELL => {
                if let Err(broken) = queues.qps.get_mut(Qpn(number))?.receives.advance(producer) {
                    events::blame(eqs, host, Qpn(number), broken);
                }
            }
            SHARED_DOORBELL => {
                if let Err((rule, cause)) =
                    queues.srqs.get_mut(Srqn(number))?.cursor.advance(producer)
                {
                    host.report(rule, &format!("{}: {cause}", Srqn(number)));
                }
            }
            kind @ (CQ_DOORBELL | ARMING_DOORBELL) => {
                let arm = match (kind, db_cq::NOTIFY.get(doorbell)) {
                    (CQ_DOORBELL, _) => Arm::No,
                    (_, true) => Arm::Solicited,
                    (_, false) => Arm::Any,
                };
                cqs.ring(host, eqs, Cqn(number), db_cq::CI.get(doorbell), arm)?;
            }
            kind => host.report(Rule::MalformedRequest, &format!("a doorbell of kind {kind} rang")),
        }
        Ok(())
    }

    pub fn ring_eq(&mut self, host: &mut dyn Host, doorbell: &[u8; eq_db::SIZE]) {
        let is_named = eq_db::CMD.get(doorbell) & OF_COMPLETIONS != 0;
        let eqn = if is_named { Eqn(eq_db::TAG.get(doorbell)) } else { Eqn::ASYNCHRONOUS };
        self.eqs.ring(host, eqn, eq_db::CI.get(doorbell));
    }

    #[inline]
    pub fn fetch_requests(&mut self, host: &mut dyn Host, demand: &Demand, batch: &mut Requests) {
        let qpn = Qpn(demand.queue);
        let Ok(qp) = self.queues.qps.get_mut(qpn) else { return };
        if let Err(broken) = send::fetch(&self.gids, qpn, qp, host, demand.count, batch) {
            events::blame(&mut self.eqs, host, qpn, broken);
        }
    }

    #[inline]
    pub fn fetch_own(
        &mut self,
        host: &mut dyn Host,
        qpn: Qpn,
        demand: &Demand,
        batch: &mut Receives,
    ) {
        let Ok(qp) = self.queues.qps.get_mut(qpn) else { return };
        if let Err((rule, cause)) = receive::fetch_own(qp, host, demand, batch) {
            host.report(rule, &format!("the receive queue of {qpn}: {cause}"));
        }
    }

    pub fn fetch_shared(
        &mut self,
        host: &mut dyn Host,
        srqn: Srqn,
        demand: &Demand,
        batch: &mut Receives,
    ) {
        let Ok(srq) = self.queues.srqs.get_mut(srqn) else { return };
        match receive::fetch_shared(srq, host, demand, batch) {
            Ok(()) if srq.falls_below_limit() => self.eqs.announce(host, Event::SrqLimit(srqn)),
            Ok(()) => {}
            Err((rule, cause)) => host.report(rule, &format!("{srqn}: {cause}")),
        }
    }

    pub fn register(&mut self, host: &mut dyn Host, qpn: Qpn, tag: u32) -> Status {
        let Ok(qp) = self.queues.qps.get(qpn) else { return Status::Flushed };
        send::register(&mut self.keys, qpn, qp, host, tag.into())
    }

    /// [`Self::end_completions`] has to follow.
    #[inline]
    pub fn complete(&mut self, host: &mut dyn Host, done: &Completion) {
        let report = match done {
            Completion::Request(done) => completion::request(&self.queues, done),
            Completion::Message(done) => completion::message(&self.queues, done),
            Completion::ReceiveFailed(done) => completion::failed_receive(&self.queues, done),
            Completion::Frame(_)
            | Completion::Unused(_)
            | Completion::Tagged(_)
            | Completion::Mismatch(_) => None,
        };
        if let Some(report) = report
            && !self.cqs.push(host, &mut self.eqs, report.cqn, &report.cqe, report.is_solicited)
        {
            events::fail(&mut self.eqs, host, report.qpn);
        }
    }

    #[inline]
    pub fn end_completions(&mut self, host: &mut dyn Host) {
        self.cqs.flush(host, &mut self.eqs);
    }

    pub fn alarm(&mut self, host: &mut dyn Host, qpn: Qpn, alarm: Alarm) {
        if self.queues.qps.get(qpn).is_ok() {
            self.eqs.announce(host, Event::Qp(qpn, alarm));
        }
    }

    pub fn announce_answer(&mut self, host: &mut dyn Host, token: u16, status: u8) {
        self.eqs.announce(host, Event::Mailbox { token, status });
    }

    pub fn raise(&mut self, host: &mut dyn Host, event: Raised, number: u32) -> Result {
        events::raise(&mut self.queues, &mut self.cqs, &mut self.eqs, host, event, number)
    }

    /// Those that the emulator does not list itself.
    fn listed(&self) -> [&dyn AnyTable; 3] {
        [self.eqs.table(), self.cqs.table(), &self.queues.srqs]
    }

    pub fn kinds(&self) -> Vec<String> {
        listing::kinds(self.listed())
    }

    pub fn objects(&self, kind: &str, first: u32, most: u32) -> Vec<Object> {
        let describe = |table: &dyn AnyTable, number| -> Vec<Field> {
            let fields = match table.kind() {
                Eqn::KIND => self.eqs.table().get(Eqn(number)).map(|it| it.fields()),
                Cqn::KIND => self.cqs.table().get(Cqn(number)).map(|it| it.fields()),
                _ => self.queues.srqs.get(Srqn(number)).map(|it| it.fields()),
            };
            fields.unwrap_or_default()
        };
        listing::objects(self.listed(), kind, first, most, describe)
    }
}
