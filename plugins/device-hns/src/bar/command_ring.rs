//! A command ring. The driver polls its consumer index, and finds the answers in place.

use firmware::timer::AT_ONCE;
use hns_layout::cmq_desc;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use crate::base::command::Command;

pub const ADDRESS_LOW: u32 = 0x00;
const ADDRESS_HIGH: u32 = 0x04;
/// In units of 8 descriptors. Ethernet's driver keeps a flag of its own in the upper half.
const DEPTH: u32 = 0x08;
const PRODUCER: u32 = 0x10;
const CONSUMER: u32 = 0x14;
pub const REGISTERS: u32 = 0x18;

const DEPTH_UNIT: u32 = 8;
/// Of one command.
const MOST_DESCRIPTORS: u32 = 64;

#[derive(Default)]
pub struct CommandRing {
    registers: [u32; REGISTERS as usize / 4],
    /// A fault holds the next command up, and is not asked about it again.
    held_until: Option<Instant>,
}

impl CommandRing {
    pub fn read(&self, register: u32) -> u32 {
        self.registers[register as usize / 4]
    }

    pub fn write(&mut self, register: u32, value: u32) {
        self.registers[register as usize / 4] = value;
        // Linux clears the indices one by one, and what lies between them is no command.
        if register == ADDRESS_LOW {
            self.registers[PRODUCER as usize / 4..].fill(0);
            self.held_until = None;
        }
    }

    fn depth(&self) -> u32 {
        u32::from(self.read(DEPTH) as u16) * DEPTH_UNIT
    }

    #[inline]
    fn posted(&self) -> u32 {
        let (producer, consumer) = (self.read(PRODUCER), self.read(CONSUMER));
        if producer == consumer || producer.max(consumer) >= self.depth() {
            return 0;
        }
        (producer + self.depth() - consumer) % self.depth()
    }

    /// When it has a command to give.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        let due = self.held_until.unwrap_or(AT_ONCE);
        (self.posted() > 0 && due < Instant::MAX).then_some(due)
    }

    pub fn hold_until(&mut self, deadline: Instant) {
        self.held_until = Some(deadline);
    }

    /// The command that is due, and whether it has been held.
    pub fn next(&mut self, host: &mut dyn Host) -> Option<(Command, bool)> {
        self.deadline().filter(|&due| due <= host.now())?;
        let read =
            |position| host.read(self.address(position), cmq_desc::SIZE as u32)?.try_into().ok();
        let posted: Option<Vec<_>> = (0..self.posted().min(MOST_DESCRIPTORS)).map(read).collect();
        let Some(posted) = posted else {
            let message =
                format!("the command ring at {:#x} is not in shared guest memory", self.address(0));
            host.report(Rule::UnmappedDma, &message);
            self.hold_until(Instant::MAX);
            return None;
        };
        Some((Command::first_of(&posted), self.held_until.take().is_some()))
    }

    pub fn answer(&mut self, host: &mut dyn Host, command: &Command) {
        for descriptor in command.descriptors() {
            host.write(self.address(0), descriptor);
            self.registers[CONSUMER as usize / 4] = (self.read(CONSUMER) + 1) % self.depth();
        }
    }

    /// Of the descriptor that lies so many past the consumer.
    fn address(&self, position: u32) -> u64 {
        let start =
            u64::from(self.read(ADDRESS_HIGH)) << u32::BITS | u64::from(self.read(ADDRESS_LOW));
        let index = (self.read(CONSUMER) + position) % self.depth();
        start.wrapping_add(u64::from(index) * cmq_desc::SIZE as u64)
    }
}
