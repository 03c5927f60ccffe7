//! Stands in for QEMU at a NIC's vfio-user socket.
//!
//! The client of the `vfio_user` crate waits for a reply to each write. QEMU posts them.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use vfio_bindings::bindings::vfio::{
    VFIO_DMA_MAP_FLAG_READ, VFIO_DMA_MAP_FLAG_WRITE, VFIO_IRQ_SET_ACTION_TRIGGER,
    VFIO_IRQ_SET_DATA_EVENTFD, VFIO_PCI_CONFIG_REGION_INDEX as CONFIG_SPACE,
    VFIO_PCI_MSIX_IRQ_INDEX,
};
use vfio_user::Command;
use vmm_sys_util::eventfd::{EFD_CLOEXEC, EventFd};
use vmm_sys_util::poll::PollContext;
use vmm_sys_util::sock_ctrl_msg::ScmSocket;

use crate::ram::Ram;

/// An id and a command of 16 bits each, and a size, flags and an error number of 32.
const HEADER: usize = 16;
const NO_REPLY: u32 = 1 << 4;
const ERROR: u32 = 1 << 5;
/// Far longer than QEMU's, so that a stall can be measured.
const PATIENCE: Duration = Duration::from_secs(60);

const COMMAND_REGISTER: u64 = 0x04;
const MEMORY_AND_BUS_MASTER: u16 = 0b110;
const FIRST_CAPABILITY: u64 = 0x34;
const MSIX_CAPABILITY: u8 = 0x11;
const MSIX_CONTROL: u64 = 2;
const MSIX_ENABLE: u16 = 1 << 15;

pub(crate) struct Socket {
    stream: UnixStream,
    /// Of vector 0, which is the only one that this driver uses.
    interrupt: EventFd,
    sleeper: PollContext<()>,
}

impl Socket {
    pub fn connect(path: &Path, ram: &Ram) -> Self {
        let stream = UnixStream::connect(path).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (interrupt, sleeper) =
            (EventFd::new(EFD_CLOEXEC).unwrap(), PollContext::new().unwrap());
        sleeper.add(&interrupt, ()).unwrap();
        let socket = Self { stream, interrupt, sleeper };
        let version = [0, 0].map(u16::to_le_bytes);
        socket.call(Command::Version, &[version.as_flattened(), b"{\"capabilities\":{}}\0"], &[]);
        socket.map(ram);
        socket.give_eventfd();
        socket.enable();
        socket
    }

    fn map(&self, ram: &Ram) {
        let (length, flags) = (32, VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE);
        let (offset, address) = (0, 0);
        let start = [length, flags].map(u32::to_le_bytes);
        let range = [offset, address, Ram::SIZE].map(u64::to_le_bytes);
        let body = [start.as_flattened(), range.as_flattened()];
        self.call(Command::DmaMap, &body, &[ram.file().as_raw_fd()]);
    }

    fn give_eventfd(&self) {
        let (length, flags) = (20, VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER);
        let (first, count) = (0, 1);
        let body = [length, flags, VFIO_PCI_MSIX_IRQ_INDEX, first, count].map(u32::to_le_bytes);
        self.call(Command::SetIrqs, &[body.as_flattened()], &[self.interrupt.as_raw_fd()]);
    }

    /// Turns DMA and interrupts on.
    fn enable(&self) {
        let byte_at = |offset| self.read::<1>(CONFIG_SPACE, offset)[0];
        let mut capability = byte_at(FIRST_CAPABILITY).into();
        while byte_at(capability) != MSIX_CAPABILITY {
            capability = byte_at(capability + 1).into();
            assert_ne!(capability, 0, "the function has no MSI-X");
        }
        self.write(CONFIG_SPACE, capability + MSIX_CONTROL, &MSIX_ENABLE.to_le_bytes());
        self.write(CONFIG_SPACE, COMMAND_REGISTER, &MEMORY_AND_BUS_MASTER.to_le_bytes());
    }

    pub fn reset(&self) {
        self.call(Command::DeviceReset, &[], &[]);
        self.enable();
    }

    pub fn await_interrupt(&self, patience: Duration) {
        // The call counts whole milliseconds, and with none it would not sleep.
        let came = self.sleeper.wait_timeout(patience + Duration::from_millis(1)).unwrap();
        if came.iter().next().is_some() {
            self.interrupt.read().unwrap();
        }
    }

    pub fn read<const N: usize>(&self, region: u32, offset: u64) -> [u8; N] {
        *self.call(Command::RegionRead, &[&access(region, offset, N)], &[]).last_chunk().unwrap()
    }

    pub fn write(&self, region: u32, offset: u64, data: &[u8]) {
        let body = [&access(region, offset, data.len()), data];
        (&self.stream).write_all(&message(Command::RegionWrite, NO_REPLY, &body)).unwrap();
    }

    /// Returns the body of the reply.
    fn call(&self, command: Command, body: &[&[u8]], files: &[RawFd]) -> Vec<u8> {
        let request = message(command, 0, body);
        assert_eq!(self.stream.send_with_fds(&[&request[..]], files).unwrap(), request.len());
        let mut header = [[0; 4]; HEADER / 4];
        (&self.stream).read_exact(header.as_flattened_mut()).expect("the server gave no reply");
        let [_, size, flags, errno] = header.map(u32::from_le_bytes);
        assert_eq!(flags & ERROR, 0, "the server refused {command:?} with error {errno}");
        let mut reply = vec![0; size as usize - HEADER];
        (&self.stream).read_exact(&mut reply).unwrap();
        reply
    }
}

fn access(region: u32, offset: u64, size: usize) -> Vec<u8> {
    [&offset.to_le_bytes()[..], &region.to_le_bytes(), &(size as u32).to_le_bytes()].concat()
}

/// Its id is 0, since only one reply is ever awaited.
fn message(command: Command, flags: u32, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    let start = [0, command as u16].map(u16::to_le_bytes);
    let rest = [(HEADER + body.len()) as u32, flags, 0].map(u32::to_le_bytes);
    [start.as_flattened(), rest.as_flattened(), &body].concat()
}
