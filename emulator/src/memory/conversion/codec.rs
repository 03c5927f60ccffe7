//! One stage's work on one unit. Its inner side is towards memory, and its outer towards the wire.

use super::cipher::Cipher;
use super::signature::{self, Flaw};
use crate::wit::conversions::{Signatures, Stage};

pub enum Codec {
    Signatures(Signatures),
    Cipher(Cipher),
}

impl Codec {
    pub fn new(stage: &Stage) -> Option<Self> {
        match stage {
            Stage::Signatures(all) => (all.block_bytes > 0).then_some(Self::Signatures(*all)),
            Stage::Cipher(cipher) => Cipher::new(cipher).map(Self::Cipher),
        }
    }

    /// Of a unit, on the inner and on the outer side.
    pub fn sizes(&self) -> [usize; 2] {
        match self {
            Self::Signatures(all) => {
                [all.memory, all.wire].map(|it| usize::from(all.block_bytes) + signature::size(it))
            }
            Self::Cipher(cipher) => [cipher.unit_bytes; 2],
        }
    }

    /// How many bytes of the other side are known from so many of an unfinished unit.
    pub fn settled(&self, bytes: usize) -> usize {
        match self {
            Self::Signatures(all) => bytes.min(all.block_bytes.into()),
            Self::Cipher(cipher) => cipher.settled(bytes),
        }
    }

    pub fn outer_length(&self, inner_length: u64) -> u64 {
        let [inner, outer] = self.sizes().map(|size| size as u64);
        let rest = self.settled((inner_length % inner) as usize);
        (inner_length / inner).saturating_mul(outer).saturating_add(rest as u64)
    }

    /// Turns a unit into that of the other side. What it lacks counts as zeros.
    pub fn convert(&self, index: u64, unit: &mut Vec<u8>, from_outer: bool) -> Option<Flaw> {
        unit.resize(self.sizes()[usize::from(from_outer)], 0);
        match self {
            Self::Signatures(all) => return signature::exchange(all, index, unit, from_outer),
            Self::Cipher(cipher) => cipher.run(index, unit, cipher.encrypts_wire != from_outer),
        }
        None
    }
}
