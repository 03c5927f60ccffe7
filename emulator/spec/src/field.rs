//! Typed access to bit fields.

use core::marker::PhantomData;

/// What a [`Field`] can hold.
pub trait Value: Copy {
    /// The widest field that it can hold.
    const BITS: usize;

    fn from_bits(bits: u64) -> Self;
    fn into_bits(self) -> u64;
}

macro_rules! integer_values {
    ($($integer:ty),*) => {$(
        impl Value for $integer {
            const BITS: usize = <$integer>::BITS as usize;

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn into_bits(self) -> u64 {
                self.into()
            }
        }
    )*};
}

integer_values!(u8, u16, u32, u64);

impl Value for bool {
    const BITS: usize = 1;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits != 0
    }

    #[inline(always)]
    fn into_bits(self) -> u64 {
        self.into()
    }
}

/// `WIDTH` bits, `OFFSET` bits after the most significant bit of a structure's first byte, or if
/// it is `LITTLE`-endian after the least significant.
///
/// Like indexing, the accessors panic on a slice that ends before the field does.
#[derive(Clone, Copy)]
pub struct Field<T, const OFFSET: usize, const WIDTH: usize, const LITTLE: bool = false>(
    PhantomData<T>,
);

impl<T: Value, const OFFSET: usize, const WIDTH: usize, const LITTLE: bool>
    Field<T, OFFSET, WIDTH, LITTLE>
{
    const FIRST_BYTE: usize = OFFSET / 8;
    const BYTES: usize = (OFFSET % 8 + WIDTH).div_ceil(8);
    const SHIFT: usize = if LITTLE { OFFSET % 8 } else { 64 - OFFSET % 8 - WIDTH };
    const MASK: u64 = u64::MAX >> (64 - WIDTH);

    /// Fails to compile if the type is too narrow, or the field touches more than eight bytes.
    pub const CHECKED: Self = {
        assert!(WIDTH > 0 && WIDTH <= T::BITS, "the field does not fit its type");
        assert!(Self::BYTES <= 8, "the field touches more than eight bytes");
        Self(PhantomData)
    };

    #[inline(always)]
    pub fn get(self, bytes: &[u8]) -> T {
        T::from_bits(Self::load(bytes) >> Self::SHIFT & Self::MASK)
    }

    /// Stores the low `WIDTH` bits of `value`, as wrapping counters need.
    #[inline(always)]
    pub fn set(self, bytes: &mut [u8], value: T) {
        let others = Self::load(bytes) & !(Self::MASK << Self::SHIFT);
        let word = others | (value.into_bits() & Self::MASK) << Self::SHIFT;
        let word = if LITTLE { word.to_le_bytes() } else { word.to_be_bytes() };
        bytes[Self::FIRST_BYTE..Self::FIRST_BYTE + Self::BYTES]
            .copy_from_slice(&word[..Self::BYTES]);
    }

    /// Copies this field between two structures of the same layout.
    #[inline]
    pub fn copy(self, from: &[u8], to: &mut [u8]) {
        self.set(to, self.get(from));
    }

    pub const fn bit_offset(self) -> usize {
        OFFSET
    }

    pub const fn byte_offset(self) -> usize {
        Self::FIRST_BYTE
    }

    pub const fn width(self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn load(bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..Self::BYTES]
            .copy_from_slice(&bytes[Self::FIRST_BYTE..Self::FIRST_BYTE + Self::BYTES]);
        if LITTLE { u64::from_le_bytes(word) } else { u64::from_be_bytes(word) }
    }
}

/// Whole bytes inside a structure: a nested structure, an address or an array.
#[derive(Clone, Copy)]
pub struct Region<const START: usize, const LENGTH: usize>(());

impl<const START: usize, const LENGTH: usize> Region<START, LENGTH> {
    #[doc(hidden)]
    pub const fn aligned(bit_offset: usize, width: usize) -> Self {
        assert!(bit_offset == START * 8 && width == LENGTH * 8, "a region is whole bytes");
        Self(())
    }

    #[inline(always)]
    pub fn of(self, bytes: &[u8]) -> &[u8; LENGTH] {
        bytes[START..].first_chunk().expect("the region lies in the slice")
    }

    #[inline(always)]
    pub fn of_mut(self, bytes: &mut [u8]) -> &mut [u8; LENGTH] {
        bytes[START..].first_chunk_mut().expect("the region lies in the slice")
    }

    /// Everything from the region's start on, for an array of open length.
    #[inline]
    pub fn onwards(self, bytes: &[u8]) -> &[u8] {
        bytes.get(START..).unwrap_or_default()
    }

    pub const fn byte_offset(self) -> usize {
        START
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_count_from_the_most_significant() {
        let flow_label = Field::<u32, 12, 20>::CHECKED;
        let mut word = [0x6e, 0x21, 0xfa, 0xce];
        assert_eq!(flow_label.get(&word), 0x1_face);
        flow_label.set(&mut word, 0xf_0001);
        assert_eq!(word, [0x6e, 0x2f, 0x00, 0x01]);
    }

    #[test]
    fn little_endian_bits_count_from_the_least_significant() {
        let field = Field::<u32, 4, 20, true>::CHECKED;
        let mut word = 0x6e21_face_u32.to_le_bytes();
        assert_eq!(field.get(&word), 0x2_1fac);
        field.set(&mut word, 0x1f_0001);
        assert_eq!(u32::from_le_bytes(word), 0x6ef0_001e);
    }

    #[test]
    fn a_wide_value_leaves_the_neighbours_alone() {
        let mut bytes = [0; 3];
        Field::<u8, 6, 5>::CHECKED.set(&mut bytes, 0xff);
        assert_eq!(bytes, [0x03, 0xe0, 0]);
    }

    #[test]
    fn a_field_can_fill_eight_bytes() {
        let address = Field::<u64, 8, 64>::CHECKED;
        let mut bytes = [0; 9];
        address.set(&mut bytes, 0x8102_0304_0506_0708);
        assert_eq!(bytes, [0, 0x81, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!(address.get(&bytes), 0x8102_0304_0506_0708);
    }
}
