//! The table that describes a structure's fields.

/// Which bit of a structure's first byte its places count from.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// The most significant.
    BigEndian,
    /// The least significant.
    LittleEndian,
}

impl Order {
    /// Of a bit within its byte.
    fn mask(self, bit: usize) -> u8 {
        match self {
            Self::BigEndian => 0x80 >> (bit % 8),
            Self::LittleEndian => 1 << (bit % 8),
        }
    }
}

/// A field's name and place, in bits.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: &'static str,
    pub offset: usize,
    pub width: usize,
    pub order: Order,
    pub role: Role,
}

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Plain,
    /// It holds another structure.
    Nested(&'static Layout),
    /// It may be set, and nothing reads it.
    Ignored,
}

impl Span {
    /// The bit after its last, unless it is or holds an array of open length.
    fn end(&self) -> Option<usize> {
        let is_open = match self.role {
            Role::Nested(inner) => inner.fields.iter().any(|field| field.end().is_none()),
            _ => self.width == 0,
        };
        (!is_open).then_some(self.offset + self.width)
    }

    #[doc(hidden)]
    pub const fn bit(byte: usize, bit: usize) -> usize {
        byte * 8 + bit
    }

    /// For a field that is chosen at run time. Of a wider one it gives the low 128 bits.
    pub fn get(&self, bytes: &[u8]) -> u128 {
        let is_set = |bit: usize| bytes[bit / 8] & self.order.mask(bit) != 0;
        self.bits().rev().fold(0, |value, bit| value << 1 | u128::from(is_set(bit)))
    }

    pub fn set(&self, bytes: &mut [u8], mut value: u128) {
        for bit in self.bits() {
            let mask = self.order.mask(bit);
            bytes[bit / 8] = bytes[bit / 8] & !mask | if value & 1 == 1 { mask } else { 0 };
            value >>= 1;
        }
    }

    /// The least significant first.
    fn bits(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.width).map(|rank| match self.order {
            Order::BigEndian => self.offset + self.width - 1 - rank,
            Order::LittleEndian => self.offset + rank,
        })
    }
}

/// The declared fields of a structure, for decoders and for checks against other sources.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub name: &'static str,
    /// In bytes.
    pub size: usize,
    pub order: Order,
    pub fields: &'static [Span],
}

/// Finds a set bit that no field covers, in bytes that all these layouts describe at once. Gives
/// the innermost structure around it, or else the last of these, and the bit's offset in that.
pub fn stray_bit(layouts: &[Layout], bytes: &[u8]) -> Option<(&'static str, usize)> {
    let (last, mut bit) = (layouts.last()?, 0);
    while let Some(&byte) = bytes.get(bit / 8) {
        let rest = match last.order {
            Order::BigEndian => byte,
            Order::LittleEndian => byte.reverse_bits(),
        } << (bit % 8);
        if rest == 0 {
            bit = (bit / 8 + 1) * 8;
            continue;
        }
        bit += rest.leading_zeros() as usize;
        let mut fields = layouts.iter().flat_map(|layout| layout.fields);
        let Some(field) =
            fields.find(|it| it.offset <= bit && it.end().is_none_or(|end| bit < end))
        else {
            return Some((last.name, bit));
        };
        bit = field.end().unwrap_or(usize::MAX).min(bytes.len() * 8);
        if let Role::Nested(inner) = field.role
            && let found @ Some(_) = stray_bit(&[*inner], &bytes[field.offset / 8..bit / 8])
        {
            return found;
        }
    }
    None
}

impl Layout {
    #[doc(hidden)]
    pub const fn checked(self) -> Self {
        let mut index = 0;
        while index < self.fields.len() {
            let field = self.fields[index];
            assert!(field.offset + field.width <= self.size * 8, "a field ends past its structure");
            let mut earlier = 0;
            while earlier < index {
                let other = self.fields[earlier];
                let apart = other.offset + other.width <= field.offset
                    || field.offset + field.width <= other.offset;
                assert!(apart, "two fields overlap");
                earlier += 1;
            }
            index += 1;
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNT: Span =
        Span { name: "COUNT", offset: 4, width: 8, order: Order::LittleEndian, role: Role::Plain };

    #[test]
    fn a_little_endian_span_has_its_low_bits_first() {
        let mut bytes = [0x0f, 0];
        COUNT.set(&mut bytes, 0xa1);
        assert_eq!((bytes, COUNT.get(&bytes)), ([0x1f, 0x0a], 0xa1));
    }

    #[test]
    fn a_stray_bit_is_counted_in_its_layouts_order() {
        let layout = Layout { name: "word", size: 2, order: COUNT.order, fields: &[COUNT] };
        assert_eq!(stray_bit(&[layout], &[0xf0, 0x0f]), None);
        assert_eq!(stray_bit(&[layout], &[0xf0, 0x2f]), Some(("word", 13)));
    }
}
