//! Dynamic targets. Each initiator that turns up gets a responder of its own: a queue pair that
//! the device never sees, with the target's settings and the way back to that initiator.

use std::collections::{BTreeMap, VecDeque};

use super::Hardware;
use super::queue_pair::QueuePair;
use super::receive::Packet;
use crate::ids::Qpn;
use crate::limits;
use crate::net::Envelope;
use crate::plugin::wit::{Connection, Counter, QpState, Service};

/// Above the numbers that the wire can carry.
const FIRST_RESPONDER: u32 = 1 << 24;

/// A target, and an initiator's IP address and queue pair.
type Pairing = (Qpn, u128, u32);

#[derive(Default)]
pub struct Responders {
    by_pairing: BTreeMap<Pairing, Qpn>,
    oldest_first: VecDeque<(Pairing, Qpn)>,
    made: u32,
}

impl Hardware {
    /// The responder for a packet that names its initiator.
    pub(super) fn responder_for(
        &mut self,
        target: Qpn,
        initiator: u32,
        packet: &Packet,
    ) -> Option<Qpn> {
        let is_open = |qp: &&QueuePair| qp.service == Service::DynamicTarget && qp.state.receives();
        self.qps.get(&target).map(|qp| &**qp).filter(is_open)?;
        let pairing = (target, packet.source.0, initiator);
        if let Some(&known) = self.responders.by_pairing.get(&pairing) {
            let responder = self.qps.get(&known)?;
            // One that has failed first sends its NAK.
            if responder.state.receives() || !responder.response_lane.is_empty() {
                return Some(known);
            }
            self.dismiss(pairing, known);
        }
        if self.responders.oldest_first.len() == limits::DYNAMIC_PEERS {
            let (pairing, oldest) = self.responders.oldest_first.pop_front()?;
            self.dismiss(pairing, oldest);
        }

        let number = Qpn(FIRST_RESPONDER + self.responders.made % (u32::MAX - FIRST_RESPONDER));
        self.responders.made = self.responders.made.wrapping_add(1);
        let model = self.qps.get(&target)?;
        let responder = QueuePair {
            target: Some(target),
            protection_domain: model.protection_domain,
            access: model.access,
            receives: model.receives,
            counter_set: model.counter_set,
            envelope: Some(Envelope::new(&packet.way_back()?)),
            connection: Connection { remote_qp: initiator, ..model.connection },
            established: true,
            ..QueuePair::new(number, Service::DynamicTarget)
        };
        self.counters.count(responder.counter_set, Counter::DynamicConnects);
        self.qps.insert(number, Box::new(responder));
        self.set_qp_state(number, QpState::ReadyToReceive);
        self.responders.by_pairing.insert(pairing, number);
        self.responders.oldest_first.push_back((pairing, number));
        Some(number)
    }

    pub(super) fn dismiss_responders(&mut self, target: Qpn) {
        let all = self.responders.by_pairing.range((target, 0, 0)..=(target, u128::MAX, u32::MAX));
        for (pairing, number) in Vec::from_iter(all.map(|(pairing, number)| (*pairing, *number))) {
            self.dismiss(pairing, number);
        }
    }

    fn dismiss(&mut self, pairing: Pairing, number: Qpn) {
        if self.qps.contains_key(&number) {
            self.responders.by_pairing.remove(&pairing);
            // By way of `error`, so that a receive entry in use is completed.
            self.set_qp_state(number, QpState::Error);
            self.destroy_qp(number);
        }
    }
}
