//! The first pair of Ethernet rings.

use hns_layout::ethernet_opcode::CFG_PROMISC_MODE;
use hns_layout::{promisc_cfg_cmd, rxd, txd};

use super::driver::Hns;
use crate::ram::PAGE;

pub const BUFFER_SIZE: usize = 2048;

const REGISTERS: u64 = 0x8_0000;
/// Not a power of two.
const DESCRIPTORS: u64 = 24;

pub struct Rings {
    sends: u64,
    receives: u64,
    sent: u64,
    received: u64,
}

impl Hns {
    /// They get every frame.
    pub fn open_rings(&self) -> Rings {
        let [sends, receives] = [(); _].map(|()| self.ram.allocate(PAGE));
        for index in 0..DESCRIPTORS {
            let buffer = self.ram.allocate(BUFFER_SIZE as u64);
            self.ram.write(descriptor(receives, index), &buffer.to_le_bytes());
        }
        let length = DESCRIPTORS / 8 - 1;
        for (register, value) in
            [(0, receives), (8, length), (0xc, 2), (0x40, sends), (0x48, length), (0x90, 1)]
        {
            self.write(REGISTERS + register, value as u32);
        }
        self.set(CFG_PROMISC_MODE, |it| {
            promisc_cfg_cmd::UC_RX_EN.set(it, true);
            promisc_cfg_cmd::MC_RX_EN.set(it, true);
        });
        Rings { sends, receives, sent: 0, received: 0 }
    }
}

impl Rings {
    /// `edit` gets the frame's one descriptor.
    pub fn send(&mut self, hns: &Hns, frame: &[u8], edit: impl FnOnce(&mut [u8])) {
        let (buffer, mut entry) = (hns.ram.allocate(frame.len() as u64), [0; txd::SIZE]);
        hns.ram.write(buffer, frame);
        txd::ADDR.set(&mut entry, buffer);
        txd::SEND_SIZE.set(&mut entry, frame.len() as u16);
        txd::FE.set(&mut entry, true);
        txd::VLD.set(&mut entry, true);
        edit(&mut entry);
        hns.ram.write(descriptor(self.sends, self.sent), &entry);
        self.sent += 1;
        hns.write(REGISTERS + 0x58, 1);
    }

    /// The next frame, as its buffers hold it. They go back to the device.
    pub fn take(&mut self, hns: &Hns) -> Option<Vec<Vec<u8>>> {
        let mut pieces = Vec::new();
        loop {
            let address = descriptor(self.receives, self.received);
            let mut entry: [u8; rxd::SIZE] = hns.ram.read(address);
            rxd::VLD.get(&entry).then_some(())?;
            pieces.push(
                hns.ram.read_vec(rxd::ADDR.get(&entry), rxd::SIZE_IN_BUFFER.get(&entry).into()),
            );
            rxd::VLD.set(&mut entry, false);
            hns.ram.write(address, &entry);
            self.received += 1;
            hns.write(REGISTERS + 0x1c, 1);
            if rxd::FE.get(&entry) {
                return Some(pieces);
            }
        }
    }
}

fn descriptor(ring: u64, position: u64) -> u64 {
    ring + position % DESCRIPTORS * txd::SIZE as u64
}
