//! Objects by number, with who owns each and what each keeps alive.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::error::{Error, Refusal::*, Result, ensure, error};
use super::number::{Number, Uid};
use super::quota::{Lease, Quota};

/// Freed numbers rest until this many wait, so that a late packet or event finds no new owner.
const QUARANTINE: usize = 256;

/// An object's small allocations, and the allocator's headers for all of them.
const OVERHEAD_BYTES: usize = 80;

pub struct Table<N, T> {
    slots: Vec<Option<Slot<T>>>,
    freed: VecDeque<N>,
    limit: u32,
    /// Whose command is running. To a user context, another's objects do not exist.
    caller: Cell<Uid>,
    /// Whether every context may use the kernel's objects. The kernel lets none destroy them.
    is_public: bool,
    bytes: Quota,
    /// For `slots` and `freed`, which never shrink.
    growth: Vec<Lease>,
}

struct Slot<T> {
    object: T,
    owner: Uid,
    /// Cloned by each object that depends on this one.
    users: Arc<()>,
    holds: Holds,
    /// As the driver gave it, for queries.
    context: Box<[u8]>,
    _bytes: Lease,
}

/// The objects that one object depends on. They cannot be destroyed while this exists.
#[derive(Default)]
pub struct Holds(Vec<Arc<()>>);

impl Holds {
    /// Checks a number that the guest gave, and holds its object.
    pub fn add<N: Number, T>(&mut self, table: &Table<N, T>, number: impl Into<u32>) -> Result<N> {
        let number = N::from(number.into());
        self.0.push(table.slot(number)?.users.clone());
        Ok(number)
    }
}

/// What a table keeps beside a new object.
#[derive(Default)]
pub struct Kept {
    holds: Holds,
    context: Box<[u8]>,
    heap_bytes: usize,
}

impl Kept {
    pub fn new(holds: Holds, context: &[u8]) -> Self {
        Self { holds, context: context.into(), heap_bytes: 0 }
    }

    /// For an object that may allocate this much of its own.
    pub fn with_heap(self, heap_bytes: usize) -> Self {
        Self { heap_bytes, ..self }
    }
}

impl<N: Number, T> Table<N, T> {
    pub fn new(bytes: &Quota) -> Self {
        Self::limited(bytes, N::COUNT)
    }

    pub fn limited(bytes: &Quota, limit: u32) -> Self {
        let (slots, freed, growth) = Default::default();
        let (caller, bytes) = (Cell::new(Uid::KERNEL), bytes.clone());
        Self { slots, freed, limit, caller, is_public: false, bytes, growth }
    }

    /// For what the kernel makes on behalf of user contexts without naming them.
    pub fn public(self) -> Self {
        Self { is_public: true, ..self }
    }

    /// Starts afresh with another limit.
    pub fn set_limit(&mut self, limit: u32) -> Result {
        ensure!(self.count() == 0, BadSystemState, "there are {}s already", N::KIND);
        *self = Self { is_public: self.is_public, ..Self::limited(&self.bytes, limit) };
        Ok(())
    }

    pub fn insert(&mut self, object: T, kept: Kept) -> Result<N> {
        self.insert_with(kept, |_| Ok(object))
    }

    /// Takes no number if `create` fails.
    pub fn insert_with(&mut self, kept: Kept, create: impl FnOnce(N) -> Result<T>) -> Result<N> {
        let Kept { holds, context, heap_bytes } = kept;
        let (limit, kind) = (self.limit, N::KIND);
        let full = self.slots.len() == limit as usize;
        let reused = self.freed.front().copied().filter(|_| full || self.freed.len() > QUARANTINE);
        ensure!(!full || reused.is_some(), LimitExceeded, "all {limit} of {kind} are taken");
        if reused.is_none() && self.slots.len() == self.slots.capacity() {
            self.grow()?;
        }
        let _bytes = self.bytes.lease(context.len() + heap_bytes + OVERHEAD_BYTES)?;
        let number = reused.unwrap_or(N::from(N::FIRST + self.slots.len() as u32));
        let (object, owner) = (create(number)?, self.caller.get());
        let slot = Some(Slot { object, owner, users: Arc::default(), holds, context, _bytes });
        if self.freed.pop_front_if(|_| reused.is_some()).is_some() {
            self.slots[Self::position(number)] = slot;
        } else {
            self.slots.push(slot);
        }
        Ok(number)
    }

    fn grow(&mut self) -> Result {
        let more = self.slots.len().max(1);
        let each = size_of::<Option<Slot<T>>>() + size_of::<N>();
        self.growth.push(self.bytes.lease(more * each)?);
        self.slots.reserve_exact(more);
        Ok(())
    }

    /// Puts another object in its place, which depends on others.
    pub fn replace(&mut self, number: N, object: T, holds: Holds) -> Result {
        self.slot_mut(number).map(|slot| (slot.object, slot.holds) = (object, holds))
    }

