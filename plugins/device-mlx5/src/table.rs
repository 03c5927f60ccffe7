//! Objects by number.

use std::collections::VecDeque;

use crate::error::{Error, Refusal::*, Result, ensure, error};
use crate::number::Number;

/// Freed numbers rest until this many wait, so that a late packet or event finds no new owner.
const QUARANTINE: usize = 256;

pub struct Table<N, T> {
    slots: Vec<Option<T>>,
    freed: VecDeque<N>,
}

impl<N, T> Default for Table<N, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), freed: VecDeque::new() }
    }
}

impl<N: Number, T> Table<N, T> {
    pub fn insert(&mut self, object: T) -> Result<N> {
        self.insert_with(|_| Ok(object))
    }

    /// Takes no number if `create` fails.
    pub fn insert_with(&mut self, create: impl FnOnce(N) -> Result<T>) -> Result<N> {
        let full = self.slots.len() == N::COUNT as usize;
        if let Some(&number) = self.freed.front().filter(|_| full || self.freed.len() > QUARANTINE)
        {
            self.slots[Self::slot(number)] = Some(create(number)?);
            self.freed.pop_front();
            return Ok(number);
        }
        ensure!(!full, LimitExceeded, "all {} numbers of {} are taken", N::COUNT, N::KIND);
        let number = N::from(N::FIRST + self.slots.len() as u32);
        self.slots.push(Some(create(number)?));
        Ok(number)
    }

    #[inline]
    pub fn get(&self, number: N) -> Result<&T> {
        let object = self.slots.get(Self::slot(number)).and_then(Option::as_ref);
        object.ok_or_else(|| Self::missing(number))
    }

    #[inline]
    pub fn get_mut(&mut self, number: N) -> Result<&mut T> {
        let object = self.slots.get_mut(Self::slot(number)).and_then(Option::as_mut);
        object.ok_or_else(|| Self::missing(number))
    }

    /// Checks a number that the guest gave.
    pub fn known(&self, number: impl Into<u32>) -> Result<N> {
        let number = N::from(number.into());
        self.get(number).map(|_| number)
    }

    pub fn remove(&mut self, number: N) -> Result<T> {
        let object = self.slots.get_mut(Self::slot(number)).and_then(Option::take);
        object.inspect(|_| self.freed.push_back(number)).ok_or_else(|| Self::missing(number))
    }

    pub fn iter(&self) -> impl Iterator<Item = (N, &T)> {
        let numbered = (N::FIRST..).zip(&self.slots);
        numbered.filter_map(|(number, slot)| Some((N::from(number), slot.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (N, &mut T)> {
        let numbered = (N::FIRST..).zip(&mut self.slots);
        numbered.filter_map(|(number, slot)| Some((N::from(number), slot.as_mut()?)))
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.iter().map(|(number, _)| number.into())
    }

    fn slot(number: N) -> usize {
        number.into().wrapping_sub(N::FIRST) as usize
    }

    #[cold]
    fn missing(number: N) -> Error {
        error!(BadResource, "{number} does not exist")
    }
}
