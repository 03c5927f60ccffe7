//! The way from an address through keys to the bus.

use std::ops::Range;

use super::table::{Entry, Keys};
use crate::base::ids::{Iova, Key};
use crate::base::limits;
use crate::memory::access::{Denied, Hole, User};
use crate::memory::conversion::Conversion;
use crate::wit::conversions::Mismatch;
use crate::wit::keys::{Layout, MemoryKey, Paging};

/// A key that converts, once an access to it has been checked.
pub struct Converting<'a> {
    keys: &'a Keys,
    entry: &'a Entry,
    pub conversion: &'a Conversion,
}

impl Converting<'_> {
    pub fn key(&self) -> &MemoryKey {
        &self.entry.key
    }

    /// As [`Keys::translate`], from an offset into its memory.
    pub fn translate(
        &self,
        user: User,
        offset: u64,
        part: Range<usize>,
        visit: &mut impl FnMut(Option<Iova>, Range<usize>) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        let address = self.entry.key.start.checked_add(offset);
        let address = address.filter(|it| it.checked_add(part.len() as u64).is_some());
        let address = address.ok_or(Denied::OutOfBounds(self.entry.key.key))?;
        self.keys.walk(user, self.entry, address, part, limits::KEY_DEPTH, visit)
    }

    /// Of one key's in a row, the first is enough.
    pub fn report(&self, mismatch: Mismatch) {
        let mut all = self.keys.mismatches.borrow_mut();
        if all.last().is_none_or(|last| last.key != mismatch.key) {
            all.push(mismatch);
        }
    }
}

impl Keys {
    pub fn converting(
        &self,
        user: User,
        key: Key,
        address: u64,
        length: usize,
    ) -> Option<Converting<'_>> {
        let entry = self.find(user, key, address, length).ok()?;
        Some(Converting { keys: self, entry, conversion: entry.conversion.as_ref()? })
    }

    /// Visits each contiguous stretch of bus addresses, with the part of the caller's buffer that
    /// it stands for. A null key has no address.
    #[inline(always)]
    pub fn translate(
        &self,
        user: User,
        key: Key,
        address: u64,
        part: Range<usize>,
        visit: &mut impl FnMut(Option<Iova>, Range<usize>) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        // Most packets lie in one page.
        if let Ok(entry) = self.find(user, key, address, part.len())
            && let (Layout::Paged(paging), None) = (entry.key.layout, &entry.conversion)
            && let Some((iova, bytes)) = entry.page(address, paging, user)
            && (1..=bytes).contains(&(part.len() as u64))
        {
            return visit(Some(iova), part);
        }
        self.translate_nested(user, key, address, part, limits::KEY_DEPTH, visit)
    }

    fn translate_nested(
        &self,
        user: User,
        key: Key,
        address: u64,
        part: Range<usize>,
        depth_left: u8,
        visit: &mut impl FnMut(Option<Iova>, Range<usize>) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        if part.is_empty() {
            return Ok(());
        }
        let entry = self.find(user, key, address, part.len())?;
        match entry.conversion {
            Some(_) => Err(Denied::Converts(key.0)),
            None => self.walk(user, entry, address, part, depth_left, visit),
        }
    }

    fn walk(
        &self,
        user: User,
        entry: &Entry,
        mut address: u64,
        mut part: Range<usize>,
        depth_left: u8,
        visit: &mut impl FnMut(Option<Iova>, Range<usize>) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        let (key, start) = (Key(entry.key.key), part.start);
        while !part.is_empty() {
            let hole = |further: u32| {
                let (address, skipped) =
                    (address + u64::from(further), (part.start - start) as u32 + further);
                match entry.key.takes_faults {
                    true => Denied::Absent(Hole { key: key.0, address, skipped, reach: u32::MAX }),
                    false => Denied::NoTranslation(key.0),
                }
            };
            let at_most =
                |bytes: u64| part.start..part.start + bytes.min(part.len() as u64) as usize;
            let stretch = match entry.key.layout {
                Layout::Direct => return visit(Some(Iova(address)), part),
                Layout::Null => return visit(None, part),
                Layout::Paged(paging) => {
                    let (iova, bytes) = entry.page(address, paging, user).ok_or_else(|| hole(0))?;
                    visit(Some(iova), at_most(bytes))?;
                    at_most(bytes)
                }
                Layout::Indirect | Layout::Interleaved | Layout::Slots(_) => {
                    let (inner_key, inner, bytes) = entry.piece(address).ok_or_else(|| hole(0))?;
                    let depth_left = depth_left.checked_sub(1).ok_or(Denied::TooDeep(key.0))?;
                    let user = user.behind_indirect_key();
                    self.translate_nested(
                        user,
                        inner_key,
                        inner,
                        at_most(bytes),
                        depth_left,
                        visit,
                    )
                    .map_err(|cause| match cause.within(bytes) {
                        Denied::Absent(inner) if entry.key.takes_faults => hole(inner.skipped),
                        Denied::Absent(inner) => {
                            let skipped = inner.skipped + (part.start - start) as u32;
                            Denied::Absent(Hole { skipped, ..inner })
                        }
                        other => other,
                    })?;
                    at_most(bytes)
                }
            };
            address += stretch.len() as u64;
            part.start = stretch.end;
        }
        Ok(())
    }
}

