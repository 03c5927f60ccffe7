//! The failures that have an exit status of their own.

pub const DRIVER_AT_FAULT: u8 = 3;
pub const PLUGIN_CRASHED: u8 = 4;
pub const REPLAY_DIFFERS: u8 = 5;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Verdict {
    pub status: u8,
    pub(super) cause: String,
}
