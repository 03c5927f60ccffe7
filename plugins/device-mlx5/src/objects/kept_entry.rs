//! A flow entry's context as the driver gave it, for queries.

use firmware::error::Result;
use firmware::quota::{Lease, Quota};
use mlx5_layout::dest_format_struct;
use mlx5_layout::flow_context::*;

const WORD: usize = 8;
/// Its share of the tree that holds it.
const OVERHEAD_BYTES: usize = 64;

/// There may be 65,536, and nearly all of each is zeros, so this has only the other words.
pub struct KeptEntry {
    words: Box<[(u16, [u8; WORD])]>,
    _bytes: Lease,
}

impl KeptEntry {
    /// Its lists must have been checked.
    pub fn new(bytes: &Quota, context: &[u8]) -> Result<Self> {
        let listed = DESTINATION_LIST_SIZE.get(context) + FLOW_COUNTER_LIST_SIZE.get(context);
        let (words, _) = context[..SIZE + listed as usize * dest_format_struct::SIZE].as_chunks();
        let words = (0..).zip(words.iter().copied()).filter(|(_, word)| *word != [0; WORD]);
        let words = Box::from_iter(words);
        Ok(Self { _bytes: bytes.lease(size_of_val(&*words) + OVERHEAD_BYTES)?, words })
    }

    /// Fills in zeros, as far as they reach.
    pub fn restore(&self, context: &mut [u8]) {
        let (words, _) = context.as_chunks_mut();
        for &(index, word) in &self.words {
            if let Some(place) = words.get_mut(usize::from(index)) {
                *place = word;
            }
        }
    }
}
