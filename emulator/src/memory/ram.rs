//! Guest RAM as the device sees it: ranges of bus addresses over shared files.

use std::collections::BTreeMap;
use std::fs::File;
use std::hint;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use vm_memory::{FileOffset, MmapRegion, VolatileMemory, VolatileSlice};

use super::ascending;
use crate::journal::Tape;
use crate::journal::entry::{Digest, NicInput, Output};
use crate::net::Crc;

/// Where a NIC's own memory lies: above all that a guest's CPU or IOMMU can address.
const OWN_MEMORY: u64 = 0xffff << 48;

/// DMA to an address that is not mapped, or not for writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("DMA to unmapped address {0:#x}")]
pub struct Unmapped(pub u64);

/// A guest IOMMU maps page by page, so ranges share one mapping of their whole file.
#[derive(Default)]
pub struct GuestMemory {
    ranges: BTreeMap<u64, Mapping>,
    /// A copy of one of `ranges`. Without an IOMMU, it spares most accesses the search.
    largest: Option<(u64, Mapping)>,
    /// The NIC's own, which no unmap and no bus master bit concerns.
    own: Option<MmapRegion>,
    files: Vec<(FileId, Weak<MmapRegion>)>,
    disabled: bool,
    tape: Tape,
    /// In a replay, where the journal gives all that is read, it stands in for every file.
    blank: Option<Arc<MmapRegion>>,
}

#[derive(Clone)]
struct Mapping {
    length: usize,
    file: Arc<MmapRegion>,
    offset: usize,
    writable: bool,
}

#[derive(PartialEq)]
struct FileId {
    device: u64,
    inode: u64,
    size: usize,
    writable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

impl GuestMemory {
    pub(crate) fn follow(&mut self, tape: Tape) {
        self.tape = tape;
    }

    #[inline(always)]
    pub(crate) fn tape(&self) -> &Tape {
        &self.tape
    }

    /// Maps part of a file, in place of whatever was mapped at those addresses.
    pub fn map(
        &mut self,
        iova: u64,
        size: u64,
        file: File,
        file_offset: u64,
        writable: bool,
    ) -> Result<()> {
        let file = self.map_file(file, writable)?;
        self.insert(iova, size, file, file_offset, writable)
    }

    pub(crate) fn map_blank(
        &mut self,
        iova: u64,
        size: u64,
        file_offset: u64,
        writable: bool,
    ) -> Result<()> {
        let length = file_offset.checked_add(size).and_then(u64::checked_next_power_of_two);
        let length = usize::try_from(length.context("the range wraps")?)?;
        let blank = match self.blank.take().filter(|blank| blank.size() >= length) {
            Some(blank) => blank,
            None => MmapRegion::new(length).context("cannot map guest RAM")?.into(),
        };
        self.blank = Some(blank.clone());
        self.insert(iova, size, blank, file_offset, writable)
    }

    fn insert(
        &mut self,
        iova: u64,
        size: u64,
        file: Arc<MmapRegion>,
        file_offset: u64,
        writable: bool,
    ) -> Result<()> {
        ensure!(size > 0 && iova.checked_add(size - 1).is_some(), "the range is empty or wraps");
        let fits = file_offset.checked_add(size).is_some_and(|end| end <= file.size() as u64);
        ensure!(fits, "the range ends past its file");
        let input = || NicInput::Map { address: iova, size, file_offset, is_writable: writable };
        let _turn = self.tape.nic_input(0, input);
        self.remove(iova, size);
        let mapping =
            Mapping { length: size as usize, file, offset: file_offset as usize, writable };
        if self.largest.as_ref().is_none_or(|(_, largest)| largest.length < mapping.length) {
            self.largest = Some((iova, mapping.clone()));
        }
        self.ranges.insert(iova, mapping);
        Ok(())
    }

    fn map_file(&mut self, file: File, writable: bool) -> Result<Arc<MmapRegion>> {
        let metadata = file.metadata()?;
        let size = usize::try_from(metadata.len())?;
        let id = FileId { device: metadata.dev(), inode: metadata.ino(), size, writable };
        self.files.retain(|(_, region)| region.strong_count() > 0);
        let known = self.files.iter().find(|(known, _)| *known == id);
        if let Some(region) = known.and_then(|(_, region)| region.upgrade()) {
            return Ok(region);
        }
        let protection = libc::PROT_READ | if writable { libc::PROT_WRITE } else { 0 };
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        let region = MmapRegion::build(Some(FileOffset::new(file, 0)), size, protection, flags)
            .context("cannot map guest RAM")?;
        let region = Arc::new(region);
        self.files.push((id, Arc::downgrade(&region)));
        Ok(region)
    }

    /// Unmaps a range, which may cover any number of mappings, whole or in part.
    pub fn unmap(&mut self, iova: u64, size: u64) {
        let _turn = self.tape.nic_input(0, || NicInput::Unmap { address: iova, size });
        self.remove(iova, size);
    }

