//! The entries of a key's list, as the emulator takes them.

use mlx5_layout::{klm, mtt, wqe_umr_repeat_ent_seg as repeated};
use wasmnic_plugin::device::keys::{Piece, SlotRun};

/// Translation lists are measured in these.
pub const OCTOWORD: usize = 16;
const ABSENT_PAGE: u64 = u64::MAX;
pub const READ_ONLY_PAGE: u64 = 1;

/// A driver that knows nothing of on-demand paging may leave both flags clear.
pub fn page(mut entry: [u8; mtt::SIZE]) -> u64 {
    if entry == [0; mtt::SIZE] {
        return ABSENT_PAGE;
    }
    let is_read_only = mtt::RD_EN.get(&entry) && !mtt::WR_EN.get(&entry);
    mtt::RD_EN.set(&mut entry, false);
    mtt::WR_EN.set(&mut entry, false);
    u64::from_be_bytes(entry) | if is_read_only { READ_ONLY_PAGE } else { 0 }
}

pub fn slot_runs(mut slots: &[[u8; klm::SIZE]]) -> Vec<SlotRun> {
    let mut runs = Vec::new();
    while let [first, later @ ..] = slots {
        let (key, address) = (klm::KEY.get(first), klm::VA.get(first));
        let step = later.first().map_or(0, |next| klm::VA.get(next).wrapping_sub(address));
        let mut expected = address;
        let follows = |slot: &&[u8; klm::SIZE]| {
            expected = expected.wrapping_add(step);
            (klm::KEY.get(*slot), klm::VA.get(*slot)) == (key, expected)
        };
        let count = 1 + later.iter().take_while(follows).count();
        runs.push(SlotRun { count: count as u32, key, address, step });
        slots = &slots[count..];
    }
    runs
}

pub fn piece(entry: &[u8; klm::SIZE]) -> Piece {
    let (key, address) = (klm::KEY.get(entry), klm::VA.get(entry));
    Piece { key, address, length: klm::BCOUNT.get(entry), stride: 0 }
}

pub fn repeated_piece(entry: &[u8; klm::SIZE]) -> Piece {
    let (length, stride) = (repeated::BYTE_COUNT.get(entry), repeated::STRIDE.get(entry));
    Piece { length: length.into(), stride: stride.into(), ..piece(entry) }
}
