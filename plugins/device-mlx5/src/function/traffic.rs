//! The way into the data path, for doorbells and for the emulator's calls.

use firmware::fault::Faults;
use mlx5_layout::wqe_ctrl_seg;
use wasmnic_plugin::device::keys::PageFault;
use wasmnic_plugin::device::subnet::Change;
use wasmnic_plugin::device::{Completion, Demand, Host, Receives, Requests};
use wasmnic_plugin::types::{Alarm, Service, Status};

use super::state::Function;
use crate::base::family::VportId;
use crate::base::number::{Cqn, Eqn, Qpn, Uar};
use crate::data::local::Local;
use crate::data::{completion, events, receive, send};
use crate::objects::device_memory::DeviceMemory;
use crate::objects::plain::Doorbells;
use crate::objects::qp::{ControlCopy, Qp};
use crate::ring::cq::Arm;
use crate::ring::event::Event;
use crate::ring::wqe::{self, Tag};

impl Function {
    pub fn doorbells(&mut self, uar: Uar) -> Option<&mut Doorbells> {
        self.uars.get_mut(uar).ok()
    }

    pub fn has_sender(&self, qpn: Qpn) -> bool {
        self.queues.senders().get(qpn).is_ok()
    }

    /// False if there is no such queue.
    pub fn note_doorbell(&mut self, qpn: Qpn, doorbell: &[u8]) -> bool {
        let Ok(qp) = self.queues.sender_mut(qpn) else { return false };
        if let Some(ring) = qp.send_ring_mut().filter(|ring| ring.has_record()) {
            ring.note_doorbell(wqe::end(doorbell));
        }
        true
    }

    /// Rings with what BlueFlame brought. That counts only if it came through the owner's UAR.
    pub fn ring_with(
        &mut self,
        host: &mut dyn Host,
        uar: Uar,
        qpn: Qpn,
        copy: Option<ControlCopy>,
    ) {
        let is_owners = self.is_owners(uar, qpn);
        if let Ok(qp) = self.queues.sender_mut(qpn) {
            qp.note_copy(copy.filter(|_| is_owners));
            host.ring(qpn.0);
        }
    }

    pub fn ring_without_record(&mut self, host: &mut dyn Host, uar: Uar, doorbell: &[u8]) {
        let qpn = Qpn(wqe_ctrl_seg::QPN.get(doorbell));
        if self.is_owners(uar, qpn)
            && let Some(ring) = self.queues.sender_mut(qpn).ok().and_then(Qp::send_ring_mut)
        {
            ring.note_doorbell(wqe::end(doorbell));
            host.ring(qpn.0);
        }
    }

    fn is_owners(&self, uar: Uar, qpn: Qpn) -> bool {
        self.uars.owner(uar) == self.queues.senders().owner(qpn)
    }

    pub fn arm_cq(&mut self, host: &mut dyn Host, uar: Uar, cqn: Cqn, arm: Arm) {
        self.cqs.arm(host, &mut self.eqs, uar, cqn, arm);
    }

    pub fn ring_eq(&mut self, host: &mut dyn Host, uar: Uar, eqn: Eqn, consumer: u32, arm: bool) {
        self.eqs.ring(host, uar, eqn, consumer, arm);
    }

    pub fn device_memory(&self) -> &DeviceMemory {
        &self.device_memory
    }

    pub fn fetch_requests(&mut self, host: &mut dyn Host, demands: &[Demand]) -> Requests {
        let Self { config, port, device_memory, queues, eqs, .. } = self;
        send::fetch((config, port, device_memory), queues, eqs, host, demands)
    }

    pub fn fetch_receives(&mut self, host: &mut dyn Host, demands: &[Demand]) -> Receives {
        receive::fetch(&mut self.queues, &mut self.eqs, host, demands)
    }

    pub fn execute(&mut self, host: &mut dyn Host, qpn: Qpn, tag: Tag) -> Status {
        let Self { queues, keys, cqs, eqs, pds, deks, .. } = self;
        Local { queues, keys, cqs, eqs, pds, deks }.execute(host, qpn, tag)
    }

    pub fn complete(&mut self, faults: &Faults, host: &mut dyn Host, completions: &[Completion]) {
        let Self { port, queues, keys, cqs, eqs, counter_sets, .. } = self;
        completion::report((port, queues, keys), cqs, eqs, counter_sets, faults, host, completions);
    }

    pub fn drained(&mut self, host: &mut dyn Host, qpn: Qpn) {
        events::drained(&mut self.queues, &mut self.eqs, host, qpn);
    }

    pub fn alarm(&mut self, host: &mut dyn Host, qpn: Qpn, alarm: Alarm) {
        if alarm == Alarm::AccessViolation
            && let Ok(qp) = self.queues.senders().get(qpn)
            && qp.service() != Service::DynamicTarget
            && let Ok(counts) = self.counter_sets.get_mut(qp.counter_set())
        {
            counts.access_refused();
        }
        events::alarm(&self.queues, &mut self.eqs, host, qpn, alarm);
    }

    pub fn page_fault(&mut self, host: &mut dyn Host, fault: PageFault) {
        events::page_fault(&mut self.eqs, host, fault);
    }

    pub fn announce_link(&mut self, host: &mut dyn Host) {
        if !self.config.is_infiniband {
            events::link(&self.port, &mut self.eqs, host);
            self.eswitch.apply(host);
        }
    }

    pub fn follow_subnet(&mut self, host: &mut dyn Host, change: Change) {
        self.port.follow_subnet(host);
        events::subnet(&mut self.eqs, host, change);
    }

    pub fn follow_function(&mut self, host: &mut dyn Host, vport: VportId) {
        let number = self.config.family.subfunction_number(vport);
        number.inspect(|&number| self.subfunctions.announce(host, &mut self.eqs, number));
    }

    pub fn has_command_eq(&self) -> bool {
        self.eqs.is_wanted(Event::Commands { slots: 0 })
    }

    pub fn announce_answer(&mut self, host: &mut dyn Host, slot: u32) {
        self.eqs.broadcast(host, Event::Commands { slots: 1 << slot });
    }

    pub fn next_interrupt(&mut self) -> Option<u16> {
        self.eqs.next_interrupt()
    }
}
