//! The numbers of the objects. The device chooses them all.

use super::limits;

firmware::numbers! {
    /// The wire reserves 0 and 1. rdma-core needs all numbers to differ modulo their count.
    Qpn: "QP", 2, limits::QPS;
    Cqn: "CQ", 0, limits::CQS;
    Eqn: "EQ", 0, limits::EQS;
    Pdn: "PD", 0, limits::PDS;
    /// A page of doorbells, which one process has mapped.
    Uarn: "UAR", 0, limits::UARS;
    /// An address handle.
    Ahn: "AH", 0, limits::AHS;
    KeyIndex: "key", 1, limits::KEYS;
}

/// In a receive's completion: the protection domain has no handle for the sender.
pub const NO_AH: Ahn = Ahn(0xffff);
