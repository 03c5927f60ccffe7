//! The rings in guest memory, and the data path through them.

pub mod completion;
pub mod cq;
pub mod eq;
pub mod receive;
pub mod ring;
pub mod send;
pub mod wqe;

/// The counters of CQs and EQs have 24 bits.
const INDEX_MODULUS: u32 = 1 << 24;

/// How many entries of a CQ or EQ lie from one index up to another.
fn distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from) % INDEX_MODULUS
}

/// The owner bit of a CQE or EQE: clear on the first lap, and flipped on each one after.
fn owner(index: u32, log_size: u8) -> bool {
    !(index >> log_size).is_multiple_of(2)
}
