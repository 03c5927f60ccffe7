//! Counting packets with their bytes.

use crate::net::Cast;
use crate::wit::counters::{ByCast, Tally, Traffic};

impl Tally {
    pub(crate) const ZERO: Self = Self { packets: 0, bytes: 0 };

    #[inline]
    pub(crate) fn count(&mut self, length: usize, packets: u64) {
        self.packets += packets;
        self.bytes += length as u64 * packets;
    }

    pub(crate) fn total(tallies: impl IntoIterator<Item = Self>) -> Self {
        tallies.into_iter().fold(Self::ZERO, |sum, it| Self {
            packets: sum.packets + it.packets,
            bytes: sum.bytes + it.bytes,
        })
    }
}

impl Traffic {
    pub(crate) const ZERO: Self = Self { ethernet: ByCast::ZERO, rdma: ByCast::ZERO };
}

impl ByCast {
    pub(crate) const ZERO: Self =
        Self { unicast: Tally::ZERO, multicast: Tally::ZERO, broadcast: Tally::ZERO };

    #[inline]
    pub(crate) fn count(&mut self, cast: Cast, length: usize, packets: u64) {
        match cast {
            Cast::Unicast => self.unicast.count(length, packets),
            Cast::Multicast => self.multicast.count(length, packets),
            Cast::Broadcast => self.broadcast.count(length, packets),
        }
    }

    pub(crate) fn total(self) -> Tally {
        Tally::total([self.unicast, self.multicast, self.broadcast])
    }
}
