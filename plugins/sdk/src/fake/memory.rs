//! Guest memory.

/// The bus address of the first byte. Nothing is mapped below it.
const START: u64 = 1 << 32;
const PAGE_SIZE: usize = 4096;

/// Only what has been allocated is mapped.
#[derive(Default)]
pub struct Memory(Vec<u8>);

impl Memory {
    /// Maps whole pages of zeros, and returns the bus address of the first.
    pub fn allocate(&mut self, size: usize) -> u64 {
        let start = self.0.len();
        self.0.resize(start + size.next_multiple_of(PAGE_SIZE), 0);
        START + start as u64
    }

    pub fn get(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.0.get(offset(address)?..)?.get(..length)
    }

    pub fn get_mut(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        self.0.get_mut(offset(address)?..)?.get_mut(..length)
    }

    /// Panics where it is not mapped.
    pub fn read(&self, address: u64, length: usize) -> &[u8] {
        self.get(address, length).expect("the test reads memory that it has allocated")
    }

    /// Panics where it is not mapped.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        let place = self.get_mut(address, bytes.len());
        place.expect("the test writes memory that it has allocated").copy_from_slice(bytes);
    }
}

fn offset(address: u64) -> Option<usize> {
    address.checked_sub(START)?.try_into().ok()
}
