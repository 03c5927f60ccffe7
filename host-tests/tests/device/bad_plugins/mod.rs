//! The plugins of `plugins/test-bad-*`. Whatever one does is refused at its start, crashes its own
//! NIC with a message that names the cause, or is harmless.
//!
//! May import: nothing.

mod congestion;
mod device;
mod icrc;
mod overruns;
mod scene;
mod transport;