impl Entry {
    /// The bus address behind an address, and how many bytes follow there.
    #[inline(always)]
    fn page(
        &self,
        address: u64,
        Paging { shift, offset }: Paging,
        user: User,
    ) -> Option<(Iova, u64)> {
        let position = (address - self.key.start).wrapping_add(offset);
        let page = self.pages.get((position >> shift) as usize, user.writes())?;
        let in_page = position % (1 << shift);
        Some((Iova(page.wrapping_add(in_page)), (1 << shift) - in_page))
    }

    /// The key and address behind an address, and how many bytes follow there.
    fn piece(&self, address: u64) -> Option<(Key, u64, u64)> {
        let offset = address - self.key.start;
        match self.key.layout {
            Layout::Slots(shift) => self.slots.find(offset, shift),
            Layout::Interleaved => self.pieces.find_repeated(offset),
            _ => self.pieces.find(offset, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::ids::Qpn;
    use crate::wit::keys::{Access, Piece, SlotRun};

    const READER: User = User {
        qp: Some(Qpn(9)),
        protection_domain: Some(3),
        right: Access::REMOTE_READ,
        is_responder: true,
    };

    fn key(key: u32, start: u64, length: u64, layout: Layout) -> MemoryKey {
        let access = Access::REMOTE_READ;
        MemoryKey {
            key,
            valid: true,
            protection_domain: Some(3),
            access,
            bound_to: None,
            start,
            length,
            layout,
            takes_faults: matches!(layout, Layout::Paged(_)),
        }
    }

    fn paged(shift: u8, offset: u64) -> Layout {
        Layout::Paged(Paging { shift, offset })
    }

    fn hole(key: u32, address: u64, skipped: u32, reach: u32) -> Denied {
        Denied::Absent(Hole { key, address, skipped, reach })
    }

    fn stretches(
        keys: &Keys,
        key: u32,
        address: u64,
        length: usize,
    ) -> Result<Vec<(u64, usize)>, Denied> {
        let mut found = Vec::new();
        keys.translate(READER, Key(key), address, 0..length, &mut |iova, part| {
            found.push((iova.unwrap().0, part.len()));
            Ok(())
        })?;
        Ok(found)
    }

    #[test]
    fn pages_of_every_size_translate_across_their_boundary() {
        for shift in 12..=40 {
            let (mut keys, size) = (Keys::default(), 1u64 << shift);
            keys.put(key(0x501, 5 * size + 100, size, paged(shift, 100)));
            keys.put_pages(5, 0, &[9 * size, 2 * size]);
            let expected = vec![(10 * size - 8, 8), (2 * size, 24)];
            assert_eq!(stretches(&keys, 0x501, 6 * size - 8, 32), Ok(expected), "2^{shift}");
        }
    }

    #[test]
    fn the_byte_the_domain_the_rights_and_the_bounds_are_all_checked() {
        let good = key(0x501, 100, 50, Layout::Direct);
        let cases = [
            (good, 100, 50, Ok(())),
            (good, 99, 1, Err(Denied::OutOfBounds(0x501))),
            (good, 101, 50, Err(Denied::OutOfBounds(0x501))),
            (MemoryKey { length: u64::MAX, ..good }, u64::MAX, 2, Err(Denied::OutOfBounds(0x501))),
            (MemoryKey { key: 0x502, ..good }, 100, 1, Err(Denied::NoSuchKey(0x501))),
            (MemoryKey { valid: false, ..good }, 100, 1, Err(Denied::NoSuchKey(0x501))),
            (
                MemoryKey { protection_domain: Some(4), ..good },
                100,
                1,
                Err(Denied::OtherDomain(0x501)),
            ),
            (MemoryKey { bound_to: Some(8), ..good }, 100, 1, Err(Denied::NotAllowed(0x501))),
            (
                MemoryKey { access: Access::REMOTE_WRITE, ..good },
                100,
                1,
                Err(Denied::NotAllowed(0x501)),
            ),
        ];
        for (key, address, length, expected) in cases {
            let mut keys = Keys::default();
            keys.put(key);
            assert_eq!(keys.check(READER, Key(0x501), address, length), expected, "{key:?}");
        }
    }

    #[test]
    fn pieces_join_end_to_end_and_a_loop_is_refused() {
        let mut keys = Keys::default();
        keys.put(MemoryKey { access: Access::empty(), ..key(0x500, 0, 1000, Layout::Direct) });
        keys.put(key(0x600, 64, 40, Layout::Indirect));
        let piece = |key, address, length| Piece { key, address, length, stride: 0 };
        keys.put_pieces(6, 2, &[piece(0x500, 700, 20), piece(0x600, 94, 10)]);
        keys.put_pieces(6, 0, &[piece(0x500, 300, 10)]);
        assert_eq!(stretches(&keys, 0x600, 68, 12), Ok(vec![(304, 6), (700, 6)]));
        assert_eq!(stretches(&keys, 0x600, 94, 1), Err(Denied::TooDeep(0x600)));
    }

    #[test]
    fn no_piece_or_slot_goes_on_at_address_zero() {
        let (mut keys, address) = (Keys::default(), u64::MAX);
        keys.put(key(0x500, 0, 1000, Layout::Direct));
        for layout in [Layout::Indirect, Layout::Interleaved, Layout::Slots(12)] {
            keys.put(key(0x600, 0, 40, layout));
            keys.put_pieces(6, 0, &[Piece { key: 0x500, address, length: 40, stride: 0 }]);
            keys.put_slots(6, 0, &[SlotRun { count: 1, key: 0x500, address, step: 0 }]);
            assert_eq!(stretches(&keys, 0x600, 8, 8), Err(Denied::NoTranslation(0x600)));
        }
    }

    #[test]
    fn a_fault_names_the_outermost_key_that_takes_faults() {
        let mut keys = Keys::default();
        keys.put(key(0x500, 0x7000, 0x4000, paged(12, 0)));
        keys.put_pages(5, 0, &[0x1000]);
        let outer = key(0x600, 0, 0x2000, Layout::Slots(12));
        keys.put(outer);
        keys.put_slots(6, 0, &[SlotRun { count: 2, key: 0x500, address: 0x7800, step: 0x1000 }]);
        assert_eq!(stretches(&keys, 0x600, 0x7f0, 32), Err(hole(0x500, 0x8000, 16, 0x1800)));

        keys.put(MemoryKey { takes_faults: true, ..outer });
        assert_eq!(stretches(&keys, 0x600, 0x7f0, 32), Err(hole(0x600, 0x800, 16, u32::MAX)));

        keys.put(key(0x700, 0, 8, Layout::Indirect));
        assert_eq!(stretches(&keys, 0x700, 0, 8), Err(Denied::NoTranslation(0x700)));
        assert!(keys.reaches(Key(0x600), 5) && !keys.reaches(Key(0x600), 7));
    }

    #[test]
    fn what_a_key_took_of_the_quota_comes_back_with_it() {
        let mut keys = Keys::default();
        keys.put(key(0x500, 0, 1, paged(12, 0)));
        assert!(keys.put_pages(5, 1 << 22, &[0]));
        assert!(keys.put_slots(5, 7, &[SlotRun { count: 2, key: 0, address: 0, step: 0 }]));
        assert!(!keys.put_pieces(
            5,
            1 << 30,
            &[Piece { key: 0, address: 0, length: 1, stride: 0 }]
        ));
        assert!((1..1 << 16).contains(&keys.quota.used()));
        keys.remove(5);
        assert_eq!(keys.quota.used(), 0);
    }
}
