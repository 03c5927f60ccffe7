//! A physical function's vendor capability: the gateway through which mstflint and its siblings
//! reach the chip's registers.
//!
//! There is no chip, so its registers read as those of a card that has locked them, and the tools
//! refuse it. Without the capability Linux warns, and without these spaces the tools crash.

use wasmnic_plugin::device::CapabilityAccess;

const SIZE: u8 = 0x18;

const CONTROL: u8 = 0x04;
const COUNTER: u8 = 0x08;
const SEMAPHORE: u8 = 0x0c;
const ADDRESS: u8 = 0x10;
const DATA: u8 = 0x14;

/// In `CONTROL`, above the space's number.
const SPACE_EXISTS: u32 = 1 << 29;
/// In `ADDRESS`. It asks for a write, and turns over when the access is done.
const FLAG: u32 = 1 << 31;

const COMMANDS: u16 = 0x1;
const REGISTERS: u16 = 0x2;
const SEMAPHORES: u16 = 0xa;

const LOCKED: u32 = 0xbad0_cafe;

#[derive(Default)]
pub struct Gateway {
    space: u16,
    /// Gives each user a ticket of its own for the semaphore.
    counter: u32,
    semaphore: u32,
    address: u32,
    data: u32,
    /// The space of that name. Linux takes one of them before it resets the firmware.
    semaphores: [u32; 16],
}

/// The capability after its id and its link.
pub fn declaration() -> Vec<u8> {
    let mut body = vec![0; usize::from(SIZE) - 2];
    body[0] = SIZE;
    body
}

/// Only a free semaphore can be taken, and 0 frees it.
fn offer(semaphore: &mut u32, ticket: u32) {
    if *semaphore == 0 || ticket == 0 {
        *semaphore = ticket;
    }
}

impl Gateway {
    pub fn read(&mut self, CapabilityAccess { offset, .. }: CapabilityAccess) -> u32 {
        let register = match offset - offset % 4 {
            CONTROL => {
                let exists = matches!(self.space, COMMANDS | REGISTERS | SEMAPHORES);
                u32::from(self.space) | if exists { SPACE_EXISTS } else { 0 }
            }
            COUNTER => {
                self.counter = self.counter % u32::MAX + 1;
                self.counter
            }
            SEMAPHORE => self.semaphore,
            ADDRESS => self.address,
            _ => self.data,
        };
        register >> (u8::BITS * u32::from(offset % 4))
    }

    pub fn write(&mut self, access: CapabilityAccess, value: u32) {
        match (access.offset, access.size) {
            (CONTROL, 2..) => self.space = value as u16,
            (SEMAPHORE, 4) => offer(&mut self.semaphore, value),
            (ADDRESS, 4) => self.access(value),
            (DATA, 4) => self.data = value,
            _ => {}
        }
    }

    fn access(&mut self, address: u32) {
        let semaphore = self.semaphores.get_mut((address & !FLAG) as usize / 4);
        match (semaphore.filter(|_| self.space == SEMAPHORES), address & FLAG != 0) {
            (Some(semaphore), true) => offer(semaphore, self.data),
            (Some(semaphore), false) => self.data = *semaphore,
            (None, true) => {}
            (None, false) => self.data = LOCKED,
        }
        self.address = address ^ FLAG;
    }
}
