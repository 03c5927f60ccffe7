//! A receive ring: each descriptor lends the emulator a buffer, and a long frame fills several.

use hns_layout::rxd;
use wasmnic_plugin::device::{Demand, FrameDone, FrameFlags, Host, Receive, Receives, Segment};

use super::descriptors::{Descriptor, Descriptors};

const SMALLEST_BUFFER: u16 = 512;
const INNER_TAG: u8 = 2;
/// The kinds of header that are neither IP, nor TCP or UDP.
const UNKNOWN: u8 = 0xf;

/// Positions: `fetched >= filled >= returned`. At first all buffers are the device's.
#[derive(Default)]
pub struct Receiver {
    pub ring: Descriptors,
    /// The logarithm of a buffer's size, less 9.
    pub size_register: u32,
    fetched: u64,
    filled: u64,
    returned: u64,
    /// Since the last query.
    pub packets: u32,
}

impl Receiver {
    pub fn rewind(&mut self) {
        (self.fetched, self.filled, self.returned) = (0, 0, 0);
    }

    /// The emulator has forgotten what it fetched.
    pub fn take_back(&mut self) {
        self.fetched = self.filled;
    }

    pub fn buffer_size(&self) -> u16 {
        SMALLEST_BUFFER << (self.size_register % 4)
    }

    pub fn tail(&self) -> u32 {
        self.ring.index(self.filled)
    }

    pub fn head(&self) -> u32 {
        self.ring.index(self.returned)
    }

    pub fn waiting(&self) -> u32 {
        (self.filled - self.returned) as u32
    }

    /// The doorbell. False if the driver does not have that many.
    pub fn give(&mut self, count: u32) -> bool {
        let fits = count <= self.waiting();
        self.returned += if fits { count.into() } else { 0 };
        fits
    }

    /// False if the ring is not mapped.
    pub fn fetch(&mut self, host: &mut dyn Host, demand: &Demand, batch: &mut Receives) -> bool {
        // The driver could not tell a full ring from an empty one.
        let free = (self.ring.count() - 1).saturating_sub((self.fetched - self.returned) as u32);
        let count = demand.count.min(free);
        if count == 0 {
            return true;
        }
        let Some(bytes) = self.ring.read(host, self.fetched, count) else { return false };
        for descriptor in bytes.as_chunks::<{ rxd::SIZE }>().0 {
            let (address, length) = (rxd::ADDR.get(descriptor), self.buffer_size().into());
            batch.segments.push(Segment { key: None, address, length });
            batch.receives.push(Receive { queue: demand.queue, tag: 0, segments: 1 });
        }
        self.fetched += u64::from(count);
        true
    }

    pub fn finish(&mut self, host: &mut dyn Host, done: &FrameDone) {
        const WRITTEN: usize = rxd::L3ID.byte_offset();
        let (mut descriptor, mut left) = (describe(done), done.length as u16);
        while left > 0 && self.filled < self.fetched {
            let size = left.min(self.buffer_size());
            left -= size;
            rxd::SIZE_IN_BUFFER.set(&mut descriptor, size);
            rxd::FE.set(&mut descriptor, left == 0);
            let address = self.ring.address(self.filled).wrapping_add(WRITTEN as u64);
            let (size, valid) = (rxd::SIZE - WRITTEN, rxd::VLD.byte_offset() - WRITTEN);
            host.publish(address, &descriptor[WRITTEN..], size as u32, valid as u32);
            self.filled += 1;
        }
        self.packets = self.packets.wrapping_add(1);
    }
}

fn describe(done: &FrameDone) -> Descriptor {
    let has = |flag| done.flags.contains(flag);
    let kind = |zero, one| if has(zero) { 0 } else { if has(one) { 1 } else { UNKNOWN } };
    let is_whole = !has(FrameFlags::FRAGMENT);
    let transport = if is_whole { kind(FrameFlags::UDP, FrameFlags::TCP) } else { UNKNOWN };

    let mut descriptor = [0; rxd::SIZE];
    rxd::L3ID.set(&mut descriptor, kind(FrameFlags::IPV4, FrameFlags::IPV6));
    rxd::L4ID.set(&mut descriptor, transport);
    rxd::L3L4P.set(&mut descriptor, true);
    rxd::L3E.set(&mut descriptor, has(FrameFlags::IPV4) && !has(FrameFlags::IP_CHECKSUM_GOOD));
    let is_damaged = transport != UNKNOWN && !has(FrameFlags::TRANSPORT_CHECKSUM_GOOD);
    rxd::L4E.set(&mut descriptor, is_damaged);
    if let Some(tag) = done.stripped_vlan {
        rxd::STRP_TAGP.set(&mut descriptor, INNER_TAG);
        rxd::VLAN_TAG.set(&mut descriptor, tag);
    }
    rxd::PKT_LEN.set(&mut descriptor, done.length as u16);
    rxd::RSS_HASH.set(&mut descriptor, done.hash);
    rxd::VLD.set(&mut descriptor, true);
    descriptor
}
