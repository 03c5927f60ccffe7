//! MSI-X vectors.
//!
//! QEMU emulates the vector table, and hands over a vector's eventfd when the guest first unmasks
//! it. From then on QEMU holds back what that vector's own mask bit covers. Earlier interrupts, and
//! those under the function mask, wait here.

use std::fs::File;
use std::io::Write;

/// Of the BAR with the table and the pending bit array: enough for the most vectors that MSI-X allows.
pub const BAR_SIZE: u64 = 0x1_0000;
pub const TABLE_OFFSET: u64 = 0;
pub const PENDING_BITS_OFFSET: u64 = 0x8000;

pub struct Interrupts {
    vectors: Vec<Vector>,
    /// MSI-X is on, and the function mask is off.
    is_open: bool,
}

#[derive(Default)]
struct Vector {
    eventfd: Option<File>,
    is_pending: bool,
}

impl Interrupts {
    pub fn new(count: u16) -> Self {
        Self { vectors: (0..count).map(|_| Vector::default()).collect(), is_open: false }
    }

    pub fn raise(&mut self, vector: u16) {
        if let Some(vector) = self.vectors.get_mut(usize::from(vector)) {
            vector.is_pending = true;
            if self.is_open {
                vector.deliver();
            }
        }
    }

    pub fn set_open(&mut self, is_open: bool) {
        self.is_open = is_open;
        self.deliver_pending();
    }

    /// Gives `count` vectors new eventfds. Those for which there is none lose theirs.
    pub fn connect(&mut self, first: usize, count: usize, eventfds: Vec<File>) {
        let mut eventfds = eventfds.into_iter();
        for vector in self.vectors.iter_mut().skip(first).take(count) {
            vector.eventfd = eventfds.next();
        }
        self.deliver_pending();
    }

    pub fn disconnect_all(&mut self) {
        self.connect(0, self.vectors.len(), Vec::new());
    }

    pub fn forget_pending(&mut self) {
        self.vectors.iter_mut().for_each(|vector| vector.is_pending = false);
    }

    /// Everything but the pending bits reads as zero.
    pub fn read_bar(&self, offset: u64, data: &mut [u8]) {
        data.fill(0);
        let Some(first_byte) = offset.checked_sub(PENDING_BITS_OFFSET) else { return };
        for (byte, vectors) in data.iter_mut().zip(self.vectors.chunks(8).skip(first_byte as usize))
        {
            *byte = vectors.iter().rfold(0, |bits, vector| bits << 1 | u8::from(vector.is_pending));
        }
    }

    fn deliver_pending(&mut self) {
        if self.is_open {
            self.vectors.iter_mut().filter(|vector| vector.is_pending).for_each(Vector::deliver);
        }
    }
}

impl Vector {
    fn deliver(&mut self) {
        if let Some(eventfd) = &mut self.eventfd {
            // This fails only when the counter is full, and then an interrupt is waiting anyway.
            _ = eventfd.write(&1u64.to_ne_bytes());
            self.is_pending = false;
        }
    }
}
