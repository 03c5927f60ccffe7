//! An access through a key that converts its bytes.

use std::ops::Range;

use super::access::{Denied, User};
use super::conversion::{Backing, Flaw};
use super::keys::Converting;
use super::ram::GuestMemory;
use crate::base::ids::Iova;
use crate::wit::conversions::Mismatch;

pub struct Converted<'a> {
    pub key: Converting<'a>,
    pub user: User,
    pub memory: &'a GuestMemory,
}

impl Converted<'_> {
    /// `access` gets the bytes as the wire sees them, and the offset of this address.
    pub fn at<T>(&self, address: u64, access: impl FnOnce(&dyn Backing, u64) -> T) -> T {
        let report = |Flaw { is_on_wire, part, offset, carried, computed }| {
            let (key, as_responder) = (self.key.key().key, self.user.is_responder);
            let Some(qp) = self.user.qp.map(|qp| qp.0) else { return };
            self.key.report(Mismatch {
                qp,
                as_responder,
                key,
                is_on_wire,
                part,
                offset,
                carried,
                computed,
            });
        };
        access(&self.key.conversion.over(self, &report), address - self.key.key().start)
    }
}

impl Backing for Converted<'_> {
    fn length(&self) -> u64 {
        self.key.key().length
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Denied> {
        self.key.translate(self.user, offset, 0..into.len(), &mut |iova, part: Range<usize>| {
            match iova {
                Some(Iova(iova)) => self.memory.read(iova, &mut into[part])?,
                None => into[part].fill(0),
            }
            Ok(())
        })
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), Denied> {
        self.key.translate(self.user, offset, 0..data.len(), &mut |iova, part| {
            Ok(iova.map_or(Ok(()), |Iova(iova)| self.memory.place(iova, &data[part]))?)
        })
    }
}
