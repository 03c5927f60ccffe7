//! What a guest does to its NIC. Work that an access asks for waits for the next round.

use std::time::Duration;

use super::function::Nic;
use crate::journal::entry::{NicInput, Output};
use crate::memory::GuestMemory;
use crate::wit::{CapabilityAccess, PciFunction};

impl Nic {
    pub fn pci_function(&self) -> &PciFunction {
        &self.function
    }

    pub fn memory(&mut self) -> &mut GuestMemory {
        self.hardware.memory()
    }

    /// Sets what raises an MSI-X vector. It is called under the NIC's lock.
    pub fn on_interrupt(&mut self, raise: Box<dyn FnMut(u16) + Send>) {
        self.hardware.on_interrupt(raise);
    }

    /// An access outside the BAR, or of a size that the bus lacks, reads as all ones.
    pub fn read_bar(&mut self, now: Duration, bar: u8, offset: u64, data: &mut [u8]) {
        let size = data.len() as u32;
        let _turn = self.take_input(now, || NicInput::ReadBar { bar, offset, size });
        self.answer_read(now, bar, offset, data);
        let value = || data.iter().rfold(0, |all, &byte| all << u8::BITS | u64::from(byte));
        self.hardware.tape().output(|| Output::Answer(value()));
    }

    fn answer_read(&mut self, now: Duration, bar: u8, offset: u64, data: &mut [u8]) {
        data.fill(0xff);
        let Some(size) = self.decode(bar, offset, data.len()) else { return };
        if let Some(address) = self.hardware.backed_bar().locate(bar, offset, size) {
            _ = self.memory().read(address, data);
            return;
        }
        self.with_plugins(now, |plugins, hardware| {
            plugins.device.read(hardware, bar, offset, size)
        })
        .inspect(|value| data.copy_from_slice(&value.to_le_bytes()[..size.into()]));
    }

    pub fn write_bar(&mut self, now: Duration, bar: u8, offset: u64, data: &[u8]) {
        let input = || NicInput::WriteBar { bar, offset, bytes: data.to_vec().into() };
        let _turn = self.take_input(now, input);
        let Some(size) = self.decode(bar, offset, data.len()) else { return };
        if let Some(address) = self.hardware.backed_bar().locate(bar, offset, size) {
            _ = self.memory().write(address, data);
            return;
        }
        let mut value = [0; 8];
        value[..data.len()].copy_from_slice(data);
        self.with_plugins(now, |plugins, hardware| {
            plugins.device.write(hardware, bar, offset, size, u64::from_le_bytes(value))
        });
    }

    /// `None` if the bytes are those that the PCI function declares.
    pub fn read_capability(&mut self, now: Duration, access: CapabilityAccess) -> Option<u32> {
        let CapabilityAccess { capability, offset, size } = access;
        let _turn = self.take_input(now, || NicInput::ReadCapability { capability, offset, size });
        self.with_plugins(now, |plugins, hardware| {
            plugins.device.read_capability(hardware, access)
        })?
        .inspect(|&value| self.hardware.tape().output(|| Output::Answer(value.into())))
    }

    pub fn write_capability(&mut self, now: Duration, access: CapabilityAccess, value: u32) {
        let CapabilityAccess { capability, offset, size } = access;
        let input = || NicInput::WriteCapability { capability, offset, size, value };
        let _turn = self.take_input(now, input);
        self.with_plugins(now, |plugins, hardware| {
            plugins.device.write_capability(hardware, access, value)
        });
    }

    /// The size of an access that the bus can carry, and that lies in a BAR.
    fn decode(&mut self, bar: u8, offset: u64, size: usize) -> Option<u8> {
        let found = self.function.bars.iter().find(|found| found.index == bar);
        let is_decoded = matches!(size, 1 | 2 | 4 | 8)
            && found.is_some_and(|bar| offset <= bar.size - size as u64);
        if !is_decoded {
            let diagnostics = self.hardware.diagnostics();
            diagnostics.warn(format_args!("ignored {size} bytes at {offset:#x} in BAR {bar}"));
        }
        is_decoded.then_some(size as u8)
    }
}
