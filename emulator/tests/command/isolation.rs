//! NICs on their real threads, one of which is stuck in a call of its plugin.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread;

use crate::function::{CONFIG_SPACE, Function, TEST_NIC, registers};
use crate::support::{CONFIG, Folder, blank_ram, eventually};

const FRAMES: u64 = 5000;
/// A sender's credit, and the round that overdraws it.
const MOST_WAITING: u64 = 256 + 128;
const FLAG: u64 = 2048;
const MSIX: u64 = 0x11;
const MSIX_ENABLE: u64 = 1 << 15;

/// Its RAM begins with a frame from the address 2 x `index` to 2 x `peer`.
fn attach(folder: &Folder, index: u8, peer: u8) -> (Function, File) {
    let (mut function, ram) =
        (Function::connect_to(folder, &format!("nic{index}")), blank_ram(4096));
    ram.write_all_at(&[[2 * peer; 6], [2 * index; 6]].concat(), 0).unwrap();
    function.map(0, &ram);
    function.become_bus_master();
    (function, ram)
}

#[test]
fn a_stuck_nic_holds_up_only_the_frames_for_it_and_loses_none() {
    let nics = ["nic0", "nic1", "nic2"].map(|name| TEST_NIC.replace("nic0", name));
    let folder = Folder::with_config(nics.concat());
    let server = folder.serve(&[CONFIG]);
    let [(mut stuck, ram), (mut sender, _), (mut bystander, _)] =
        [(0, 1), (1, 0), (2, 1)].map(|(index, peer)| attach(&folder, index, peer));
    // The switch learns where both are.
    stuck.set(registers::SEND, 1);
    sender.set(registers::SEND, 1);
    let sent = |nic| folder.port_counter(nic, "frames_in");
    eventually("the first frames", || sent("nic0") + sent("nic1") == 2);

    let (msix, has_begun) = (stuck.capability(MSIX), stuck.give_eventfd(0));
    stuck.write(CONFIG_SPACE, msix + 2, 2, MSIX_ENABLE);
    thread::scope(|scope| {
        scope.spawn(|| stuck.set(registers::WAIT, FLAG));
        eventually("the call", || has_begun.read().is_ok());
        sender.set(registers::SEND, FRAMES);
        bystander.set(registers::SEND, 1);
        assert_eq!(sender.get(registers::SCRATCH), 0);
        let (held_back, unhindered) = (sent("nic1") - 1, sent("nic2"));
        ram.write_all_at(&[1], FLAG).unwrap();
        assert!(held_back <= MOST_WAITING && unhindered == 1, "{held_back}, {unhindered}");
    });

    eventually("all frames", || folder.port_counter("nic0", "frames_out") == FRAMES + 1);
    assert_eq!(folder.port_counter("nic0", "dropped"), 0);
    assert!(!server.log().contains("crashed"));
}
