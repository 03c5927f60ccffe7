//! The PCI function: configuration space, interrupts, DMA and resets. Offsets and bits are written
//! out again here, from the specification, so that a slip in the emulator's own table shows.

use std::os::unix::fs::FileExt;

use vmm_sys_util::eventfd::EventFd;

use crate::function::{COMMAND, CONFIG_SPACE, Function, TEST_NIC, registers};
use crate::support::{CONFIG, Folder, Server, blank_ram, eventually};

const EXPRESS: u64 = 0x10;
const MSIX: u64 = 0x11;
const VENDOR_SPECIFIC: u64 = 0x09;

const MSIX_ENABLE: u64 = 1 << 15;
const MSIX_FUNCTION_MASK: u64 = 1 << 14;

fn attach() -> (Function, Server, Folder) {
    let folder = Folder::with_config(TEST_NIC);
    let server = folder.serve(&[CONFIG]);
    (Function::connect(&folder), server, folder)
}

impl Function {
    fn control_msix(&mut self, bits: u64) {
        let msix = self.capability(MSIX);
        self.write(CONFIG_SPACE, msix + 2, 2, bits);
    }

    fn pending_vectors(&mut self) -> Vec<u64> {
        let msix = self.capability(MSIX);
        let place = self.read(CONFIG_SPACE, msix + 8, 4);
        let words = [0, 8].map(|word| self.read(place as u32 & 7, (place & !7) + word, 8));
        (0..128).filter(|vector| words[*vector as usize / 64] >> (vector % 64) & 1 == 1).collect()
    }

    fn function_level_reset(&mut self) {
        let express = self.capability(EXPRESS);
        assert_ne!(self.read(CONFIG_SPACE, express + 4, 4) & 1 << 28, 0);
        self.write(CONFIG_SPACE, express + 8, 2, 1 << 15);
        assert_eq!(self.read(CONFIG_SPACE, express + 8, 2) & 1 << 15, 0);
    }
}

fn interrupts(eventfd: &EventFd) -> u64 {
    eventfd.read().unwrap_or(0)
}

#[test]
fn the_header_shows_what_the_plugin_declared_and_is_read_only() {
    let (mut function, _server, _folder) = attach();
    for (offset, value) in
        [(0x00, 0x5678_1234), (0x08, 0x0200_0007), (0x2c, 0xdef0_9abc), (0x100, 0)]
    {
        function.write(CONFIG_SPACE, offset, 4, !value);
        assert_eq!(function.read(CONFIG_SPACE, offset, 4), value);
    }
    assert_eq!(function.read(CONFIG_SPACE, 0xffe, 4), 0xffff_0000);
}

#[test]
fn bars_tell_their_size_and_type() {
    let (mut function, _server, _folder) = attach();
    for (index, size, type_bits) in
        [(0, 0x1000, 0b0100), (2, 8 << 30, 0b1100), (4, 0x1_0000, 0b0100)]
    {
        let register = 0x10 + 4 * u64::from(index);
        function.write(CONFIG_SPACE, register, 8, u64::MAX);
        assert_eq!(function.read(CONFIG_SPACE, register, 8), !(size - 1) | type_bits);
        assert_eq!(function.0.region(index).unwrap().size, size);
    }
}

#[test]
fn the_vendors_capabilities_follow_the_standard_ones() {
    let (mut function, _server, _folder) = attach();
    let (ids, offsets): (Vec<_>, Vec<_>) = function.capabilities().into_iter().unzip();
    assert_eq!(ids, [EXPRESS, MSIX, VENDOR_SPECIFIC, VENDOR_SPECIFIC]);
    assert!(offsets.iter().all(|offset| offset % 4 == 0));
    assert_eq!(function.read(CONFIG_SPACE, offsets[1] + 2, 2), 70 - 1);
    assert_eq!(function.read(CONFIG_SPACE, offsets[2] + 2, 3), 0xbb_aa_05);
    assert_eq!(function.read(CONFIG_SPACE, offsets[3] + 2, 2), 0xcc_04);
}

