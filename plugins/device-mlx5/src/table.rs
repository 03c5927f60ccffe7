//! Objects by number, with who owns each and what each keeps alive.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::error::{Error, Refusal::*, Result, ensure, error};
use crate::number::{Number, Uid};

/// Freed numbers rest until this many wait, so that a late packet or event finds no new owner.
const QUARANTINE: usize = 256;

pub struct Table<N, T> {
    slots: Vec<Option<Slot<T>>>,
    freed: VecDeque<N>,
    limit: u32,
    /// Whose command is running. To a user context, another's objects do not exist.
    caller: Uid,
    /// Whether every context may use the kernel's objects. The kernel lets none destroy them.
    is_public: bool,
}

struct Slot<T> {
    object: T,
    owner: Uid,
    /// Cloned by each object that depends on this one.
    users: Arc<()>,
    holds: Holds,
    /// As the driver gave it, for queries.
    context: Box<[u8]>,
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

impl<N: Number, T> Default for Table<N, T> {
    fn default() -> Self {
        Self::limited(N::COUNT)
    }
}

impl<N: Number, T> Table<N, T> {
    pub fn limited(limit: u32) -> Self {
        let (slots, freed) = Default::default();
        Self { slots, freed, limit, caller: Uid::KERNEL, is_public: false }
    }

    /// For what the kernel makes on behalf of user contexts without naming them.
    pub fn public(limit: u32) -> Self {
        Self { is_public: true, ..Self::limited(limit) }
    }

    pub fn insert(&mut self, object: T) -> Result<N> {
        self.insert_with(|_| Ok(object))
    }

    /// Takes no number if `create` fails.
    pub fn insert_with(&mut self, create: impl FnOnce(N) -> Result<T>) -> Result<N> {
        let full = self.slots.len() == self.limit as usize;
        let reused = self.freed.front().copied().filter(|_| full || self.freed.len() > QUARANTINE);
        ensure!(
            !full || reused.is_some(),
            LimitExceeded,
            "all {} of {} are taken",
            self.limit,
            N::KIND
        );
        let number = reused.unwrap_or(N::from(N::FIRST + self.slots.len() as u32));
        let (object, owner) = (create(number)?, self.caller);
        let (users, holds, context) = Default::default();
        let slot = Some(Slot { object, owner, users, holds, context });
        if self.freed.pop_front_if(|_| reused.is_some()).is_some() {
            self.slots[Self::position(number)] = slot;
        } else {
            self.slots.push(slot);
        }
        Ok(number)
    }

    /// Makes the object depend on these, in place of any before.
    pub fn keep(&mut self, number: N, holds: &mut Holds) -> Result<N> {
        self.slot_mut(number)?.holds = std::mem::take(holds);
        Ok(number)
    }

    pub fn keep_context(&mut self, number: N, context: &[u8]) -> Result {
        self.slot_mut(number).map(|slot| slot.context = context.into())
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
        let slot = self.slots.get(Self::position(number)).and_then(Option::as_ref);
        let visible = |slot: &&Slot<T>| {
            !self.caller.is_user()
                || [self.caller, Uid::SHARED].contains(&slot.owner)
                || (self.is_public && slot.owner == Uid::KERNEL)
        };
        slot.filter(visible).ok_or_else(|| Self::missing(number))
    }

    #[inline]
    fn slot_mut(&mut self, number: N) -> Result<&mut Slot<T>> {
        let slot = self.slots.get_mut(Self::position(number)).and_then(Option::as_mut);
        let slot = slot
            .filter(|slot| !self.caller.is_user() || slot.owner == self.caller || self.is_public);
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
    fn set_caller(&mut self, caller: Uid);
    fn numbers_and_owners(&self) -> Vec<(u32, Uid)>;
}

impl<N: Number, T> AnyTable for Table<N, T> {
    fn kind(&self) -> &'static str {
        N::KIND
    }

    fn count(&self) -> usize {
        self.slots.len() - self.freed.len()
    }

    fn set_caller(&mut self, caller: Uid) {
        self.caller = caller;
    }

    fn numbers_and_owners(&self) -> Vec<(u32, Uid)> {
        let numbered = (N::FIRST..).zip(&self.slots);
        numbered.filter_map(|(number, slot)| Some((number, slot.as_ref()?.owner))).collect()
    }
}
