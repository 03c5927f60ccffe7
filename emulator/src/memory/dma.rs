//! Copies between frames and guest memory, by key or by a work entry's segments.

use std::ops::Range;

use super::access::{Denied, User};
use super::keys::Keys;
use super::ram::GuestMemory;
use crate::base::ids::{Iova, Key};
use crate::net::Crc;
use crate::wit::device::Segment;
use crate::wit::keys::Access;

#[derive(Clone, Copy)]
pub struct Dma<'a> {
    keys: &'a Keys,
    memory: &'a GuestMemory,
    crc: Option<&'a Crc>,
}

impl<'a> Dma<'a> {
    pub fn new(keys: &'a Keys, memory: &'a GuestMemory) -> Self {
        Self { keys, memory, crc: None }
    }

    /// Adds all that is read to the CRC.
    pub fn summing(self, crc: Option<&'a Crc>) -> Self {
        Self { crc, ..self }
    }

    /// Writes nothing, but adds the bytes to the CRC and brings their place into cache.
    pub fn rehearsing(self, crc: &'a Crc) -> Self {
        self.summing(Some(crc))
    }

    #[inline(always)]
    pub fn read(self, user: User, key: Key, address: u64, into: &mut [u8]) -> Result<(), Denied> {
        self.keys.translate(user, key, address, 0..into.len(), &mut |iova, part| {
            self.read_bus(iova, &mut into[part])
        })
    }

    #[inline(always)]
    fn read_bus(self, iova: Option<Iova>, into: &mut [u8]) -> Result<(), Denied> {
        match (iova, self.crc) {
            (Some(Iova(iova)), Some(crc)) => self.memory.read_with(crc, iova, into)?,
            (Some(Iova(iova)), None) => self.memory.read(iova, into)?,
            (None, crc) => {
                into.fill(0);
                crc.inspect(|crc| crc.update(into));
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write(self, user: User, key: Key, address: u64, data: &[u8]) -> Result<(), Denied> {
        self.keys.translate(user, key, address, 0..data.len(), &mut |iova, part| {
            self.write_bus(iova, &data[part])
        })
    }

    #[inline(always)]
    fn write_bus(self, iova: Option<Iova>, data: &[u8]) -> Result<(), Denied> {
        match (iova, self.crc) {
            (Some(Iova(iova)), Some(crc)) => self.memory.rehearse(crc, iova, data)?,
            (Some(Iova(iova)), None) => self.memory.place(iova, data)?,
            (None, crc) => _ = crc.inspect(|crc| crc.update(data)),
        }
        Ok(())
    }

    /// Changes a 64-bit word atomically, and returns what it held.
    pub fn update_word(
        self,
        user: User,
        key: Key,
        address: u64,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Denied> {
        let mut found = 0;
        self.keys.translate(user, key, address, 0..size_of::<u64>(), &mut |iova, part| {
            if part.len() < size_of::<u64>() {
                return Err(Denied::NoTranslation(key.0));
            }
            if let Some(Iova(iova)) = iova {
                found = self.memory.update_word(iova, &change)?;
            }
            Ok(())
        })?;
        Ok(found)
    }

    #[inline(always)]
    pub fn gather(
        self,
        user: User,
        segments: &[Segment],
        offset: usize,
        into: &mut [u8],
    ) -> Result<(), Denied> {
        each_part(
            segments,
            offset,
            into.len(),
            #[inline(always)]
            |key, address, part| match key {
                Some(key) => self.read(user, key, address, &mut into[part]),
                None => self.read_bus(Some(Iova(address)), &mut into[part]),
            },
        )
    }

    #[inline(always)]
    pub fn scatter(
        self,
        user: User,
        segments: &[Segment],
        offset: usize,
        data: &[u8],
    ) -> Result<(), Denied> {
        let user = User { right: Access::LOCAL_WRITE, ..user };
        each_part(
            segments,
            offset,
            data.len(),
            #[inline(always)]
            |key, address, part| match key {
                Some(key) => self.write(user, key, address, &data[part]),
                None => self.write_bus(Some(Iova(address)), &data[part]),
            },
        )
    }
}

/// Visits the segments that hold `length` bytes from `offset` on.
#[inline(always)]
fn each_part(
    segments: &[Segment],
    mut offset: usize,
    length: usize,
    mut visit: impl FnMut(Option<Key>, u64, Range<usize>) -> Result<(), Denied>,
) -> Result<(), Denied> {
    let mut segments = segments.iter();
    let mut done = 0;
    while done < length {
        let segment = segments.next().ok_or(Denied::PastSegments)?;
        let skipped = offset.min(segment.length as usize);
        let bytes = (segment.length as usize - skipped).min(length - done);
        visit(
            segment.key.map(Key),
            segment.address.wrapping_add(skipped as u64),
            done..done + bytes,
        )
        .map_err(|cause| cause.within(u64::from(segment.length) - skipped as u64))?;
        offset -= skipped;
        done += bytes;
    }
    Ok(())
}
