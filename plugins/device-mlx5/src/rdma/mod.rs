//! The objects of RDMA: keys, queue pairs, shared receive queues and multicast groups.

pub mod dct;
pub mod device_memory;
pub mod key;
pub mod multicast;
pub mod paging;
pub mod qp;
pub mod srq;
pub mod transition;
pub mod umr;
