//! The commands of RDMA: keys, queue pairs, shared receive queues and multicast groups.
//!
//! May import: nothing.

pub mod conversion;
pub mod dct;
pub mod device_memory;
pub mod key;
pub mod multicast;
pub mod qp;
pub mod srq;
pub mod transition;
