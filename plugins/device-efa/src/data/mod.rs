//! The data path: work entries in, completions out.
//!
//! May import: `objects`.

pub mod completion;
pub mod receive;
pub mod send;
