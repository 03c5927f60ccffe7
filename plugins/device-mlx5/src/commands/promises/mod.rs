//! What the device promises. Whatever is not set here is absent.
//!
//! May import: `port`.

/// Sets fields of one layout.
macro_rules! promise {
    ($page:expr, $layout:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $($layout::$field.set($page, $value);)*
    };
}

mod eswitch;
mod offloads;
mod pages;
mod tables;

pub use pages::{ATOMIC, GENERAL, HOST_ENDIAN, ODP, most};
