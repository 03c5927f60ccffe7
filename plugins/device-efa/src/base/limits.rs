//! How much the device offers.

pub const QPS: u32 = 256;
pub const CQS: u32 = 512;
pub const EQS: u32 = 32;
pub const PDS: u32 = 1024;
pub const UARS: u32 = 1023;
pub const AHS: u32 = 1 << 15;
/// A work entry has 24 bits for a key, and the emulator takes 8 of them for its variant.
pub const KEYS: u32 = (1 << 16) - 1;
/// One is for the admin queues.
pub const VECTORS: u16 = EQS as u16 + 1;

pub const FEWEST_SEND_ENTRIES: u16 = 16;
pub const SEND_ENTRIES: u32 = 4096;
/// The sends of a queue pair that have been fetched and not completed.
pub const STARTED_SENDS: u32 = 1024;
pub const RECEIVE_ENTRIES: u32 = 8192;
pub const RECEIVE_SEGMENTS: u16 = 3;
/// Half of what a doorbell's count can tell apart.
pub const RECEIVE_DESCRIPTORS: u32 = 1 << 15;
pub const CQ_ENTRIES: u32 = 1 << 15;
/// A CQ has one event at a time, so this many cannot overflow.
pub const EQ_ENTRIES: u32 = 2 * CQS;
pub const ADMIN_ENTRIES: u32 = 1024;

pub const SEND_SEGMENTS: u16 = 2;
pub const RDMA_SEGMENTS: u16 = 1;
pub const INLINE_BYTES: u32 = 32;
/// Also the longest send.
pub const MTU: u16 = 8192;
pub const RDMA_BYTES: u32 = 1 << 30;

pub const PAGES_PER_KEY: u32 = 1 << 22;
pub const LOG_PAGE_SIZES: std::ops::RangeInclusive<u8> = 12..=30;
pub const ADDRESS_BITS: u8 = 64;

/// For all tables together.
pub const OBJECT_BYTES: usize = 64 << 20;
