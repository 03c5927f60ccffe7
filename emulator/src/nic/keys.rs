//! Memory keys: who may use which addresses, and the bus addresses behind them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::dma::{Denied, User};
use crate::ids::{Iova, Key};
use crate::limits;
use crate::plugin::wit::keys::{Access, Layout, MemoryKey, Piece};
use crate::record::{Record, Value};

const NO_PAGE: u64 = u64::MAX;
const READ_ONLY: u64 = 1;
const NO_PIECE: Placed =
    Placed { piece: Piece { key: 0, address: 0, length: 0, stride: 0 }, end: 0 };

#[derive(Default)]
pub struct Keys {
    by_index: FxHashMap<u32, Entry>,
    translation_bytes: usize,
}

struct Entry {
    key: MemoryKey,
    pages: Vec<u64>,
    pieces: Vec<Placed>,
}

#[derive(Clone, Copy)]
struct Placed {
    piece: Piece,
    /// The lengths of all pieces up to and including this one.
    end: u64,
}

impl Keys {
    pub fn put(&mut self, key: MemoryKey) -> bool {
        let index = Key(key.key).index();
        if let Some(entry) = self.by_index.get_mut(&index) {
            entry.key = key;
        } else if self.by_index.len() < limits::KEYS {
            self.by_index.insert(index, Entry { key, pages: Vec::new(), pieces: Vec::new() });
        } else {
            return false;
        }
        true
    }

    pub fn put_pages(&mut self, index: u32, first: usize, pages: &[u64]) -> bool {
        let Some(entry) = self.by_index.get_mut(&index) else { return false };
        // A key for on-demand paging may be huge, and starts with every page absent.
        let overwritten = entry.pages.len().saturating_sub(first).min(pages.len());
        let present = pages.iter().rposition(|&page| page != NO_PAGE).map_or(0, |last| last + 1);
        let pages = &pages[..present.max(overwritten)];
        if pages.is_empty() {
            return true;
        }
        let end = first + pages.len();
        let fits = grow(&mut entry.pages, end, NO_PAGE, &mut self.translation_bytes);
        if fits {
            entry.pages[first..end].copy_from_slice(pages);
        }
        fits
    }

    pub fn put_pieces(&mut self, index: u32, first: usize, pieces: &[Piece]) -> bool {
        let Some(Entry { key, pieces: placed, .. }) = self.by_index.get_mut(&index) else {
            return false;
        };
        let unchanged = first.min(placed.len());
        if !grow(placed, first + pieces.len(), NO_PIECE, &mut self.translation_bytes) {
            return false;
        }
        placed[first..].iter_mut().zip(pieces).for_each(|(placed, piece)| placed.piece = *piece);
        if let Layout::Slots(_) = key.layout {
            return true;
        }
        let mut end = placed[..unchanged].last().map_or(0, |before| before.end);
        for placed in &mut placed[unchanged..] {
            end += u64::from(placed.piece.length);
            placed.end = end;
        }
        true
    }

    pub fn is_valid(&self, index: u32) -> bool {
        self.by_index.get(&index).is_some_and(|entry| entry.key.valid)
    }

    pub fn remove(&mut self, index: u32) {
        if let Some(entry) = self.by_index.remove(&index) {
            self.translation_bytes -= size_of_val(&*entry.pages) + size_of_val(&*entry.pieces);
        }
    }

    pub fn indexes(&self) -> impl Iterator<Item = u32> {
        self.by_index.keys().copied()
    }

    pub fn describe(&self, index: u32) -> Record {
        let key = self.by_index[&index].key;
        let rights = [
            (Access::LOCAL_WRITE, "local-write"),
            (Access::REMOTE_READ, "read"),
            (Access::REMOTE_WRITE, "write"),
            (Access::REMOTE_ATOMIC, "atomic"),
        ];
        let rights = rights.into_iter().filter(|&(right, _)| key.access.contains(right));
        Record::of("number", Value::hex(key.key))
            .with("valid", key.valid)
            .with("pd", key.protection_domain)
            .with("start", Value::hex(key.start))
            .with("length", Value::hex(key.length))
            .with("layout", Value::case(key.layout))
            .with("access", Vec::from_iter(rights.map(|(_, name)| name)).join(","))
    }

