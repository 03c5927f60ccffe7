//! An indirect key's pieces of other keys, end to end.

use super::quota::Quota;
use crate::base::ids::Key;
use crate::base::limits;
use crate::wit::keys::Piece;

const EMPTY: Placed = Placed { piece: Piece { key: 0, address: 0, length: 0, stride: 0 }, end: 0 };

#[derive(Default)]
pub struct Pieces(Vec<Placed>);

#[derive(Clone, Copy)]
struct Placed {
    piece: Piece,
    /// The lengths of all pieces up to and including this one.
    end: u64,
}

impl Pieces {
    pub fn put(&mut self, first: usize, pieces: &[Piece], quota: &mut Quota) -> bool {
        let (unchanged, length) = (first.min(self.0.len()), first + pieces.len());
        if length > limits::KEY_PIECES || !quota.grow(&mut self.0, length, EMPTY) {
            return false;
        }
        self.0[first..].iter_mut().zip(pieces).for_each(|(placed, piece)| placed.piece = *piece);
        let mut end = self.0[..unchanged].last().map_or(0, |before| before.end);
        for placed in &mut self.0[unchanged..] {
            end += u64::from(placed.piece.length);
            placed.end = end;
        }
        true
    }

    /// The key and address at an offset, and how many bytes follow there.
    pub fn find(&self, offset: u64, repetition: u64) -> Option<(Key, u64, u64)> {
        let position = self.0.partition_point(|placed| placed.end <= offset);
        let Placed { piece, end } = self.0.get(position)?;
        let bytes = end - offset;
        let start = piece.address.checked_add(repetition.checked_mul(piece.stride.into())?)?;
        Some((Key(piece.key), start.checked_add(u64::from(piece.length) - bytes)?, bytes))
    }

    pub fn find_repeated(&self, offset: u64) -> Option<(Key, u64, u64)> {
        let period = self.0.last()?.end;
        self.find(offset.checked_rem(period)?, offset / period)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let used = self.0.iter().filter(|placed| placed.piece.length > 0);
        used.map(|placed| Key(placed.piece.key))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_past_the_limit_is_refused_and_takes_no_memory() {
        let (mut pieces, mut quota) = (Pieces::default(), Quota::default());
        assert!(!pieces.put(1 << 20, &[EMPTY.piece], &mut quota));
        assert_eq!(quota.used(), 0);
        assert!(pieces.put((1 << 20) - 1, &[EMPTY.piece], &mut quota));
    }
}
