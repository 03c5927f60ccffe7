//! Both halves of the PCI function: who gets which piece of work, and what fault rules can name.

use firmware::error::Result;
use firmware::fault::{Fact, Raised, RequestKind, Tampering, Target};
use hns_layout::mailbox_opcode;
use wasmnic_plugin::device::{Completion, Demand, Host, Object, Receives, Requests};

use crate::base::command::{self, STATUSES};
use crate::base::config::Config;
use crate::base::number::{Receiver, ring_pair};
use crate::base::vectors::{self, Due};
use crate::ethernet::port::Port;
use crate::roce::engine::Engine;

/// Sets the mailbox's opcodes apart from the rings' for a fault rule.
pub const IN_MAILBOX: u32 = 1 << 16;

const RINGS: &str = "ring";

pub struct Function {
    pub config: Config,
    pub ethernet: Port,
    pub roce: Engine,
    /// Besides those of the two halves.
    pub due: Due,
}

impl Function {
    pub fn new(config: Config) -> Self {
        let (ethernet, roce, due) = Default::default();
        Self { config, ethernet, roce, due }
    }

    pub fn clear(&mut self, host: &mut dyn Host) {
        self.ethernet.clear(host);
        self.roce.clear(host);
    }

    #[inline]
    pub fn next_interrupt(&mut self) -> Option<u16> {
        let Self { ethernet, roce, due, .. } = self;
        roce.eqs.due.take().or_else(|| ethernet.interrupts.due.take()).or_else(|| due.take())
    }

    pub fn fetch_requests(&mut self, host: &mut dyn Host, demands: &[Demand]) -> Requests {
        let mut batch = Requests::default();
        for demand in demands {
            match ring_pair(demand.queue) {
                Some(pair) => self.ethernet.rings[pair].fetch_requests(host, demand, &mut batch),
                None => self.roce.fetch_requests(host, demand, &mut batch),
            }
        }
        batch
    }

    pub fn fetch_receives(&mut self, host: &mut dyn Host, demands: &[Demand]) -> Receives {
        let mut batch = Receives::default();
        for demand in demands {
            match Receiver::from(demand.queue) {
                Receiver::Own(qpn) => self.roce.fetch_own(host, qpn, demand, &mut batch),
                Receiver::Shared(srqn) => self.roce.fetch_shared(host, srqn, demand, &mut batch),
                Receiver::Ring(pair) => {
                    self.ethernet.rings[pair].fetch_receives(host, demand, &mut batch)
                }
            }
        }
        batch
    }

    pub fn complete(&mut self, host: &mut dyn Host, completions: &[Completion]) {
        for completion in completions {
            let queue = match completion {
                Completion::Request(done) => done.qp,
                Completion::Message(done) => done.queue,
                Completion::Frame(done) => done.queue,
                Completion::Unused(done) => done.queue,
                Completion::Tagged(done) => done.queue,
                Completion::Mismatch(it) => it.qp,
                Completion::ReceiveFailed(done) => done.queue,
            };
            match (ring_pair(queue), completion) {
                (None, _) => self.roce.complete(host, completion),
                (Some(pair), Completion::Request(done)) => self.ethernet.sent(host, pair, done),
                (Some(pair), Completion::Frame(done)) => self.ethernet.received(host, pair, done),
                (Some(pair), _) => self.ethernet.failed_to_receive(host, pair),
            }
        }
        self.roce.end_completions(host);
        self.ethernet.interrupts.fire_all();
    }

    pub fn kinds(&self) -> Vec<String> {
        self.roce.kinds().into_iter().chain([RINGS.into()]).collect()
    }

    pub fn objects(&self, kind: &str, first: u32, most: u32) -> Vec<Object> {
        if kind != RINGS {
            return self.roce.objects(kind, first, most);
        }
        let rings = (0..).zip(&self.ethernet.rings).skip(first as usize).take(most as usize);
        rings.map(|(number, rings)| Object { number, fields: rings.fields() }).collect()
    }
}

impl Target for Function {
    const COMMAND_STATUSES: &[(&str, u8)] = STATUSES;
    const REQUESTS: &[(&str, RequestKind)] = &[
        ("send", RequestKind::Send),
        ("frame", RequestKind::Frame),
        ("write", RequestKind::Write),
        ("read", RequestKind::Read),
        ("atomic", RequestKind::Atomic),
        ("register", RequestKind::Local),
    ];
    const VECTORS: u16 = vectors::COUNT;

    fn commands() -> impl Iterator<Item = (u32, &'static str)> {
        let in_rings = command::opcodes().filter(|row| !command::is_carrier(row.number));
        let in_rings = in_rings.map(|row| (row.number.into(), row.name));
        let by_mail =
            mailbox_opcode::ALL.iter().map(|row| (IN_MAILBOX | u32::from(row.number), row.name));
        in_rings.chain(by_mail)
    }

    fn has_fact(opcode: u32, fact: Fact) -> bool {
        fact == Fact::Object && opcode & IN_MAILBOX != 0
    }

    fn can_tamper(tampering: Tampering) -> bool {
        matches!(tampering, Tampering::Fail { .. } | Tampering::Delay(_))
    }

    fn has_event(event: Raised) -> bool {
        matches!(event, Raised::Qp(_) | Raised::CqError | Raised::SrqLimit)
    }

    fn raise(&mut self, host: &mut dyn Host, event: Raised, number: u32) -> Result {
        self.roce.raise(host, event, number)
    }
}
