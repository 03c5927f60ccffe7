//! The numbers of the device's objects, a type for each kind.

use firmware::table::Owner;

use super::limits::*;

// Type: name, first number, count. Drivers take 0 to mean none.
firmware::numbers! {
    /// A page of doorbells. The init segment lies in the pages below.
    Uar: "UAR", 4, BAR_PAGES - 4 - DEVICE_MEMORY_PAGES * (1 + DEVICE_MEMORY_OPERATIONS);
    Eqn: "EQ", 1, 1 << LOG_EQS;
    Cqn: "CQ", 1, 1 << LOG_CQS;
    /// A queue pair or an Ethernet send queue. InfiniBand reserves 0 and 1.
    Qpn: "QP", 0x10, 1 << LOG_QPS;
    /// Any receive ring. Linux may name a raw packet QP after its RQ, so these lie above the QPs.
    Rqn: "receive queue", 0x10_0000, (1 << LOG_QPS) + (2 << LOG_RECEIVE_QUEUES);
    /// A key without its low byte. The first few would make keys that have special meanings.
    KeyIndex: "key index", 8, 1 << LOG_KEYS;
    Pd: "PD", 1, 1 << LOG_PDS;
    Xrcd: "XRC domain", 1, 1 << LOG_DOMAINS;
    TransportDomain: "transport domain", 1, 1 << LOG_DOMAINS;
    Tisn: "TIS", 1, 1 << LOG_DOMAINS;
    Tirn: "TIR", 1, 1 << LOG_TIRS;
    Rqtn: "RQT", 1, 1 << LOG_TIRS;
    FlowTableId: "flow table", 1, 1 << LOG_FLOW_TABLES;
    FlowGroupId: "flow group", 1, 1 << LOG_FLOW_GROUPS;
    FlowCounterId: "flow counter", 1, FLOW_COUNTERS as u32;
    CounterBlock: "flow counter block", 1 + FLOW_COUNTERS as u32 / COUNTERS_PER_BLOCK, COUNTER_BLOCKS;
    RewriteId: "header rewrite", 1, 1 << LOG_REWRITES;
    ReformatId: "packet reformat", 1, 1 << LOG_REFORMATS;
    CounterSetId: "counter set", 1, COUNTER_SETS as u32;
    /// Where hardware keeps a running signature.
    Psv: "PSV", 1, 2 << LOG_KEYS;
    /// The secret of a cipher.
    Dek: "DEK", 1, 1 << LOG_SECRETS;
    Login: "crypto login", 1, 1 << LOG_USER_CONTEXTS;
    ElementId: "scheduling element", 1, 1 << LOG_RATES;
    /// Its QP numbers lie above those of all queues.
    ReservedBlock: "reserved QP block", 0x80_0000 >> LOG_RESERVED_QPNS, RESERVED_BLOCKS;
    /// A DEVX user context.
    Uid: "user context", 1, 1 << LOG_USER_CONTEXTS;
    UmemId: "umem", 1, 1 << LOG_UMEMS;
}

impl Uid {
    pub const KERNEL: Self = Self(0);
    /// Owns what the kernel makes for every context to use.
    pub const SHARED: Self = Self(0xffff);

    pub fn is_user(self) -> bool {
        self != Self::KERNEL && self != Self::SHARED
    }
}

impl From<Uid> for Owner {
    fn from(uid: Uid) -> Self {
        match uid {
            Uid::KERNEL => Self::Kernel,
            Uid::SHARED => Self::Everyone,
            Uid(context) => Self::User(context),
        }
    }
}

impl From<Owner> for Uid {
    fn from(owner: Owner) -> Self {
        match owner {
            Owner::Kernel => Self::KERNEL,
            Owner::Everyone => Self::SHARED,
            Owner::User(context) => Self(context),
        }
    }
}

impl KeyIndex {
    pub fn of(key: u32) -> Self {
        Self(key >> u8::BITS)
    }

    pub fn key(self, byte: u8) -> u32 {
        self.0 << u8::BITS | u32::from(byte)
    }
}

/// The types of general object.
pub mod object_type {
    pub const DEK: u16 = 0xc;
    pub const LOGIN: u16 = 0x1f;
    pub const ELEMENT: u16 = 0x26;
    pub const RESERVED: u16 = 0x2c;
}
