//! What the device offers, and what bounds its work.

/// Pairs of Ethernet rings.
pub const RING_PAIRS: u16 = 4;
pub const UNICAST_ADDRESSES: usize = 256;
pub const MULTICAST_ADDRESSES: usize = 1024;
pub const LONGEST_FRAME: u16 = 9728;

/// Each takes 64 KiB of a BAR.
pub const LOG_QPS: u8 = 14;
pub const LOG_CQS: u8 = 16;
pub const LOG_SRQS: u8 = 15;
pub const LOG_KEYS: u8 = 18;
pub const LOG_WORK_QUEUE_SIZE: u8 = 15;
pub const LOG_CQ_SIZE: u8 = 20;
pub const LOG_EQ_SIZE: u8 = 10;
/// Of one work entry.
pub const LOG_SEGMENTS: u8 = 6;
pub const INLINE_BYTES: u16 = 1024;
pub const CEQS: u16 = 4;
pub const GIDS: usize = 256;
pub const FAST_REGISTRATION_PAGES: u32 = 512;

/// Events that wait for room in one EQ.
pub const EQ_BACKLOG: usize = 2 << LOG_CQS;
pub const OBJECT_BYTES: usize = 128 << 20;
/// The pages of all rings together.
pub const RING_PAGES: usize = 1 << 22;

/// What one call does at most. The timer carries the rest on.
pub mod step {
    /// Of each ring. Linux posts no more at once.
    pub const COMMANDS: usize = 2;
    /// Pages of a new key that are stored.
    pub const PAGES: u32 = 1 << 14;
    /// Objects that a teardown removes.
    pub const OBJECTS: usize = 4096;
    /// CQs whose moderation period ends.
    pub const MODERATED_CQS: usize = 1024;
}
