//! The objects that are little more than a number, and need no owner but their table.

use firmware::table::Table;
use wasmnic_plugin::device::steering::Edit;

use super::rewrite::Rewrite;
use crate::base::number::{
    Pd, Psv, ReformatId, ReservedBlock, RewriteId, Tisn, TransportDomain, Uar, Uid, Xrcd,
};

pub type Uars = Table<Uar, Doorbells>;
pub type Pds = Table<Pd, ()>;
pub type XrcDomains = Table<Xrcd, ()>;
pub type TransportDomains = Table<TransportDomain, ()>;
pub type Tises = Table<Tisn, TransportDomain>;
pub type Psvs = Table<Psv, ()>;
pub type ReservedBlocks = Table<ReservedBlock, ()>;
pub type Rewrites = Table<RewriteId, Rewrite>;
pub type Reformats = Table<ReformatId, Edit>;
pub type UserContexts = Table<Uid, ()>;

/// A UAR's state.
#[derive(Default)]
pub struct Doorbells {
    /// A 32-bit guest writes a doorbell's eight bytes in two halves.
    first_half: [u8; 4],
}

impl Doorbells {
    /// A doorbell and its offset in the page, once all of it has been written.
    #[inline]
    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> Option<(u64, [u8; 8])> {
        match (offset, bytes) {
            (_, &[a, b, c, d]) if offset.is_multiple_of(8) => {
                self.first_half = [a, b, c, d];
                None
            }
            (4.., &[e, f, g, h]) => {
                let [a, b, c, d] = self.first_half;
                Some((offset - 4, [a, b, c, d, e, f, g, h]))
            }
            _ => Some((offset, bytes.try_into().ok()?)),
        }
    }
}
