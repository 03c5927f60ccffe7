//! How much of everything the device has. Most are logarithms, as in its capabilities.
//!
//! A guest can reach any of them, but not all at once: [`OBJECT_BYTES`] keeps it within the plugin's
//! memory cap.

/// The memory of all objects together. The rest of the plugin's 256 MiB is for the addresses of
/// [`RING_PAGES`], multicast groups, the command that runs, and a table that is growing.
pub const OBJECT_BYTES: usize = 192 << 20;

/// Queue pairs and Ethernet send queues together.
pub const LOG_QPS: u8 = 17;
pub const LOG_CQS: u8 = 17;
pub const LOG_KEYS: u8 = 18;
pub const LOG_PDS: u8 = 17;
/// Shared receive queues, and likewise Ethernet receive queues.
pub const LOG_RECEIVE_QUEUES: u8 = 16;
/// Also the number of MSI-X vectors.
pub const LOG_EQS: u8 = 6;
/// XRC domains, and likewise transport domains and TISes.
pub const LOG_DOMAINS: u8 = 16;
/// TIRs, and likewise RQTs.
pub const LOG_TIRS: u8 = 12;
pub const LOG_RQT_SIZE: u8 = 8;
/// Counter sets are numbered in eight bits, from 1.
pub const COUNTER_SETS: u16 = 255;

/// Entries of a send or receive ring, whose counters have 16 bits.
pub const LOG_WORK_QUEUE_SIZE: u8 = 15;
/// Entries of a CQ or EQ, whose counters have 24 bits.
pub const LOG_CQ_SIZE: u8 = 22;
/// Pages of all rings and umems together: 8 GiB of small ones.
pub const RING_PAGES: usize = 1 << 21;
/// Events that wait for room in a full EQ.
pub const EQ_BACKLOG: usize = 1 << 14;

/// In bytes. mlx5e refuses a device that offers less.
pub const SEND_WQE_SIZE: u16 = 1024;
pub const RECEIVE_WQE_SIZE: u16 = 512;
pub const LOG_MESSAGE_SIZE: u8 = 30;
/// Outstanding reads and atomics of a queue pair, in each direction.
pub const LOG_READ_DEPTH: u8 = 4;
/// Entries of an indirect key, and of a fast registration.
pub const LOG_KEY_LIST_SIZE: u8 = 16;
/// Of the bytes of a DMA copy.
pub const LOG_COPY_SIZE: u8 = 20;
pub const LOG_STREAMS: u8 = 6;
pub const LOG_TAGS: u8 = 10;
pub const LOG_SECRETS: u8 = 12;
/// Scheduling elements, and likewise the rates of packet pacing.
pub const LOG_RATES: u8 = 12;
/// With a group for a queue's own pace, that is as deep as the emulator goes.
pub const SCHEDULING_DEPTH: u8 = 7;
/// Reserved QP numbers come in blocks.
pub const LOG_RESERVED_QPNS: u8 = 8;
pub const RESERVED_BLOCKS: u32 = 4096;

pub const GIDS: u16 = 256;
pub const LOG_MULTICAST_GROUPS: u8 = 12;
pub const GROUP_MEMBERS: u32 = 256;
/// With the Ethernet header, a VLAN tag and the frame check sequence.
pub const PORT_MTU: u16 = 10_000;

pub const LOG_FLOW_TABLES: u8 = 10;
pub const LOG_FLOW_TABLE_SIZE: u8 = 16;
/// The eswitch's driver cuts a table into 15 groups.
pub const LOG_FORWARDING_TABLE_SIZE: u8 = 22;
pub const LOG_FLOW_GROUPS: u8 = 14;
/// Entries of all flow tables together.
pub const LOG_FLOWS: u8 = 17;
/// Destinations of an entry, and likewise its counters.
pub const LOG_FLOW_DESTINATIONS: u8 = 6;
pub const FLOW_COUNTERS: u16 = u16::MAX;
/// Besides those, there are blocks of them.
pub const COUNTERS_PER_BLOCK: u32 = 512;
pub const COUNTER_BLOCKS: u32 = 64;
pub const LOG_FLOW_COUNTERS_PER_QUERY: u8 = 10;
pub const LOG_REWRITES: u8 = 12;
pub const REWRITE_ACTIONS: u8 = 32;
pub const LOG_REFORMATS: u8 = 12;
pub const REFORMAT_BYTES: u8 = 128;
pub const VXLAN_PORTS: u8 = 16;

/// CQEs that are compressed behind one title.
pub const COMPRESSED_CQES: u16 = 64;
/// How many microseconds a TCP segment may wait for the next. A card's are far shorter, but so are
/// the gaps between a real sender's segments.
pub const MERGING_PERIODS: [u32; 4] = [4096, 8192, 16_384, 32_768];

pub const SUBFUNCTIONS: u16 = 32;
pub const LOG_USER_CONTEXTS: u8 = 12;
pub const LOG_UMEMS: u8 = 17;
/// How deep the emulator lets indirect keys nest.
pub const KEY_DEPTH: u8 = 4;
/// The last pages of BAR 0. Before them lie as many for each atomic operation.
pub const DEVICE_MEMORY_PAGES: u32 = 64;
pub const DEVICE_MEMORY_OPERATIONS: u32 = 2;

/// Of the guest, and of BAR 0.
pub const PAGE_SIZE: u64 = 4096;
pub const LOG_SEND_REGISTER_SIZE: u8 = 9;
/// Pages of BAR 0. Nearly all are UARs, and each open verbs context takes one.
pub const BAR_PAGES: u32 = 4096;
/// In bytes: room for a million page addresses.
pub const COMMAND_INPUT: usize = (8 << 20) + 4096;
pub const COMMAND_OUTPUT: usize = 64 << 10;

/// What one call does at most, besides one command. The timer carries the rest on.
pub mod step {
    /// Bytes of a command's input that are read.
    pub const INPUT: usize = 1 << 20;
    /// Octowords of a new key's list that are stored.
    pub const TRANSLATIONS: usize = 1 << 12;
    /// Objects that a teardown removes.
    pub const OBJECTS: usize = 4096;
    /// CQs whose moderation period ends.
    pub const MODERATED_CQS: usize = 1024;
    /// Entries that are written to EQs.
    pub const EVENTS: u32 = 1024;
}
