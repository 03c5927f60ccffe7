//! The counters of CQs and EQs.

/// They have 24 bits.
const INDEX_MODULUS: u32 = 1 << 24;

/// How many entries of a CQ or EQ lie from one index up to another.
pub fn distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from) % INDEX_MODULUS
}

/// The owner bit of a CQE or EQE: clear on the first lap, and flipped on each one after.
pub fn owner(index: u32, log_size: u8) -> bool {
    !(index >> log_size).is_multiple_of(2)
}
