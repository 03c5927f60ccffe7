//! Choices drawn from a fuzzer's bytes. Once these run out, every choice is the first.

use arbitrary::{Arbitrary, Unstructured};

pub struct Input<'a>(Unstructured<'a>);

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn any<T: Arbitrary<'a>>(&mut self) -> T {
        self.0.arbitrary().expect("numbers and their arrays never fail")
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.choose_index(end).expect("the range is not empty")
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Makes a few changes, each with a value that is likely to matter: an extreme, a small number,
    /// or one of `known`.
    pub fn spoil(&mut self, bytes: &mut [u8], known: &[u32]) {
        for _ in 0..self.below(8) {
            let (words, _) = bytes.as_chunks_mut::<4>();
            // Most fields lie near the start.
            let reach = words.len().min(self.pick(&[16, 80, 256, usize::MAX]));
            let Some(word) = words.get_mut(self.below(reach.max(1))) else { return };
            match self.below(6) {
                0 => *word = [self.pick(&[0, 0xff]); 4],
                1 => word[3] = self.below(32) as u8,
                2 => word[self.below(4)] ^= 1 << self.below(8),
                3 if !known.is_empty() => *word = self.pick(known).to_be_bytes(),
                _ => word[self.below(4)] = self.any(),
            }
        }
    }
}
