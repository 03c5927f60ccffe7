//! All queue pairs and shared receive queues.

use firmware::error::{Result, granted};
use firmware::quota::Quota;
use firmware::table::{Holds, Kept, Table};
use hns_layout::srqc;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Receives;
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue};

use super::cqs::Cqs;
use super::qp::Qp;
use super::srq::Srq;
use crate::base::number::{Qpn, Srqn};

/// The firmware has no command that creates or destroys a queue pair: it exists outside RESET.
pub struct Queues {
    pub qps: Table<Qpn, Qp>,
    pub srqs: Table<Srqn, Srq>,
}

impl Queues {
    pub fn new(bytes: &Quota) -> Self {
        Self { qps: Table::new(bytes), srqs: Table::new(bytes) }
    }

    pub fn add_qp(&mut self, host: &mut dyn Host, cqs: &Cqs, qpn: Qpn, qp: Qp) -> Result {
        let mut holds = Holds::default();
        for cqn in qp.send_cq().into_iter().chain(qp.receive_cq()) {
            holds.add(cqs.table(), cqn)?;
        }
        let (service, source, domain) = (qp.service(), qp.source(), qp.protection_domain());
        if let Receives::SharedQueue(srqn) = source {
            holds.add(&self.srqs, srqn)?;
        }
        self.qps.insert_at(qpn, qp, Kept::new(holds, &[]).with_heap(Qp::HEAP_BYTES))?;
        assert!(host.create_qp(qpn.0, service), "the emulator has room for more than the table");
        if let Receives::OwnQueue(queue) = source {
            host.put_receive_queue(queue, receive_queue(QueueState::Stopped, domain, None));
        }
        Ok(())
    }

    pub fn remove_qp(&mut self, host: &mut dyn Host, qpn: Qpn) {
        if self.qps.remove(qpn).is_ok() {
            forget_qp(host, qpn);
        }
    }

    pub fn add_srq(
        &mut self,
        host: &mut dyn Host,
        srqn: Srqn,
        srq: Srq,
        holds: Holds,
        context: &[u8],
    ) -> Result {
        let xrc_domain = srq.xrc_cq.map(|_| srqc::XRCD.get(context));
        self.srqs.insert_at(srqn, srq, Kept::new(holds, context))?;
        let settings = receive_queue(QueueState::Ready, srqc::PD.get(context), xrc_domain);
        granted(host.put_receive_queue(srqn.0, settings))
    }

    pub fn remove_srq(&mut self, host: &mut dyn Host, srqn: Srqn) -> Result {
        self.srqs.remove(srqn).map(|_| host.remove_receive_queue(srqn.0))
    }

    /// Drops one object, and says whether there was one.
    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.qps.shed().map(|qpn| forget_qp(host, qpn)).is_some()
            || self.srqs.shed().map(|srqn| host.remove_receive_queue(srqn.0)).is_some()
    }
}

fn forget_qp(host: &mut dyn Host, qpn: Qpn) {
    host.destroy_qp(qpn.0);
    host.remove_receive_queue(qpn.own_queue());
}

fn receive_queue(
    state: QueueState,
    protection_domain: u32,
    xrc_domain: Option<u32>,
) -> ReceiveQueue {
    ReceiveQueue { state, protection_domain, xrc_domain, counter_set: 0, strip_vlan: false }
}
