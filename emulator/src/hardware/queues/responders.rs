//! Which responder answers which initiator for a dynamic target. A responder is a queue pair that
//! the device never sees, with the target's settings and the way back to that initiator.

use std::collections::{BTreeMap, VecDeque};

use crate::base::ids::Qpn;
use crate::base::limits;

/// Above the numbers that the wire can carry.
const FIRST_RESPONDER: u32 = 1 << 24;

/// A target, and an initiator's IP address and queue pair.
pub type Pairing = (Qpn, u128, u32);

#[derive(Default)]
pub struct Responders {
    by_pairing: BTreeMap<Pairing, Qpn>,
    oldest_first: VecDeque<(Pairing, Qpn)>,
    made: u32,
}

impl Responders {
    pub fn get(&self, pairing: Pairing) -> Option<Qpn> {
        self.by_pairing.get(&pairing).copied()
    }

    /// Numbers a new responder. Also returns those that have lost their place to it.
    pub fn add(&mut self, pairing: Pairing) -> (Qpn, impl Iterator<Item = Qpn> + use<>) {
        let number = Qpn(FIRST_RESPONDER + self.made % (u32::MAX - FIRST_RESPONDER));
        self.made = self.made.wrapping_add(1);
        let replaced = self.by_pairing.insert(pairing, number);
        self.oldest_first.push_back((pairing, number));
        let is_full = self.oldest_first.len() > limits::DYNAMIC_PEERS;
        let oldest = self.oldest_first.pop_front_if(|_| is_full);
        let oldest = oldest.filter(|&(pairing, number)| self.get(pairing) == Some(number));
        let evicted = oldest.and_then(|(pairing, _)| self.by_pairing.remove(&pairing));
        (number, replaced.into_iter().chain(evicted))
    }

    pub fn remove_all_of(&mut self, target: Qpn) -> Vec<Qpn> {
        let all = (target, 0, 0)..=(target, u128::MAX, u32::MAX);
        self.by_pairing.extract_if(all, |_, _| true).map(|(_, number)| number).collect()
    }
}
