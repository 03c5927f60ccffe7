//! The counters of CQs and EQs.

/// They have 24 bits.
const INDEX_MODULUS: u32 = 1 << 24;

/// How many entries of a CQ or EQ lie from one index up to another.
pub fn distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from) % INDEX_MODULUS
}
