//! Copies between frames and guest memory, by key or by a work entry's segments.

use std::ops::Range;

use super::access::{Denied, User};
use super::converted::Converted;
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
        let plain = self.keys.translate(user, key, address, 0..into.len(), &mut |iova, part| {
            self.read_bus(iova, &mut into[part])
        });
        plain.or_else(|cause| self.read_converted(user, key, address, into).unwrap_or(Err(cause)))
    }

    /// Nothing unless the key converts.
    #[cold]
    fn read_converted(
        self,
        user: User,
        key: Key,
        address: u64,
        into: &mut [u8],
    ) -> Option<Result<(), Denied>> {
        let (key, memory) = (self.keys.converting(user, key, address, into.len())?, self.memory);
        let read = Converted { key, user, memory }.at(address, |view, at| view.read(at, into));
        self.crc.inspect(|crc| crc.update(into));
        Some(read)
    }

    /// For bytes that the NIC has made up itself.
    pub fn pass_on(self, bytes: &[u8], into: &mut [u8]) -> Result<(), Denied> {
        into.copy_from_slice(bytes.get(..into.len()).ok_or(Denied::PastSegments)?);
        self.crc.inspect(|crc| crc.update(into));
        Ok(())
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
        let plain = self.keys.translate(user, key, address, 0..data.len(), &mut |iova, part| {
            self.write_bus(iova, &data[part])
        });
        plain.or_else(|cause| self.write_converted(user, key, address, data).unwrap_or(Err(cause)))
    }

    #[cold]
    fn write_converted(
        self,
        user: User,
        key: Key,
        address: u64,
        data: &[u8],
    ) -> Option<Result<(), Denied>> {
        let (key, memory) = (self.keys.converting(user, key, address, data.len())?, self.memory);
        Some(match self.crc {
            Some(_) => self.write_bus(None, data),
            None => Converted { key, user, memory }.at(address, |view, at| view.write(at, data)),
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

    /// Changes an aligned word of 4 or 8 bytes atomically, and returns what it held.
    pub fn update_word(
        self,
        user: User,
        key: Key,
        address: u64,
        size: usize,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Denied> {
        let mut found = 0;
        self.keys.translate(user, key, address, 0..size, &mut |iova, part| {
            if part.len() < size || iova.is_some_and(|it| !it.0.is_multiple_of(size as u64)) {
                return Err(Denied::NoTranslation(key.0));
            }
            if let Some(Iova(iova)) = iova {
                // A short word changes together with its neighbour, which keeps its value.
                let (shift, mask) = (iova % 8 * 8, u64::MAX >> (64 - size * 8));
                let own = |both: u64| (both >> shift) & mask;
                let changed =
                    |both| (both & !(mask << shift)) | ((change(own(both)) & mask) << shift);
                found = own(self.memory.update_word(iova - iova % 8, changed)?);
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
