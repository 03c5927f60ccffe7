//! What keys allow, said as plainly as can be: one byte at a time.

use std::collections::BTreeMap;

use crate::key::Piece;
use crate::ram::PAGE;

/// Indirect keys inside each other.
const DEPTH: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    LocalRead,
    LocalWrite,
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Debug)]
pub enum Layout {
    Physical,
    Pages(Vec<u64>),
    Pieces(Vec<Piece>),
}

#[derive(Clone, Debug)]
pub struct Key {
    pub is_free: bool,
    pub is_in_domain: bool,
    pub rights: Vec<Right>,
    pub start: u64,
    pub length: u64,
    pub layout: Layout,
}

#[derive(Debug, Default)]
pub struct Model(pub BTreeMap<u32, Key>);

impl Right {
    pub fn writes(self) -> bool {
        matches!(self, Self::LocalWrite | Self::Write | Self::Atomic)
    }
}

impl Model {
    /// The bus address of each byte, where its key allows it.
    pub fn places(&self, piece: Piece, right: Right) -> Vec<Option<u64>> {
        let place = |nth| {
            // An atomic's word may not lie in two pieces.
            let span = if right == Right::Atomic { u64::from(piece.length) - nth } else { 1 };
            self.place(piece.key, (piece.address.checked_add(nth)?, span), right, DEPTH)
        };
        (0..piece.length.into()).map(place).collect()
    }

    fn place(&self, key: u32, (address, span): (u64, u64), right: Right, depth: u8) -> Option<u64> {
        let key = self.0.get(&key).filter(|key| !key.is_free && key.is_in_domain)?;
        let is_allowed = right == Right::LocalRead || key.rights.contains(&right);
        let mut offset =
            address.checked_sub(key.start).filter(|&it| it < key.length && is_allowed)?;
        match &key.layout {
            Layout::Physical => Some(address),
            Layout::Pages(pages) => {
                let position = key.start % PAGE + offset;
                Some(pages.get((position / PAGE) as usize)? + position % PAGE)
            }
            Layout::Pieces(pieces) => {
                let inner = if right.writes() { Right::LocalWrite } else { Right::LocalRead };
                for piece in pieces {
                    if offset < piece.length.into() {
                        let address = piece
                            .address
                            .checked_add(offset)
                            .filter(|_| offset + span <= piece.length.into())?;
                        return self.place(
                            piece.key,
                            (address, span),
                            inner,
                            depth.checked_sub(1)?,
                        );
                    }
                    offset -= u64::from(piece.length);
                }
                None
            }
        }
    }
}