    /// On a peer's request. A key that is already invalid may be invalidated again.
    pub fn invalidate(&mut self, user: User, key: Key) -> Result<(), Denied> {
        let entry = self.by_index.get_mut(&key.index()).ok_or(Denied::NoSuchKey(key.0))?;
        entry.admit(user, key)?;
        entry.key.valid = false;
        Ok(())
    }

    /// Checks rights and bounds, without looking at what lies behind the key.
    pub fn check(&self, user: User, key: Key, address: u64, length: usize) -> Result<(), Denied> {
        self.find(user, key, address, length).map(drop)
    }

    #[inline(always)]
    fn find(&self, user: User, key: Key, address: u64, length: usize) -> Result<&Entry, Denied> {
        let entry = self.by_index.get(&key.index()).filter(|entry| entry.key.valid);
        let entry = entry.ok_or(Denied::NoSuchKey(key.0))?;
        entry.admit(user, key)?;
        let end = address.checked_add(length as u64).filter(|_| address >= entry.key.start);
        match end {
            Some(end) if end - entry.key.start <= entry.key.length => Ok(entry),
            _ => Err(Denied::OutOfBounds(key.0)),
        }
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
            && let Layout::Paged(shift) = entry.key.layout
            && let offset = address % (1 << shift)
            && (1..=(1 << shift) - offset).contains(&(part.len() as u64))
            && let Some(page) = entry.page(address, shift, user)
        {
            return visit(Some(Iova(page.wrapping_add(offset))), part);
        }
        self.translate_nested(user, key, address, part, limits::KEY_DEPTH, visit)
    }

    fn translate_nested(
        &self,
        user: User,
        key: Key,
        mut address: u64,
        mut part: Range<usize>,
        depth_left: u8,
        visit: &mut impl FnMut(Option<Iova>, Range<usize>) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        if part.is_empty() {
            return Ok(());
        }
        let entry = self.find(user, key, address, part.len())?;

        while !part.is_empty() {
            let absent = Denied::Absent { key: key.0, address };
            let at_most =
                |bytes: u64| part.start..part.start + bytes.min(part.len() as u64) as usize;
            let stretch = match entry.key.layout {
                Layout::Direct => return visit(Some(Iova(address)), part),
                Layout::Null => return visit(None, part),
                Layout::Paged(shift) => {
                    let page = entry.page(address, shift, user).ok_or(absent)?;
                    let offset = address % (1 << shift);
                    let stretch = at_most((1 << shift) - offset);
                    visit(Some(Iova(page.wrapping_add(offset))), stretch.clone())?;
                    stretch
                }
                Layout::Indirect | Layout::Interleaved | Layout::Slots(_) => {
                    let (inner_key, inner, bytes) = entry.piece(address).ok_or(absent)?;
                    let stretch = at_most(bytes);
                    let depth_left = depth_left.checked_sub(1).ok_or(Denied::TooDeep(key.0))?;
                    let (user, part) = (user.behind_indirect_key(), stretch.clone());
                    match self.translate_nested(user, inner_key, inner, part, depth_left, visit) {
                        // A driver may have forgotten a slot's key before it empties the slot.
                        Err(Denied::Absent { .. })
                            if matches!(entry.key.layout, Layout::Slots(_)) =>
                        {
                            return Err(absent);
                        }
                        other => other?,
                    }
                    stretch
                }
            };
            address += stretch.len() as u64;
            part.start = stretch.end;
        }
        Ok(())
    }
}

