//! A NIC's keys, and who may use each.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::pages::Pages;
use super::pieces::Pieces;
use super::quota::Quota;
use super::slots::Slots;
use crate::base::ids::Key;
use crate::base::limits;
use crate::base::record::{Record, Value};
use crate::memory::access::{Denied, User};
use crate::memory::conversion::Conversion;
use crate::wit::conversions::Mismatch;
use crate::wit::keys::{Access, Layout, MemoryKey, Paging, Piece, SlotRun};

/// A longer list is taken to reach every key, which is quicker than looking.
const SEARCHED_PIECES: usize = 64;
/// With shorter stretches, finding them takes far longer than copying them.
const COARSE_BYTES: u32 = 64;

#[derive(Default)]
pub struct Keys {
    by_index: FxHashMap<u32, Entry>,
    pub(super) quota: Quota,
    has_had_fine_grain: bool,
    pub(super) mismatches: RefCell<Vec<Mismatch>>,
}

pub(super) struct Entry {
    pub key: MemoryKey,
    pub pages: Pages,
    pub pieces: Pieces,
    pub slots: Slots,
    pub conversion: Option<Box<Conversion>>,
}

impl Keys {
    pub fn put(&mut self, key: MemoryKey) -> bool {
        if let Layout::Paged(Paging { shift, .. }) | Layout::Slots(shift) = key.layout {
            self.has_had_fine_grain |= u32::from(shift) < COARSE_BYTES.ilog2();
        }
        let index = Key(key.key).index();
        if let Some(entry) = self.by_index.get_mut(&index) {
            entry.key = key;
        } else if self.by_index.len() < limits::KEYS {
            let (pages, pieces, slots, conversion) = Default::default();
            self.by_index.insert(index, Entry { key, pages, pieces, slots, conversion });
        } else {
            return false;
        }
        true
    }

    pub fn put_pages(&mut self, index: u32, first: usize, pages: &[u64]) -> bool {
        self.by_index.get_mut(&index).is_some_and(|it| it.pages.put(first, pages, &mut self.quota))
    }

    pub fn put_pieces(&mut self, index: u32, first: usize, pieces: &[Piece]) -> bool {
        self.has_had_fine_grain |= pieces.iter().any(|it| (1..COARSE_BYTES).contains(&it.length));
        self.by_index
            .get_mut(&index)
            .is_some_and(|it| it.pieces.put(first, pieces, &mut self.quota))
    }

    pub fn put_slots(&mut self, index: u32, first: u64, runs: &[SlotRun]) -> bool {
        self.by_index.get_mut(&index).is_some_and(|it| it.slots.put(first, runs, &mut self.quota))
    }

    pub fn set_conversion(&mut self, index: u32, new: Option<Conversion>) -> bool {
        let Some(entry) = self.by_index.get_mut(&index) else { return false };
        if !self.quota.take(new.as_ref().map_or(0, Conversion::bytes)) {
            return false;
        }
        self.has_had_fine_grain |= new.is_some();
        let old = std::mem::replace(&mut entry.conversion, new.map(Box::new));
        self.quota.give_back(old.map_or(0, |old| old.bytes()));
        true
    }

    #[inline]
    pub fn mismatches(&mut self) -> &mut Vec<Mismatch> {
        self.mismatches.get_mut()
    }

    /// Whether a packet through any of them takes about as long as its copy.
    pub fn are_coarse(&self) -> bool {
        !self.has_had_fine_grain
    }

    /// Whether an access through one key may depend on another.
    pub fn reaches(&self, outer: Key, index: u32) -> bool {
        let is_indirect = |key: Key| {
            let layout = self.by_index.get(&key.index()).map(|entry| entry.key.layout);
            matches!(layout, Some(Layout::Indirect | Layout::Interleaved | Layout::Slots(_)))
        };
        let leads_there = || {
            let entry = &self.by_index[&outer.index()];
            let mut inner = entry.pieces.keys().chain(entry.slots.keys()).enumerate();
            inner.any(|(nth, key)| {
                nth == SEARCHED_PIECES || key.index() == index || is_indirect(key)
            })
        };
        outer.index() == index || (is_indirect(outer) && leads_there())
    }

