//! The real plugins in the real engine, worked by a driver on the host.

mod addresses;
mod bad_plugins;
mod checker;
mod completion_queues;
mod devx;
mod efa;
mod eswitch;
mod failures;
mod faults;
mod fields;
mod function;
mod hns;
mod hostile;
mod icrc;
mod infiniband;
mod inputs;
mod journal;
mod keys;
mod limits;
mod listings;
mod local_requests;
mod lossy_wire;
mod paging;
mod parameters;
mod port_counters;
mod queries;
mod rates;
mod read_depth;
mod released;
mod rewriting;
mod shared_queues;
mod transfers;
mod vendor_capabilities;
mod windows;

use inputs::{pairs, random_bytes};