#[test]
fn an_interrupt_waits_for_its_eventfd() {
    let (mut function, _server, _folder) = attach();
    function.control_msix(MSIX_ENABLE);
    for vector in [3, 69, 69] {
        function.set(registers::RAISE, vector);
    }
    assert_eq!(function.pending_vectors(), [3, 69]);

    let eventfd = function.give_eventfd(69);
    assert_eq!((interrupts(&eventfd), function.pending_vectors()), (1, vec![3]));
    function.set(registers::RAISE, 69);
    assert_eq!((interrupts(&eventfd), function.pending_vectors()), (1, vec![3]));
}

#[test]
fn an_interrupt_waits_for_the_function_mask() {
    let (mut function, _server, _folder) = attach();
    let eventfd = function.give_eventfd(1);
    function.control_msix(MSIX_ENABLE | MSIX_FUNCTION_MASK);
    function.set(registers::RAISE, 1);
    assert_eq!((interrupts(&eventfd), function.pending_vectors()), (0, vec![1]));
    function.control_msix(MSIX_ENABLE);
    assert_eq!((interrupts(&eventfd), function.pending_vectors()), (1, vec![]));
}

#[test]
fn an_earlier_deadline_wakes_the_sleeping_event_loop() {
    let (mut function, _server, _folder) = attach();
    let eventfd = function.give_eventfd(0);
    function.control_msix(MSIX_ENABLE);
    let (hour, millisecond) = (3_600_000_000_000, 1_000_000);
    for _ in 0..3 {
        function.set(registers::RAISE_LATER, hour);
        function.set(registers::RAISE_LATER, 5 * millisecond);
        eventually("the timer fires", || interrupts(&eventfd) == 1);
    }
}

#[test]
fn dma_needs_a_map_and_the_bus_master_bit() {
    let (mut function, _server, _folder) = attach();
    let ram = blank_ram(0x2000);
    ram.write_all_at(&42u32.to_le_bytes(), 0x1004).unwrap();
    function.map(0x10_0000, &ram);
    function.set(registers::SCRATCH, 0x10_1004);
    assert_eq!(function.get(registers::PEEK), u64::MAX);
    function.become_bus_master();
    assert_eq!(function.get(registers::PEEK), 42);
    function.0.dma_unmap(0x10_1000, 0x8000).unwrap();
    assert_eq!(function.get(registers::PEEK), u64::MAX);
}

#[test]
fn a_reset_clears_the_device_and_keeps_maps_and_eventfds() {
    let reboot: fn(&mut Function) = |function| function.0.reset().unwrap();
    for reset in [reboot, Function::function_level_reset] {
        let (mut function, _server, _folder) = attach();
        let ram = blank_ram(0x1000);
        ram.write_all_at(&[42], 0).unwrap();
        function.map(0, &ram);
        function.become_bus_master();
        function.control_msix(MSIX_ENABLE);
        let eventfd = function.give_eventfd(0);
        function.set(registers::SCRATCH, 8);
        function.set(registers::RAISE, 5);

        reset(&mut function);
        assert_eq!(function.read(CONFIG_SPACE, COMMAND, 2), 0);
        assert_eq!(function.get(registers::SCRATCH), 0);
        assert_eq!(function.get(registers::PEEK), u64::MAX);
        assert!(function.pending_vectors().is_empty());

        function.become_bus_master();
        function.control_msix(MSIX_ENABLE);
        function.set(registers::RAISE, 0);
        assert_eq!((function.get(registers::PEEK), interrupts(&eventfd)), (42, 1));
    }
}

#[test]
fn ram_counts_as_unshared_only_if_all_of_it_stays_blank() {
    for (last_byte, verdict) in [(0, "Add `share=on`"), (1, "guest RAM is shared")] {
        let (mut function, server, _folder) = attach();
        let nodes = [blank_ram(1 << 20), blank_ram(1 << 20)];
        function.map(0, &nodes[0]);
        function.map(1 << 20, &nodes[1]);
        function.0.reset().unwrap();
        nodes[1].write_all_at(&[last_byte], (1 << 20) - 1).unwrap();
        function.become_bus_master();
        function.set(registers::SCRATCH, 0);
        server.await_log(verdict, 1);
    }
}
