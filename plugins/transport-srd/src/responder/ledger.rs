//! What has become of the latest piece in each slot of each sender.
//!
//! A sender reuses a slot only when its piece is over, so one entry for each slot tells every
//! duplicate from a new piece. The entries outlive the queue pairs that the pieces were for.

use std::mem;

use rustc_hash::FxHashMap;
use wasmnic_plugin::types::{Instant, IpAddress, Qpn};
use wasmnic_spec::srd::srdeth;

use crate::base::refusal::Refusal;
use crate::base::span::Bitmap;
use crate::base::time::SECOND;

/// An entry lasts for one to two generations after its last packet. That is far longer than a
/// sender keeps trying.
const GENERATION: u64 = 60 * SECOND;
const ENTRIES_PER_GENERATION: usize = 1 << 17;

#[derive(PartialEq, Eq, Hash)]
struct Slot {
    sender: IpAddress,
    qp: Qpn,
    session: u32,
    slot: u16,
}

#[derive(Clone, Copy)]
pub struct Entry {
    number: u32,
    pub arrived: Bitmap,
    pub refusal: Option<Refusal>,
}

#[derive(Default)]
pub struct Ledger {
    young: FxHashMap<Slot, Entry>,
    old: FxHashMap<Slot, Entry>,
    young_since: Instant,
}

impl Ledger {
    /// Nothing if a later piece has taken the slot.
    pub fn entry(&mut self, sender: IpAddress, header: &[u8], now: Instant) -> Option<&mut Entry> {
        if now - self.young_since >= GENERATION || self.young.len() >= ENTRIES_PER_GENERATION {
            (self.old, self.young_since) = (mem::take(&mut self.young), now);
        }
        let slot = Slot {
            sender,
            qp: srdeth::SOURCE_QP.get(header),
            session: srdeth::SESSION.get(header),
            slot: srdeth::SLOT.get(header),
        };
        let fresh = Entry { number: srdeth::NUMBER.get(header), arrived: 0, refusal: None };
        let recall = |slot: &Slot| self.old.remove(slot).unwrap_or(fresh);
        let entry = self.young.entry(slot).or_insert_with_key(recall);
        let ahead = fresh.number.wrapping_sub(entry.number).cast_signed();
        if ahead > 0 {
            *entry = fresh;
        }
        (ahead >= 0).then_some(entry)
    }
}
