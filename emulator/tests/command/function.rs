//! Stands in for QEMU, in front of the plugin in `plugins/test-device`.

use std::fs::File;
use std::os::fd::AsRawFd;

use vfio_bindings::bindings::vfio::{
    VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_EVENTFD, VFIO_PCI_CONFIG_REGION_INDEX,
    VFIO_PCI_MSIX_IRQ_INDEX,
};
use vfio_user::Client;
use vmm_sys_util::eventfd::{EFD_NONBLOCK, EventFd};

use crate::support::Folder;

#[path = "../../../plugins/test-device/src/registers.rs"]
pub mod registers;

pub const TEST_NIC: &str =
    concat!("[[nic]]\nname = 'nic0'\ndevice = '", env!("PLUGIN_DIR"), "/test_device.wasm'\n");

pub const CONFIG_SPACE: u32 = VFIO_PCI_CONFIG_REGION_INDEX;
pub const COMMAND: u64 = 0x04;
pub const BUS_MASTER: u64 = 1 << 2;

pub struct Function(pub Client);

impl Function {
    pub fn connect(folder: &Folder) -> Self {
        Self::connect_to(folder, "nic0")
    }

    pub fn connect_to(folder: &Folder, nic: &str) -> Self {
        Self(Client::new(&folder.path(format!("{nic}.sock"))).unwrap())
    }

    pub fn read(&mut self, region: u32, offset: u64, size: usize) -> u64 {
        let mut bytes = [0; 8];
        self.0.region_read(region, offset, &mut bytes[..size]).unwrap();
        u64::from_le_bytes(bytes)
    }

    pub fn write(&mut self, region: u32, offset: u64, size: usize, value: u64) {
        self.0.region_write(region, offset, &value.to_le_bytes()[..size]).unwrap();
    }

    pub fn get(&mut self, register: u64) -> u64 {
        self.read(0, register, 8)
    }

    pub fn set(&mut self, register: u64, value: u64) {
        self.write(0, register, 8, value);
    }

    /// The id and offset of each.
    pub fn capabilities(&mut self) -> Vec<(u64, u64)> {
        let mut found = Vec::new();
        let mut offset = self.read(CONFIG_SPACE, 0x34, 1);
        while offset != 0 {
            found.push((self.read(CONFIG_SPACE, offset, 1), offset));
            offset = self.read(CONFIG_SPACE, offset + 1, 1);
        }
        found
    }

    pub fn capability(&mut self, id: u64) -> u64 {
        self.capabilities().into_iter().find(|found| found.0 == id).unwrap().1
    }

    pub fn become_bus_master(&mut self) {
        self.write(CONFIG_SPACE, COMMAND, 2, BUS_MASTER);
    }

    pub fn map(&mut self, address: u64, ram: &File) {
        self.0.dma_map(0, address, ram.metadata().unwrap().len(), ram.as_raw_fd()).unwrap();
    }

    /// As QEMU does when a vector is first unmasked.
    pub fn give_eventfd(&mut self, vector: u32) -> EventFd {
        let eventfd = EventFd::new(EFD_NONBLOCK).unwrap();
        let flags = VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER;
        self.0.set_irqs(VFIO_PCI_MSIX_IRQ_INDEX, flags, vector, 1, &[eventfd.as_raw_fd()]).unwrap();
        eventfd
    }
}
