//! A flow entry's context as the driver gave it, for queries.

use crate::layout::dest_format_struct;
use crate::layout::flow_context::*;

const WORD: usize = 8;

/// There may be 65,536, and nearly all of each is zeros, so this has only the other words.
pub struct KeptEntry(Box<[(u16, [u8; WORD])]>);

impl KeptEntry {
    /// Its lists must have been checked.
    pub fn new(context: &[u8]) -> Self {
        let listed = DESTINATION_LIST_SIZE.get(context) + FLOW_COUNTER_LIST_SIZE.get(context);
        let (words, _) = context[..SIZE + listed as usize * dest_format_struct::SIZE].as_chunks();
        Self((0..).zip(words.iter().copied()).filter(|(_, word)| *word != [0; WORD]).collect())
    }

    /// Fills in zeros, as far as they reach.
    pub fn restore(&self, context: &mut [u8]) {
        let (words, _) = context.as_chunks_mut();
        for &(index, word) in &self.0 {
            if let Some(place) = words.get_mut(usize::from(index)) {
                *place = word;
            }
        }
    }
}
