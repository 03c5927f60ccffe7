//! When the timer is due.

use wasmnic_plugin::types::Instant;

/// For work that waits only for the current call to end.
pub const AT_ONCE: Instant = 0;

/// Cheaper than an iterator's `min`, and every call ends with several.
#[inline]
pub fn earlier(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}