    fn remove(&mut self, iova: u64, size: u64) {
        let Some(last) = size.checked_sub(1).map(|rest| iova.saturating_add(rest)) else { return };
        self.largest
            .take_if(|(start, it)| *start <= last && iova <= *start + (it.length as u64 - 1));
        self.split_at(iova);
        if let Some(end) = last.checked_add(1) {
            self.split_at(end);
        }
        self.ranges.extract_if(iova..=last, |_, _| true).for_each(drop);
    }

    fn split_at(&mut self, iova: u64) {
        let Some((&start, head)) = self.ranges.range_mut(..iova).next_back() else { return };
        let kept = (iova - start) as usize;
        if kept < head.length {
            let tail =
                Mapping { length: head.length - kept, offset: head.offset + kept, ..head.clone() };
            head.length = kept;
            self.ranges.insert(iova, tail);
        }
    }

    pub fn clear(&mut self) {
        let _turn = self.tape.nic_input(0, || NicInput::UnmapAll);
        self.ranges.clear();
        self.largest = None;
    }

    /// Follows the bus master bit: while it is off, all DMA fails.
    pub fn set_enabled(&mut self, enabled: bool) {
        let _turn = self.tape.nic_input(0, || NicInput::BusMaster(enabled));
        self.disabled = !enabled;
    }

    pub(crate) fn is_enabled(&self) -> bool {
        !self.disabled
    }

    /// Replaces the NIC's own memory, and returns its address.
    pub(crate) fn set_own(&mut self, length: usize) -> Result<u64> {
        self.own = (length > 0).then(|| MmapRegion::new(length)).transpose()?;
        Ok(OWN_MEMORY)
    }

