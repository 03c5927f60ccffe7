//! The real plugins in the real engine, worked by a driver on the host.

mod addresses;
mod bad_plugins;
mod checker;
mod completion_queues;
mod devx;
mod failures;
mod fields;
mod function;
mod hostile;
mod icrc;
mod keys;
mod listings;
mod local_requests;
mod lossy_wire;
mod paging;
mod parameters;
mod port_counters;
mod queries;
mod read_depth;
mod released;
mod shared_queues;
mod transfers;
mod vendor_capabilities;
mod windows;

fn pairs(text: &str) -> Vec<(String, String)> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