impl Entry {
    #[inline]
    fn page(&self, address: u64, shift: u8, user: User) -> Option<u64> {
        let page = *self.pages.get(((address >> shift) - (self.key.start >> shift)) as usize)?;
        let usable = page & READ_ONLY == 0 || (page != NO_PAGE && !user.writes());
        usable.then_some(page & !READ_ONLY)
    }

    /// The key and address behind an address, and how many bytes follow there.
    fn piece(&self, address: u64) -> Option<(Key, u64, u64)> {
        let mut offset = address - self.key.start;
        let mut repetition = 0;
        match self.key.layout {
            Layout::Slots(shift) => {
                let piece = self.pieces.get((offset >> shift) as usize)?.piece;
                let offset = offset % (1 << shift);
                let found =
                    (Key(piece.key), piece.address.wrapping_add(offset), (1 << shift) - offset);
                return (piece.length > 0).then_some(found);
            }
            Layout::Interleaved => {
                let period = self.pieces.last()?.end;
                (repetition, offset) = (offset.checked_div(period)?, offset % period);
            }
            _ => {}
        }
        let position = self.pieces.partition_point(|placed| placed.end <= offset);
        let Placed { piece, end } = self.pieces.get(position)?;
        let bytes = end - offset;
        let start = piece.address.wrapping_add(repetition.wrapping_mul(piece.stride.into()));
        Some((
            Key(piece.key),
            start.wrapping_add(u64::from(piece.length).checked_sub(bytes)?),
            bytes,
        ))
    }

    #[inline]
    fn admit(&self, user: User, Key(key): Key) -> Result<(), Denied> {
        let own = &self.key;
        if own.key != key {
            Err(Denied::NoSuchKey(key))
        } else if Some(own.protection_domain) != user.protection_domain {
            Err(Denied::OtherDomain(key))
        } else if !own.access.contains(user.right)
            || own.bound_to.is_some_and(|qp| Some(qp) != user.qp.map(|user| user.0))
        {
            Err(Denied::NotAllowed(key))
        } else {
            Ok(())
        }
    }
}

impl User {
    fn writes(self) -> bool {
        self.right.intersects(Access::LOCAL_WRITE | Access::REMOTE_WRITE | Access::REMOTE_ATOMIC)
    }

    fn behind_indirect_key(self) -> Self {
        let right = if self.writes() { Access::LOCAL_WRITE } else { Access::empty() };
        Self { right, ..self }
    }
}

/// Lengthens a list, if the NIC's allowance has room for that.
fn grow<T: Copy>(list: &mut Vec<T>, length: usize, filler: T, used_bytes: &mut usize) -> bool {
    let added = length.saturating_sub(list.len());
    if *used_bytes + added * size_of::<T>() > limits::TRANSLATION_BYTES {
        return false;
    }
    *used_bytes += added * size_of::<T>();
    list.resize(list.len() + added, filler);
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Qpn;

    const READER: User =
        User { qp: Some(Qpn(9)), protection_domain: Some(3), right: Access::REMOTE_READ };

    fn key(key: u32, start: u64, length: u64, layout: Layout) -> MemoryKey {
        let access = Access::REMOTE_READ;
        MemoryKey {
            key,
            valid: true,
            protection_domain: 3,
            access,
            bound_to: None,
            start,
            length,
            layout,
        }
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
            keys.put(key(0x501, 5 * size + 100, size, Layout::Paged(shift)));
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
            (MemoryKey { protection_domain: 4, ..good }, 100, 1, Err(Denied::OtherDomain(0x501))),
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
    fn a_page_list_past_the_allowance_is_refused() {
        let mut keys = Keys::default();
        keys.put(key(0x500, 0, 1, Layout::Paged(12)));
        assert!(!keys.put_pages(5, u32::MAX as usize, &[0]));
        assert!(keys.put_pages(5, 7, &[0]));
        assert_eq!(stretches(&keys, 0x500, 0, 1), Err(Denied::Absent { key: 0x500, address: 0 }));
        keys.remove(5);
        assert_eq!(keys.translation_bytes, 0);
    }
}
