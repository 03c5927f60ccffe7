//! One timer for all that waits.

use wasmnic_plugin::device::Host;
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

/// Remembers when the emulator will call, so that most calls need not ask again.
#[derive(Default)]
pub struct Timer(Option<Instant>);

impl Timer {
    #[inline]
    pub fn request(&mut self, host: &mut (impl Host + ?Sized), deadline: Option<Instant>) {
        if let Some(deadline) = deadline
            && self.0.is_none_or(|planned| deadline < planned)
        {
            self.0 = Some(deadline);
            host.wake_at(deadline);
        }
    }

    /// The emulator has called.
    pub fn expire(&mut self) {
        self.0 = None;
    }
}