    pub fn is_valid(&self, index: u32) -> bool {
        self.by_index.get(&index).is_some_and(|entry| entry.key.valid)
    }

    pub fn remove(&mut self, index: u32) {
        self.set_conversion(index, None);
        if let Some(entry) = self.by_index.remove(&index) {
            self.quota.give_back(entry.pages.bytes() + entry.pieces.bytes() + entry.slots.bytes());
        }
    }

    pub fn indexes(&self) -> impl Iterator<Item = u32> {
        self.by_index.keys().copied()
    }

    pub fn describe(&self, index: u32) -> Record {
        let key = self.by_index[&index].key;
        let rights = [
            (Access::LOCAL_WRITE, "local-write"),
            (Access::REMOTE_READ, "read"),
            (Access::REMOTE_WRITE, "write"),
            (Access::REMOTE_ATOMIC, "atomic"),
        ];
        let rights = rights.into_iter().filter(|&(right, _)| key.access.contains(right));
        let layout = match key.layout {
            Layout::Direct => "direct".into(),
            Layout::Paged(paging) => format!("paged-{}", paging.shift),
            Layout::Indirect => "indirect".into(),
            Layout::Interleaved => "interleaved".into(),
            Layout::Slots(shift) => format!("slots-{shift}"),
            Layout::Null => "null".into(),
        };
        Record::of("number", Value::hex(key.key))
            .with("valid", key.valid)
            .with("pd", key.protection_domain.unwrap_or(0))
            .with("start", Value::hex(key.start))
            .with("length", Value::hex(key.length))
            .with("layout", layout)
            .with("access", Vec::from_iter(rights.map(|(_, name)| name)).join(","))
    }

    /// On a peer's request. A key that is already invalid may be invalidated again.
    pub fn invalidate(&mut self, user: User, key: Key) -> Result<(), Denied> {
        let entry = self.by_index.get_mut(&key.index()).ok_or(Denied::NoSuchKey(key.0))?;
        entry.admit(user, key)?;
        entry.key.valid = false;
        Ok(())
    }

    /// Checks rights and bounds, without looking at what lies behind the key.
    pub fn check(&self, user: User, key: Key, address: u64, length: usize) -> Result<(), Denied> {
        self.find(user, key, address, length).map(drop)
    }

    #[inline(always)]
    pub(super) fn find(
        &self,
        user: User,
        key: Key,
        address: u64,
        length: usize,
    ) -> Result<&Entry, Denied> {
        let entry = self.by_index.get(&key.index()).filter(|entry| entry.key.valid);
        let entry = entry.ok_or(Denied::NoSuchKey(key.0))?;
        entry.admit(user, key)?;
        let end = address.checked_add(length as u64).filter(|_| address >= entry.key.start);
        match end {
            Some(end) if end - entry.key.start <= entry.length() => Ok(entry),
            _ => Err(Denied::OutOfBounds(key.0)),
        }
    }
}

impl Entry {
    /// As work sees it.
    #[inline(always)]
    fn length(&self) -> u64 {
        self.conversion.as_ref().map_or(self.key.length, |it| it.wire_length(self.key.length))
    }

    #[inline]
    fn admit(&self, user: User, Key(key): Key) -> Result<(), Denied> {
        let own = &self.key;
        if own.key != key {
            Err(Denied::NoSuchKey(key))
        } else if own.protection_domain != user.protection_domain && own.protection_domain.is_some()
        {
            Err(Denied::OtherDomain(key))
        } else if !own.access.contains(user.right)
            || own.bound_to.is_some_and(|qp| Some(qp) != user.qp.map(|user| user.0))
        {
            Err(Denied::NotAllowed(key))
        } else {
            Ok(())
        }
    }
}
