//! What stands in for guest RAM.

use std::cell::Cell;
use std::fs::File;

use rustix::fs::{MemfdFlags, memfd_create};
use wasmnic::GuestMemory;

pub const PAGE: u64 = 4096;

pub struct Ram {
    file: File,
    view: GuestMemory,
    free: Cell<u64>,
}

impl Ram {
    pub(crate) const SIZE: u64 = 1 << 30;

    pub(crate) fn new() -> Self {
        let file = File::from(memfd_create("ram", MemfdFlags::CLOEXEC).unwrap());
        file.set_len(Self::SIZE).unwrap();
        let mut view = GuestMemory::default();
        view.map(0, Self::SIZE, file.try_clone().unwrap(), 0, true).unwrap();
        Self { file, view, free: Cell::new(PAGE) }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Shows a device the RAM from `offset` on, at the bus address `address`.
    pub fn share(&self, memory: &mut GuestMemory, address: u64, offset: u64) {
        memory
            .map(address, Self::SIZE - offset, self.file.try_clone().unwrap(), offset, true)
            .unwrap();
    }

    /// Whole pages of zeros, which are never freed.
    pub fn allocate(&self, size: u64) -> u64 {
        let address = self.free.replace(self.free.get() + size.next_multiple_of(PAGE));
        assert!(self.free.get() <= Self::SIZE, "the RAM is used up");
        address
    }

    /// Room for a doorbell record at an odd place in its page, as drivers pack them.
    pub(crate) fn allocate_with_record(&self, size: u64) -> (u64, u64) {
        let address = self.allocate(size + 64);
        (address, address + size)
    }

    #[inline]
    pub fn write(&self, address: u64, data: &[u8]) {
        self.view.write(address, data).unwrap();
    }

    #[inline]
    pub fn read<const N: usize>(&self, address: u64) -> [u8; N] {
        let mut data = [0; N];
        self.view.read(address, &mut data).unwrap();
        data
    }

    #[inline]
    pub fn read_into(&self, address: u64, data: &mut [u8]) {
        self.view.read(address, data).unwrap();
    }

    pub fn read_vec(&self, address: u64, length: usize) -> Vec<u8> {
        let mut data = vec![0; length];
        self.view.read(address, &mut data).unwrap();
        data
    }
}

pub(crate) fn page_list(address: u64, size: u64) -> Vec<u8> {
    (address..address + size).step_by(PAGE as usize).flat_map(u64::to_be_bytes).collect()
}
