//! The efa device and the SRD transport.
//!
//! May import: `inputs`.

mod commands;
mod failures;
mod pair;
mod transfers;
