//! Numbers that must not be mistaken for each other.

use std::fmt;

/// Nanoseconds on the caller's clock, which may be virtual.
pub type Nanos = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Qpn(pub u32);

impl fmt::Display for Qpn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "QP {:#x}", self.0)
    }
}

/// A receive queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QueueId(pub u32);

/// A memory key: an index, and a byte that its owner may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u32);

impl Key {
    pub fn index(self) -> u32 {
        self.0 >> u8::BITS
    }
}

/// A bus address: what a key translates to, and what DMA takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Iova(pub u64);
