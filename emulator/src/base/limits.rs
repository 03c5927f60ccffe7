//! What one NIC may hold, so that neither a guest nor a plugin can grow the process without bound.

pub const QUEUE_PAIRS: usize = 1 << 18;
pub const RECEIVE_QUEUES: usize = 1 << 19;
pub const KEYS: usize = 1 << 20;
/// For the page lists and pieces of all keys: 128 GiB in 4 KiB pages, and their indexes.
pub const TRANSLATION_BYTES: usize = 264 << 20;
/// How deep indirect keys may nest.
pub const KEY_DEPTH: u8 = 4;
/// Of one key. A change goes through all that follow it, and must be quick.
pub const KEY_PIECES: usize = 1 << 20;
/// Of a key that converts its bytes.
pub const STAGES: usize = 3;
/// In one list, and in all.
pub const TAGS_PER_QUEUE: usize = 4096;
pub const TAGS: usize = 1 << 18;
pub const RATE_GROUPS: usize = 1 << 18;
pub const RATE_DEPTH: usize = 8;
pub const ADDRESSES: usize = 1024;
pub const MULTICAST_GROUPS: usize = 1 << 14;
pub const MULTICAST_MEMBERS: usize = 256;
pub const CONGESTION_PLUGINS: usize = 8;
pub const COUNTER_SETS: usize = 1 << 17;

pub const STEERING_TABLES: usize = 1 << 12;
pub const STEERING_RULES: usize = 1 << 17;
pub const STEERING_GROUPS: usize = 1 << 14;
/// The conditions, edits, targets or counters of one rule.
pub const RULE_ITEMS: usize = 64;
/// What one edit puts into a frame.
pub const ADDED_BYTES: usize = 128;
/// Behind one NIC.
pub const FUNCTIONS: usize = 255;
pub const GROUP_QUEUES: usize = 2048;
/// The TCP flows whose segments wait to be merged. A further one ends the oldest.
pub const MERGED_FLOWS: usize = 512;

/// Requests fetched and not yet completed. Further ones wait in the guest's ring.
pub const REQUESTS_PER_QP: usize = 1024;
/// Beyond this many on a NIC, a queue pair fetches only when it has none, and then only one.
pub const REQUESTS: usize = 1 << 16;
/// Of one request or receive entry.
pub const SEGMENTS: usize = 256;
pub const MESSAGE_BYTES: u32 = 1 << 31;
/// Bursts waiting in one lane of a queue pair.
pub const BURSTS: usize = 4096;
/// A BTH with its extension headers.
pub const TRANSPORT_HEADER: usize = 64;

pub const SWITCHES: usize = 512;
/// Between switches.
pub const CABLES: usize = 4096;
/// Of one InfiniBand switch.
pub const SWITCH_PORTS: usize = 254;
pub const MULTICAST_LIDS: usize = 4096;
/// The switches that an InfiniBand packet and its answer may pass, however their tables loop.
pub const RELAYS: u8 = 130;
/// The answers and traps that wait in a NIC's agent.
pub const AGENT_DATAGRAMS: usize = 1024;
/// The records that one frame collects from switches.
pub const HOPS: usize = 16;
/// The values that a congestion plugin may publish for each queue pair.
pub const SERIES: usize = 8;

pub const FRAME_BYTES: usize = 10 << 10;
/// On one shaped link in one direction, or held up by faults.
pub const FRAMES_IN_TRANSIT: usize = 8192;
/// The frames of one sender that may wait at one port. The round that reaches it may overdraw.
pub const CREDIT_FRAMES: usize = 256;
/// Packets that arrived out of order, which a transport may keep.
pub const HELD_PACKETS: usize = 8192;
/// The dynamic initiators that a NIC remembers. A further one takes the place of the oldest.
pub const DYNAMIC_PEERS: usize = 1 << 14;
/// The peers that may read and write by reliable datagrams, over all protection domains.
pub const KNOWN_PEERS: usize = 1 << 16;
pub const FAULTS: usize = 1024;
/// The checker's reports that are kept for listing. All are counted.
pub const FINDINGS: usize = 1024;
pub const OWN_MEMORY_BYTES: u32 = 128 << 20;
/// The buffers of all chains in one batch from a virtqueue, beyond which no chain is added.
pub const VIRTQUEUE_BUFFERS: usize = 1 << 16;
/// An Ethernet request before segmentation, and the frames that it may become.
pub const OFFLOAD_BYTES: usize = 512 << 10;
pub const OFFLOAD_FRAMES: usize = 8192;

/// One access to guest memory by the device plugin.
pub const DESCRIPTOR_BYTES: u32 = 1 << 20;
/// Events that a device plugin has asked for and not yet been given.
pub const PENDING_EVENTS: usize = 1 << 20;
