//! Values of any type from a fuzzer's bytes. Most numbers are small, and so name what exists.

use std::collections::VecDeque;

const LONGEST_LIST: usize = 300;

/// Once its bytes have run out, every choice is the first.
#[derive(Default)]
pub struct Dice(pub VecDeque<u8>);

pub trait Odd: Sized {
    fn draw(dice: &mut Dice) -> Self;

    /// Changes one part of it.
    fn spoil(&mut self, dice: &mut Dice) {
        *self = Self::draw(dice);
    }
}

impl Dice {
    pub fn below(&mut self, end: usize) -> usize {
        usize::from(self.0.pop_front().unwrap_or(0)) % end
    }

    pub fn draw<T: Odd>(&mut self) -> T {
        T::draw(self)
    }

    /// `sound`, with up to two changes.
    pub fn spoilt<T: Odd>(&mut self, mut sound: T) -> T {
        (0..self.below(3)).for_each(|_| sound.spoil(self));
        sound
    }

    fn number(&mut self, bytes: usize) -> u64 {
        let (class, value) = (self.0.front().map_or(0, |it| it / 32), self.below(32) as u64);
        match class {
            0..4 => value % 8,
            // A key has its index above its lowest byte.
            4 => (value % 8) << 8,
            5 => 1 << (value * bytes as u64 / 4),
            6 => !value,
            _ => (0..bytes).fold(0, |high, _| high << 8 | self.below(256) as u64),
        }
    }
}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl Odd for $kind {
            fn draw(dice: &mut Dice) -> Self {
                dice.number(size_of::<Self>()) as Self
            }
        }
    )*};
}

numbers!(u8, i8, u16, u32, u64);

impl Odd for bool {
    fn draw(dice: &mut Dice) -> Self {
        dice.below(2) == 1
    }
}

impl Odd for String {
    fn draw(dice: &mut Dice) -> Self {
        ["", "max_rate_mbps", "é\n\0"][dice.below(3)].repeat(1 + dice.below(2) * 1000)
    }
}

impl<T: Odd> Odd for Option<T> {
    fn draw(dice: &mut Dice) -> Self {
        bool::draw(dice).then(|| dice.draw())
    }

    fn spoil(&mut self, dice: &mut Dice) {
        match self {
            Some(inner) if dice.below(4) < 3 => inner.spoil(dice),
            _ => *self = dice.draw(),
        }
    }
}

impl<T: Odd + Clone> Odd for Vec<T> {
    /// A long one repeats its start, which spares bytes.
    fn draw(dice: &mut Dice) -> Self {
        let length = [1, 0, 2, 3, 8, 14, 32, 40, 64, 256, LONGEST_LIST][dice.below(11)];
        let start = Vec::from_iter((0..length.min(3)).map(|_| dice.draw()));
        start.into_iter().cycle().take(length).collect()
    }

    fn spoil(&mut self, dice: &mut Dice) {
        let at = dice.below(self.len() + 1);
        match dice.below(4) {
            0 if at < self.len() => drop(self.remove(at)),
            1 | 2 if at < self.len() => self[at].spoil(dice),
            _ => self.insert(at, dice.draw()),
        }
    }
}

impl<A: Odd, B: Odd> Odd for (A, B) {
    fn draw(dice: &mut Dice) -> Self {
        (dice.draw(), dice.draw())
    }
}

impl<A: Odd, B: Odd, C: Odd> Odd for (A, B, C) {
    fn draw(dice: &mut Dice) -> Self {
        (dice.draw(), dice.draw(), dice.draw())
    }
}
