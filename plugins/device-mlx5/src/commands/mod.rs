//! A handler for each command: it reads the input, checks it, and asks an owner for the change.
//!
//! A handler's first parameters are the parts of the function that it works on, and it gets no
//! others. Its row in `function/dispatch.rs` names them.
//!
//! May import: `data`.

pub mod capabilities;
pub mod cq;
pub mod eq;
pub mod eswitch;
pub mod ethernet;
pub mod pages;
pub mod plain;
pub mod port;
mod promises;
pub mod rdma;
pub mod scheduling;
pub mod start;
pub mod umem;
