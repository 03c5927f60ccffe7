//! Bit fields and wire formats that the emulator and its plugins share.
//!
//! Each field is declared once with [`layout!`], in the notation of the document that it comes
//! from, and read or written through the constant that results.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod cm;
mod field;
pub mod inet;
pub mod infiniband;
mod layout;
pub mod management;
pub mod roce;
pub mod srd;
pub mod tags;
#[doc(hidden)]
pub mod traffic_source;

pub use field::{Field, Region, Value};
pub use layout::{Layout, Order, Role, Span, stray_bit};

/// Declares a structure as a module with a constant for each field, `SIZE` in bytes, and `LAYOUT`.
///
/// A place is `(bit offset, width)` as mlx5 and the RFCs give it, or `(byte, bit, width)` as the
/// InfiniBand specification does. Both count from the most significant bit, unless the structures
/// follow the word `LittleEndian:`. The type `bytes` makes a [`Region`], and so does `[name]` for
/// one that holds the structure of that name. `ignored` makes no constant, and any other type a
/// [`Field`].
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
    ($order:ident: $(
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
                order: $crate::Order::$order,
                fields: &[$($crate::Span {
                    name: stringify!($field),
                    offset: $crate::layout!(@offset $place),
                    width: $crate::layout!(@width $place),
                    order: $crate::Order::$order,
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
    ($($(#[$attribute:meta])* $visibility:vis mod $name:ident[$size:expr] $fields:tt)*) => {
        $crate::layout! { BigEndian: $($(#[$attribute])* $visibility mod $name[$size] $fields)* }
    };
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
        pub const $field: $crate::Field<
            $kind, { $offset }, { $width }, { matches!(LAYOUT.order, $crate::Order::LittleEndian) },
        > = $crate::Field::CHECKED;
    };
}

/// As [`layout!`], for a file of a device's layouts. They are public, and listed in `LAYOUTS`.
#[macro_export]
macro_rules! layouts {
    ($order:ident: $($(#[$attribute:meta])* mod $name:ident[$size:expr] $fields:tt)*) => {
        $crate::layout! { $order: $($(#[$attribute])* pub mod $name[$size] $fields)* }
        pub(crate) const LAYOUTS: &[$crate::Layout] = &[$($name::LAYOUT),*];
    };
}
