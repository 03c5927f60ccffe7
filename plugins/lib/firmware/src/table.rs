//! Objects by number, with who owns each and what each keeps alive.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use crate::error::{Error, Refusal::*, Result};
use crate::number::Number;
use crate::quota::{Lease, Quota};
use crate::{ensure, error};

/// Freed numbers rest until this many wait, so that a late packet or event finds no new owner.
const QUARANTINE: usize = 256;

/// An object's small allocations, and the allocator's headers for all of them.
const OVERHEAD_BYTES: usize = 80;

/// Where user space cannot send commands of its own, everything is the kernel's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Kernel,
    /// The kernel has made it for every user context.
    Everyone,
    User(u32),
}

/// Either it chooses all its numbers, or the driver does.
pub struct Table<N, T> {
    slots: Vec<Option<Slot<T>>>,
    count: usize,
    /// With none, the driver chooses.
    freed: Option<VecDeque<N>>,
    limit: u32,
    /// Whose command is running. To a user context, another's objects do not exist.
    caller: Cell<Owner>,
    /// A fault has the running command take the number that was freed last.
    is_hasty: Cell<bool>,
    /// Whether every context may use the kernel's objects. The kernel lets none destroy them.
    is_public: bool,
    bytes: Quota,
    /// For `slots` and `freed`, which never shrink.
    growth: Vec<Lease>,
}