    #[inline(always)]
    pub fn read(&self, iova: u64, into: &mut [u8]) -> Result<(), Unmapped> {
        self.each_slice(iova, into.len(), Use::Read, |slice, part| {
            slice.copy_to(&mut into[part]);
        })?;
        self.note_read(iova, into);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn read_with(&self, crc: &Crc, iova: u64, into: &mut [u8]) -> Result<(), Unmapped> {
        if self.tape.is_on() {
            hint::cold_path();
            return self.read(iova, into).map(|()| crc.update(into));
        }
        self.each_slice(iova, into.len(), Use::Read, |slice, part| crc.copy(slice, &mut into[part]))
    }

    #[inline(always)]
    pub fn write(&self, iova: u64, data: &[u8]) -> Result<(), Unmapped> {
        self.note_write(iova, data);
        self.each_slice(iova, data.len(), Use::Write, |slice, part| slice.copy_from(&data[part]))
    }

    /// Writes payload, so that a guest that sees one of its bytes sees all before it.
    #[inline(always)]
    pub(crate) fn place(&self, iova: u64, data: &[u8]) -> Result<(), Unmapped> {
        self.note_write(iova, data);
        self.each_slice(iova, data.len(), Use::Write, |to, part| ascending::store(to, &data[part]))
    }

    #[inline(always)]
    pub(super) fn rehearse(&self, crc: &Crc, iova: u64, data: &[u8]) -> Result<(), Unmapped> {
        self.each_slice(iova, data.len(), Use::Write, |to, part| {
            crc.update_and_fetch(&data[part], to)
        })
    }

    /// Writes ring entries so that a guest that sees an entry's `polled` byte sees all of it.
    pub(crate) fn publish(
        &self,
        iova: u64,
        entries: &[u8],
        size: usize,
        polled: usize,
    ) -> Result<(), Unmapped> {
        for (index, entry) in entries.chunks(size).enumerate() {
            let at = |offset: usize| iova.wrapping_add((index * size + offset) as u64);
            self.write(at(polled + 1), &entry[polled + 1..])?;
            fence(Ordering::Release);
            self.place(at(0), &entry[..=polled])?;
        }
        Ok(())
    }

    /// Loads a doorbell record. The fence pairs with the driver's, between its store to the record
    /// and its next look at what the device wrote.
    pub(crate) fn load_word(&self, iova: u64) -> Result<u32, Unmapped> {
        fence(Ordering::SeqCst);
        let slice = self.slice(iova, size_of::<u32>(), Use::Read)?;
        let word = slice.get_atomic_ref::<AtomicU32>(0).map_err(|_| Unmapped(iova))?;
        let mut bytes = word.load(Ordering::Acquire).to_ne_bytes();
        self.note_read(iova, &mut bytes);
        Ok(u32::from_le_bytes(bytes))
    }

    /// Changes an aligned little-endian word atomically, and returns what it held.
    pub(crate) fn update_word(
        &self,
        iova: u64,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Unmapped> {
        let slice = self.slice(iova, size_of::<u64>(), Use::Write)?;
        let word = slice.get_atomic_ref::<AtomicU64>(0).map_err(|_| Unmapped(iova))?;
        let changed = |old| change(u64::from_le(old)).to_le();
        let mut bytes = word.update(Ordering::SeqCst, Ordering::SeqCst, changed).to_ne_bytes();
        self.note_read(iova, &mut bytes);
        let found = u64::from_le_bytes(bytes);
        self.note_write(iova, &change(found).to_le_bytes());
        Ok(found)
    }

    /// What the NIC's own memory holds follows from the journal's inputs.
    #[inline(always)]
    fn note_read(&self, address: u64, bytes: &mut [u8]) {
        if self.tape.is_on() && self.own_slice(address, bytes.len()).is_none() {
            self.tape.read(address, bytes);
        }
    }

    #[inline(always)]
    fn note_write(&self, address: u64, bytes: &[u8]) {
        self.tape.output(|| Output::Write { address, content: Digest::of(bytes) });
    }

    #[inline(always)]
    fn each_slice(
        &self,
        iova: u64,
        length: usize,
        usage: Use,
        mut visit: impl FnMut(VolatileSlice, Range<usize>),
    ) -> Result<(), Unmapped> {
        let mut done = 0;
        while done < length {
            let address = iova.checked_add(done as u64).ok_or(Unmapped(iova))?;
            let slice = self.slice(address, length - done, usage)?;
            visit(slice, done..done + slice.len());
            done += slice.len();
        }
        Ok(())
    }

    /// As much of the range as one mapping holds.
    #[inline(always)]
    pub(super) fn slice(
        &self,
        iova: u64,
        length: usize,
        usage: Use,
    ) -> Result<VolatileSlice<'_>, Unmapped> {
        let (start, mapping) = match &self.largest {
            Some((start, it)) if iova.wrapping_sub(*start) < it.length as u64 => (start, it),
            _ if let Some(own) = self.own_slice(iova, length) => return Ok(own),
            _ => self.ranges.range(..=iova).next_back().ok_or(Unmapped(iova))?,
        };
        let skipped = (iova - start) as usize;
        if self.disabled || skipped >= mapping.length || (usage == Use::Write && !mapping.writable)
        {
            return Err(Unmapped(iova));
        }
        let length = length.min(mapping.length - skipped);
        mapping.file.get_slice(mapping.offset + skipped, length).map_err(|_| Unmapped(iova))
    }

    fn own_slice(&self, iova: u64, length: usize) -> Option<VolatileSlice<'_>> {
        self.own.as_ref()?.get_slice(iova.checked_sub(OWN_MEMORY)? as usize, length).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(size: u64) -> File {
        let file = tempfile::tempfile().unwrap();
        file.set_len(size).unwrap();
        file
    }

    #[test]
    fn an_access_spans_scattered_pages_of_one_mapping_of_the_file() {
        let (mut memory, ram) = (GuestMemory::default(), file(0x4000));
        memory.map(0x1000, 0x1000, ram.try_clone().unwrap(), 0x3000, true).unwrap();
        memory.map(0x2000, 0x1000, ram.try_clone().unwrap(), 0, true).unwrap();
        memory.map(0x8000, 0x1000, ram, 0, true).unwrap();
        memory.write(0x1ffe, b"abcd").unwrap();
        let mut alias = [0; 2];
        memory.read(0x8000, &mut alias).unwrap();
        assert_eq!(&alias, b"cd");
        assert_eq!(memory.files.len(), 1);
    }

    #[test]
    fn unmapping_cuts_by_range_up_to_the_end_of_the_address_space() {
        let mut memory = GuestMemory::default();
        memory.map(0, 0x4000, file(0x4000), 0, true).unwrap();
        memory.write(0x2000, b"x").unwrap();
        memory.unmap(0x1000, 0x1000);
        memory.unmap(0x3000, 0u64.wrapping_sub(0x3000));
        let mut byte = [0];
        assert_eq!(memory.read(0xfff, &mut [0; 2]), Err(Unmapped(0x1000)));
        assert_eq!(memory.read(0x3000, &mut byte), Err(Unmapped(0x3000)));
        assert_eq!((memory.read(0x2000, &mut byte), &byte), (Ok(()), b"x"));
    }

    #[test]
    fn read_only_and_disabled_memory_refuse_dma() {
        let mut memory = GuestMemory::default();
        memory.map(0, 0x1000, file(0x1000), 0, false).unwrap();
        assert_eq!(memory.write(8, b"x"), Err(Unmapped(8)));
        assert_eq!(memory.load_word(8), Ok(0));
        memory.set_enabled(false);
        assert_eq!(memory.load_word(8), Err(Unmapped(8)));
    }

    #[test]
    fn own_memory_outlasts_all_that_the_bus_can_do() {
        let mut memory = GuestMemory::default();
        let own = memory.set_own(0x1000).unwrap();
        memory.write(own, b"own!").unwrap();
        memory.unmap(1 << 63, 1 << 63);
        memory.clear();
        memory.set_enabled(false);
        assert_eq!(memory.load_word(own).map(u32::to_le_bytes), Ok(*b"own!"));
        assert_eq!(memory.write(own + 0xfff, b"xx"), Err(Unmapped(own + 0xfff)));
    }

    #[test]
    fn a_range_past_its_file_is_refused() {
        assert!(GuestMemory::default().map(0, 0x1000, file(0x1000), 1, true).is_err());
    }
}
