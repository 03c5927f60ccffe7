//! The registers, as offsets in BAR 0. The emulator's tests include this file.

/// Keeps what is written.
pub const SCRATCH: u64 = 0x00;
/// Reads the word of guest memory that `SCRATCH` points at, or all ones.
pub const PEEK: u64 = 0x08;
/// Raises the vector that is written.
pub const RAISE: u64 = 0x10;
/// Raises vector 0 after as many nanoseconds as are written.
pub const RAISE_LATER: u64 = 0x18;
/// Sends the frame that `SCRATCH` points at as many times as is written.
pub const SEND: u64 = 0x20;
/// A write crashes the plugin.
pub const PANIC: u64 = 0x28;
/// A write raises vector 0, and returns when the word at the written address is no longer 0.
pub const WAIT: u64 = 0x30;

pub const FRAME_LENGTH: u32 = 1000;
