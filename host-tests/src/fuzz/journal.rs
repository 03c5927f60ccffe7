//! A journal with odd entries and a right checksum. Replay may refuse it, or find a difference.

use std::fs;
use std::io::Cursor;

use tempfile::NamedTempFile;
use twox_hash::XxHash64;
use wasmnic::{Engine, Replay};

use super::input::Input;
use crate::endpoint::Endpoint;
use crate::network::Network;
use crate::queue_pair::Link;
use crate::work::Work;

/// Returns the first line of a short run's journal, and then its entries.
pub fn record() -> Vec<Vec<u8>> {
    let file = NamedTempFile::new().unwrap();
    let network = Network::on(Engine::recording(Box::new(file.reopen().unwrap())).unwrap());
    let (driver, cable) = (network.add_nic(0), network.cable());
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    here.execute(Work::read(here.region.piece(0, 9000), there.region.piece(0, 9000)));
    network.engine().inject(cable, network.now(), &[0xff; 60]);
    network.engine().set_link("nic0", false).unwrap();
    network.objects(driver.nic(), Some("qp"));
    network.engine().finish_journal().unwrap();

    let bytes = fs::read(&file).unwrap();
    let (line, mut rest) = bytes.split_at(bytes.iter().position(|&it| it == b'\n').unwrap() + 1);
    let mut take = |length: usize| rest.split_off(..length).unwrap().to_vec();
    let entries = std::iter::from_fn(|| {
        let length = u32::from_le_bytes(take(size_of::<u32>()).try_into().unwrap());
        (length > 0).then(|| take(length as usize))
    });
    [line.to_vec()].into_iter().chain(entries).collect()
}

pub fn abuse(recorded: &[Vec<u8>], input: &mut Input) {
    let mut entries = recorded[1..].to_vec();
    // Replay ends at its first difference, so more changes would seldom count.
    for _ in 0..=input.below(2) {
        let reach = entries.len().min(input.pick(&[usize::MAX, 8]));
        let (at, other) = (input.below(reach), input.below(entries.len()));
        let byte = input.below(entries[at].len().min(48));
        match input.below(6) {
            0 => _ = entries.remove(at),
            1 => entries.insert(at, entries[other].clone()),
            // Numbers have a variable length, and this makes one large.
            2 => _ = entries[at].splice(byte..byte, vec![0xff; input.pick(&[1, 4, 9])]),
            _ => entries[at][byte] = input.any(),
        }
    }
    let mut bytes = recorded[0].clone();
    for entry in entries.into_iter().chain([Vec::new()]) {
        bytes.extend((entry.len() as u32).to_le_bytes().into_iter().chain(entry));
    }
    bytes.extend(XxHash64::oneshot(0, &bytes).to_le_bytes());
    if let Ok(mut replay) = Replay::open(|| Ok(Cursor::new(bytes.clone())), &|_| {}) {
        while replay.step().unwrap_or(false) {}
    }
}