    pub fn context(&self, number: N) -> Result<&[u8]> {
        self.slot(number).map(|slot| &*slot.context)
    }

    pub fn context_mut(&mut self, number: N) -> Result<&mut [u8]> {
        self.slot_mut(number).map(|slot| &mut *slot.context)
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }

    #[inline]
    fn slot(&self, number: N) -> Result<&Slot<T>> {
        let caller = self.caller.get();
        let slot = self.slots.get(Self::position(number)).and_then(Option::as_ref);
        let visible = |slot: &&Slot<T>| {
            !caller.is_user()
                || [caller, Uid::SHARED].contains(&slot.owner)
                || (self.is_public && slot.owner == Uid::KERNEL)
        };
        slot.filter(visible).ok_or_else(|| Self::missing(number))
    }

    #[inline]
    fn slot_mut(&mut self, number: N) -> Result<&mut Slot<T>> {
        let caller = self.caller.get();
        let slot = self.slots.get_mut(Self::position(number)).and_then(Option::as_mut);
        let slot = slot.filter(|slot| !caller.is_user() || slot.owner == caller || self.is_public);
        slot.ok_or_else(|| Self::missing(number))
    }

    #[inline]
    pub fn get(&self, number: N) -> Result<&T> {
        self.slot(number).map(|slot| &slot.object)
    }

    #[inline]
    pub fn get_mut(&mut self, number: N) -> Result<&mut T> {
        self.slot_mut(number).map(|slot| &mut slot.object)
    }

    pub fn owner(&self, number: N) -> Option<Uid> {
        self.slot(number).ok().map(|slot| slot.owner)
    }

    /// Checks a number that the guest gave.
    pub fn known(&self, number: impl Into<u32>) -> Result<N> {
        let number = N::from(number.into());
        self.get(number).map(|_| number)
    }

    pub fn remove(&mut self, number: N) -> Result<T> {
        let users = Arc::strong_count(&self.slot_mut(number)?.users) - 1;
        ensure!(users == 0, Busy, "{number} is still in use ({users} references)");
        self.freed.push_back(number);
        Ok(self.slots[Self::position(number)].take().expect("it was just found").object)
    }

    /// Drops the last object even if it is in use. The table is then good for nothing else.
    pub fn shed(&mut self) -> Option<N> {
        while self.slots.pop()?.is_none() {}
        Some(N::from(N::FIRST + self.slots.len() as u32))
    }

    pub fn iter(&self) -> impl Iterator<Item = (N, &T)> {
        let numbered = (N::FIRST..).zip(&self.slots);
        numbered.filter_map(|(number, slot)| Some((N::from(number), &slot.as_ref()?.object)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (N, &mut T)> {
        let numbered = (N::FIRST..).zip(&mut self.slots);
        numbered.filter_map(|(number, slot)| Some((N::from(number), &mut slot.as_mut()?.object)))
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.iter().map(|(number, _)| number.into())
    }

    fn position(number: N) -> usize {
        number.into().wrapping_sub(N::FIRST) as usize
    }

    #[cold]
    fn missing(number: N) -> Error {
        error!(BadResource, "{number} does not exist")
    }
}

/// What can be done to a table of any kind.
pub trait AnyTable {
    fn kind(&self) -> &'static str;
    fn count(&self) -> usize;
    fn set_caller(&self, caller: Uid);
    /// Of at most `most` objects from number `first` on.
    fn numbers_and_owners(&self, first: u32, most: usize) -> Vec<(u32, Uid)>;
}

impl<N: Number, T> AnyTable for Table<N, T> {
    fn kind(&self) -> &'static str {
        N::KIND
    }

    fn count(&self) -> usize {
        self.slots.len() - self.freed.len()
    }

    fn set_caller(&self, caller: Uid) {
        self.caller.set(caller);
    }

    fn numbers_and_owners(&self, first: u32, most: usize) -> Vec<(u32, Uid)> {
        let skipped = first.saturating_sub(N::FIRST) as usize;
        let slots = self.slots.get(skipped..).unwrap_or_default();
        let numbered = slots.iter().zip(first.max(N::FIRST)..);
        numbered
            .filter_map(|(slot, number)| Some((number, slot.as_ref()?.owner)))
            .take(most)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::number::{Pd, Tisn};

    #[test]
    fn tables_share_their_bytes_and_get_them_back() {
        let bytes = Quota::new(10_000, "bytes");
        let (mut pds, mut tises) = (Table::<Pd, ()>::new(&bytes), Table::<Tisn, ()>::new(&bytes));
        let large = || Kept::new(Holds::default(), &[0; 3000]).with_heap(3000);
        let pd = pds.insert((), large()).unwrap();
        assert_eq!(tises.insert((), large()).unwrap_err().status, NoResources);
        assert_eq!(tises.count(), 0);
        pds.remove(pd).unwrap();
        assert!(tises.insert((), large()).is_ok());
    }
}
