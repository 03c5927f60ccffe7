//! Declaring a structure's fields, and the table that describes them.

/// A field's name and place, in bits from the most significant of the first byte.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: &'static str,
    pub offset: usize,
    pub width: usize,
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

    /// For a field that is chosen at run time. Of a wider one it gives the last 128 bits.
    pub fn get(&self, bytes: &[u8]) -> u128 {
        let bits = self.offset..self.offset + self.width;
        bits.fold(0, |value, bit| value << 1 | u128::from(bytes[bit / 8] >> (7 - bit % 8) & 1))
    }

    pub fn set(&self, bytes: &mut [u8], mut value: u128) {
        for bit in (self.offset..self.offset + self.width).rev() {
            let mask = 0x80 >> (bit % 8);
            bytes[bit / 8] = bytes[bit / 8] & !mask | if value & 1 == 1 { mask } else { 0 };
            value >>= 1;
        }
    }
}

/// The declared fields of a structure, for decoders and for checks against other sources.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub name: &'static str,
    /// In bytes.
    pub size: usize,
    pub fields: &'static [Span],
}

/// Finds a set bit that no field covers, in bytes that all these layouts describe at once. Gives
/// the innermost structure around it, or else the last of these, and the bit's offset in that.
pub fn stray_bit(layouts: &[Layout], bytes: &[u8]) -> Option<(&'static str, usize)> {
    let mut bit = 0;
    while let Some(byte) = bytes.get(bit / 8) {
        let rest = byte << (bit % 8);
        if rest == 0 {
            bit = (bit / 8 + 1) * 8;
            continue;
        }
        bit += rest.leading_zeros() as usize;
        let mut fields = layouts.iter().flat_map(|layout| layout.fields);
        let Some(field) =
            fields.find(|it| it.offset <= bit && it.end().is_none_or(|end| bit < end))
        else {
            return Some((layouts.last()?.name, bit));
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

/// Declares a structure as a module with a constant for each field, `SIZE` in bytes, and `LAYOUT`.
///
/// A place is `(bit offset, width)` as mlx5 and the RFCs give it, or `(byte, bit, width)` as the
/// InfiniBand specification does. Both count from the most significant bit. The type `bytes`
/// makes a [`Region`](crate::Region), and so does `[name]` for one that holds the structure of that
/// name. `ignored` makes no constant, and any other type a [`Field`](crate::Field).
///
/// ```
/// wasmnic_spec::layout! {
///     pub mod aeth[4] {
///         SYNDROME: u8 = (0, 0, 8),
///         MSN: u32 = (0x8, 24),
///     }
/// }
/// assert_eq!(aeth::MSN.get(&[0x1f, 0, 1, 2]), 0x102);
/// ```
///
/// Fields that overlap, end past the structure or exceed their type fail to compile:
///
/// ```compile_fail,E0080
/// wasmnic_spec::layout! { mod overlapping[4] { A: u8 = (0, 8), B: u8 = (7, 8) } }
/// ```
///
/// ```compile_fail,E0080
/// wasmnic_spec::layout! { mod overhanging[4] { A: u16 = (24, 16) } }
/// ```
///
/// ```compile_fail,E0080
/// wasmnic_spec::layout! { mod oversized[4] { A: u8 = (0, 9) } }
/// ```
#[macro_export]
macro_rules! layout {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis mod $name:ident[$size:expr] {
            $($(#[$field_attribute:meta])* $field:ident: $kind:tt = $place:tt),* $(,)?
        }
    )*) => {$(
        $(#[$attribute])*
        $visibility mod $name {
            pub const SIZE: usize = $size;
            pub const LAYOUT: $crate::Layout = $crate::Layout {
                name: stringify!($name),
                size: SIZE,
                fields: &[$($crate::Span {
                    name: stringify!($field),
                    offset: $crate::layout!(@offset $place),
                    width: $crate::layout!(@width $place),
                    role: $crate::layout!(@role $kind),
                }),*],
            }
            .checked();
            const _: $crate::Layout = LAYOUT;

            $($crate::layout!(
                @field $(#[$field_attribute])* $field, $kind,
                $crate::layout!(@offset $place), $crate::layout!(@width $place)
            );)*
        }
    )*};
    (@offset ($offset:expr, $width:expr)) => { $offset };
    (@offset ($byte:expr, $bit:expr, $width:expr)) => { $crate::Span::bit($byte, $bit) };
    (@width ($offset:expr, $width:expr)) => { $width };
    (@width ($byte:expr, $bit:expr, $width:expr)) => { $width };
    (@role ignored) => { $crate::Role::Ignored };
    (@role [$inner:ident]) => { $crate::Role::Nested(&super::$inner::LAYOUT) };
    (@role $kind:ty) => { $crate::Role::Plain };
    (@field $(#[$attribute:meta])* $field:ident, ignored, $offset:expr, $width:expr) => {};
    (@field $(#[$attribute:meta])* $field:ident, [$inner:ident], $offset:expr, $width:expr) => {
        $crate::layout!(@field $(#[$attribute])* $field, bytes, $offset, $width);
    };
    (@field $(#[$attribute:meta])* $field:ident, bytes, $offset:expr, $width:expr) => {
        $(#[$attribute])*
        pub const $field: $crate::Region<{ $offset / 8 }, { $width / 8 }> =
            $crate::Region::aligned($offset, $width);
    };
    (@field $(#[$attribute:meta])* $field:ident, $kind:ty, $offset:expr, $width:expr) => {
        $(#[$attribute])*
        pub const $field: $crate::Field<$kind, { $offset }, { $width }> = $crate::Field::CHECKED;
    };
}
