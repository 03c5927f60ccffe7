//! The numbers of a device's objects, a type for each kind.

use std::fmt;

pub trait Number: Copy + fmt::Display + From<u32> + Into<u32> {
    const KIND: &str;
    const FIRST: u32;
    const COUNT: u32;
}

/// Declares each type as `Name: "kind", first number, count;`.
#[macro_export]
macro_rules! numbers {
    ($($(#[$attribute:meta])* $name:ident: $kind:literal, $first:expr, $count:expr;)*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $crate::number::Number for $name {
            const KIND: &str = $kind;
            const FIRST: u32 = $first;
            const COUNT: u32 = $count;
        }

        impl From<u32> for $name {
            fn from(number: u32) -> Self {
                Self(number)
            }
        }

        impl From<$name> for u32 {
            fn from(number: $name) -> Self {
                number.0
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut ::std::fmt::Formatter) -> ::std::fmt::Result {
                write!(formatter, "{} {:#x}", $kind, self.0)
            }
        }
    )*};
}
