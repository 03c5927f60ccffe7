//! Consecutive packets of one piece, and the bytes that they carry.

use wasmnic_spec::srd::PACKETS_PER_PIECE;

/// A bit for each packet of a piece.
pub type Bitmap = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    first: u32,
    count: u32,
}

impl Span {
    /// Nothing if it is empty, or leaves the piece.
    pub fn new(first: u32, count: u32) -> Option<Self> {
        (count > 0 && first + count <= PACKETS_PER_PIECE).then_some(Self { first, count })
    }

    /// The shortest that has all these packets, of which there is at least one.
    pub fn around(packets: Bitmap) -> Self {
        let first = packets.trailing_zeros();
        Self { first, count: PACKETS_PER_PIECE - packets.leading_zeros() - first }
    }

    pub fn first(self) -> u32 {
        self.first
    }

    pub fn last(self) -> u32 {
        self.first + self.count - 1
    }

    pub fn count(self) -> u32 {
        self.count
    }

    pub fn bitmap(self) -> Bitmap {
        Bitmap::MAX >> (PACKETS_PER_PIECE - self.count) << self.first
    }
}

/// Where a piece lies in its message.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u32,
    pub length: u32,
    pub mtu: u32,
}

impl Extent {
    /// The piece that starts at `offset`, unless the message has ended by then.
    pub fn new(offset: u32, message_length: u32, mtu: u32) -> Option<Self> {
        let rest = message_length.checked_sub(offset).filter(|&rest| rest > 0 || offset == 0)?;
        Some(Self { offset, length: rest.min(mtu * PACKETS_PER_PIECE), mtu })
    }

    pub fn end(self) -> u32 {
        self.offset + self.length
    }

    /// An empty message takes a packet too.
    pub fn packets(self) -> Span {
        Span { first: 0, count: self.length.div_ceil(self.mtu).max(1) }
    }

    /// The offset in the message and the length of what these packets carry, if it has them all.
    pub fn bytes_of(self, span: Span) -> Option<(u32, u32)> {
        let start = (span.last() <= self.packets().last()).then_some(span.first * self.mtu)?;
        Some((self.offset + start, (span.count * self.mtu).min(self.length - start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_covers_the_gaps_between_its_ends() {
        assert_eq!(Span::around(0b10_0100).bitmap(), 0b11_1100);
        assert_eq!(Span::around(1 << 63 | 1).bitmap(), Bitmap::MAX);
        assert_eq!([Span::new(3, 0), Span::new(63, 2)], [None, None]);
    }

    #[test]
    fn the_last_piece_ends_with_its_message() {
        let last = Extent::new(64 * 256, 66 * 256 + 1, 256).unwrap();
        assert_eq!(last.packets().count(), 3);
        assert_eq!(last.bytes_of(Span::around(0b110)), Some((65 * 256, 257)));
        assert_eq!(last.bytes_of(Span::around(0b1000)), None);
        assert!(Extent::new(256, 256, 256).is_none());
        assert_eq!(Extent::new(0, 0, 256).unwrap().packets().count(), 1);
    }
}
