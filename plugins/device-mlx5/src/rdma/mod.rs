//! The objects of RDMA: keys, queue pairs, shared receive queues and multicast groups.

pub mod key;
pub mod multicast;
pub mod qp;
pub mod srq;
pub mod transition;
pub mod umr;
