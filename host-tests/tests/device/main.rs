//! The real plugins in the real engine, worked by a driver on the host.

mod failures;
mod icrc;
mod keys;
mod lossy_wire;
mod read_depth;
mod transfers;

fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