struct Slot<T> {
    object: T,
    owner: Owner,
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
        let (slots, count, freed, is_hasty, growth) = Default::default();
        let (caller, bytes) = (Cell::new(Owner::Kernel), bytes.clone());
        Self { slots, count, freed, limit, caller, is_hasty, is_public: false, bytes, growth }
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
        let (limit, kind) = (self.limit, N::KIND);
        let is_full = self.slots.len() == limit as usize;
        let (freed, is_hasty) = (self.freed.get_or_insert_default(), self.is_hasty.get());
        freed.rotate_right(usize::from(is_hasty).min(freed.len()));
        let is_due = is_full || is_hasty || freed.len() > QUARANTINE;
        let reused = freed.front().copied().filter(|_| is_due);
        ensure!(!is_full || reused.is_some(), LimitExceeded, "all {limit} of {kind} are taken");
        let number = reused.unwrap_or(N::from(N::FIRST + self.slots.len() as u32));
        self.fill(number, kept, create)?;
        self.freed.get_or_insert_default().pop_front_if(|_| reused.is_some());
        Ok(number)
    }

    /// For a number that the driver has chosen.
    pub fn insert_at(&mut self, number: N, object: T, kept: Kept) -> Result {
        let position = Self::position(number);
        ensure!(position < self.limit as usize, LimitExceeded, "{number} is out of range");
        let is_free = self.slots.get(position).is_none_or(Option::is_none);
        ensure!(is_free, BadResourceState, "{number} exists already");
        self.fill(number, kept, |_| Ok(object))
    }

    fn fill(&mut self, number: N, kept: Kept, create: impl FnOnce(N) -> Result<T>) -> Result {
        let (Kept { holds, context, heap_bytes }, position) = (kept, Self::position(number));
        if position >= self.slots.capacity() {
            self.grow((position + 1).next_power_of_two())?;
        }
        let _bytes = self.bytes.lease(context.len() + heap_bytes + OVERHEAD_BYTES)?;
        let (object, owner) = (create(number)?, self.caller.get());
        self.slots.resize_with(self.slots.len().max(position + 1), || None);
        self.slots[position] =
            Some(Slot { object, owner, users: Arc::default(), holds, context, _bytes });
        self.count += 1;
        Ok(())
    }

    fn grow(&mut self, capacity: usize) -> Result {
        let each = size_of::<Option<Slot<T>>>() + size_of::<N>();
        self.growth
            .push(self.bytes.lease((capacity - self.slots.capacity()).saturating_mul(each))?);
        self.slots.reserve_exact(capacity - self.slots.len());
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
            !matches!(caller, Owner::User(_))
                || [caller, Owner::Everyone].contains(&slot.owner)
                || (self.is_public && slot.owner == Owner::Kernel)
        };
        slot.filter(visible).ok_or_else(|| Self::missing(number))
    }

    #[inline]
    fn slot_mut(&mut self, number: N) -> Result<&mut Slot<T>> {
        let caller = self.caller.get();
        let slot = self.slots.get_mut(Self::position(number)).and_then(Option::as_mut);
        let slot = slot.filter(|slot| {
            !matches!(caller, Owner::User(_)) || slot.owner == caller || self.is_public
        });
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

    pub fn owner(&self, number: N) -> Option<Owner> {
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
        self.count -= 1;
        self.freed.iter_mut().for_each(|freed| freed.push_back(number));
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
    fn set_caller(&self, caller: Owner);
    fn set_hasty(&self, is_hasty: bool);
    /// Of at most `most` objects from number `first` on.
    fn numbers_from(&self, first: u32, most: usize) -> Vec<u32>;
    fn owner_of(&self, number: u32) -> Option<Owner>;
}

impl<N: Number, T> AnyTable for Table<N, T> {
    fn kind(&self) -> &'static str {
        N::KIND
    }

    fn count(&self) -> usize {
        self.count
    }

    fn set_caller(&self, caller: Owner) {
        self.caller.set(caller);
    }

    fn set_hasty(&self, is_hasty: bool) {
        self.is_hasty.set(is_hasty);
    }

    fn numbers_from(&self, first: u32, most: usize) -> Vec<u32> {
        let skipped = first.saturating_sub(N::FIRST) as usize;
        let slots = self.slots.get(skipped..).unwrap_or_default();
        let numbered = slots.iter().zip(first.max(N::FIRST)..);
        numbered.filter_map(|(slot, number)| slot.as_ref().and(Some(number))).take(most).collect()
    }

    fn owner_of(&self, number: u32) -> Option<Owner> {
        self.owner(number.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    crate::numbers! {
        Pd: "PD", 1, 1000;
        Tisn: "TIS", 1, 1000;
    }

    fn table() -> Table<Pd, u8> {
        Table::new(&Quota::new(1 << 20, "bytes"))
    }

    #[test]
    fn a_freed_number_rests_until_no_other_is_left() {
        let mut pds = table();
        pds.set_limit(2).unwrap();
        let first = pds.insert(0, Kept::default()).unwrap();
        pds.remove(first).unwrap();
        let numbers = [0; 3].map(|it| pds.insert(it, Kept::default()).map_err(|it| it.status));
        assert_eq!(numbers, [Ok(Pd(2)), Ok(first), Err(LimitExceeded)]);
    }

    #[test]
    fn a_driver_may_choose_any_free_number_within_the_limit() {
        let mut pds = table();
        let mut insert =
            |number| pds.insert_at(Pd(number), 7, Kept::default()).map_err(|it| it.status);
        assert_eq!([insert(1000), insert(3), insert(3)], [Ok(()), Ok(()), Err(BadResourceState)]);
        assert_eq!([insert(0), insert(1001)], [Err(LimitExceeded); 2]);
        assert_eq!((pds.count(), pds.numbers_from(0, 5)), (2, vec![3, 1000]));
        assert_eq!(pds.remove(Pd(3)).unwrap(), 7);
        assert!(pds.insert_at(Pd(3), 8, Kept::default()).is_ok());
    }

    #[test]
    fn an_object_outlives_those_that_hold_it() {
        let (mut pds, mut holds) = (table(), Holds::default());
        let pd = pds.insert(0, Kept::default()).unwrap();
        holds.add(&pds, pd).unwrap();
        assert_eq!(pds.remove(pd).unwrap_err().status, Busy);
        drop(holds);
        assert!(pds.remove(pd).is_ok());
    }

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
