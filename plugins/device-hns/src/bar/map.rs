//! What lies where in BAR 2.

use firmware::fault::Faults;
use firmware::timer::earlier;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::{Instant, Progress};

use super::command_ring::{self, CommandRing};
use super::dispatch;
use super::mailbox::Mailbox;
use super::reset::{self, Cause, Resets};
use crate::base::number::{Eqn, Qpn};
use crate::base::{limits, vectors};
use crate::function::Function;

pub const DOORBELL: u32 = 0x230;
const EQ_DOORBELL: u32 = 0x238;
const ROCE_COMMANDS: u32 = 0x7000;
const EQ_ENABLES: u32 = 0x1_300c;
const RING_VECTORS: u32 = 0x2_0000;
const ETHERNET_COMMANDS: u32 = 0x2_7000;
const RINGS: u32 = 0x8_0000;
const RING_REGISTERS: u32 = 0x200;
const WORD: u32 = 4;

enum Place {
    RoceCommands(u32),
    EthernetCommands(u32),
    EqEnable(Eqn),
    RingVector(u16),
    Rings(usize, u32),
    /// What is not of the resets has no effect, and reads as zero.
    Other,
}

fn place(offset: u32) -> Place {
    let within = |start: u32, length: u32| offset.checked_sub(start).filter(|&it| it < length);
    if let Some(it) = within(RINGS, u32::from(limits::RING_PAIRS) * RING_REGISTERS) {
        Place::Rings((it / RING_REGISTERS) as usize, it % RING_REGISTERS)
    } else if let Some(it) = within(RING_VECTORS, u32::from(vectors::ETHERNET - 1) * WORD) {
        Place::RingVector((it / WORD) as u16 + 1)
    } else if let Some(it) = within(ROCE_COMMANDS, command_ring::REGISTERS) {
        Place::RoceCommands(it)
    } else if let Some(it) = within(ETHERNET_COMMANDS, command_ring::REGISTERS) {
        Place::EthernetCommands(it)
    } else if let Some(it) = within(EQ_ENABLES, (Eqn::ASYNCHRONOUS.0 + 1) * WORD) {
        Place::EqEnable(Eqn(it / WORD))
    } else {
        Place::Other
    }
}

#[derive(Default)]
pub struct Bar {
    ethernet_commands: CommandRing,
    roce_commands: CommandRing,
    mailbox: Mailbox,
    resets: Resets,
}

impl Bar {
    /// After a crash, the driver learns that the firmware has started again.
    pub fn announce_restart(&mut self, function: &mut Function) {
        self.resets.announce(&mut function.due, Cause::Firmware);
    }

    pub fn read(&self, function: &Function, offset: u32) -> u32 {
        match place(offset) {
            Place::RoceCommands(register) => self.roce_commands.read(register),
            Place::EthernetCommands(register) => self.ethernet_commands.read(register),
            Place::EqEnable(eqn) => function.roce.eqs.is_enabled(eqn).into(),
            Place::RingVector(vector) => function.ethernet.interrupts.is_unmasked(vector).into(),
            Place::Rings(pair, register) => function.ethernet.rings[pair].read(register),
            Place::Other => self.resets.read(offset),
        }
    }

    /// The only writes of 8 bytes.
    #[inline]
    pub fn ring(&self, function: &mut Function, host: &mut dyn Host, offset: u32, value: u64) {
        match offset {
            _ if !self.resets.is_acknowledged() => {}
            DOORBELL => function.roce.ring(host, &value.to_le_bytes()),
            EQ_DOORBELL => function.roce.ring_eq(host, &value.to_le_bytes()),
            _ => {}
        }
    }

    pub fn write(
        &mut self,
        function: &mut Function,
        faults: &Faults,
        host: &mut dyn Host,
        offset: u32,
        value: u32,
    ) {
        match place(offset) {
            Place::RoceCommands(register) => {
                // A driver whose probe has failed clears nothing, and the next must not find that.
                if register == command_ring::ADDRESS_LOW {
                    self.mailbox = Mailbox::default();
                    function.roce.clear(host);
                }
                self.roce_commands.write(register, value);
                self.step(function, faults, host);
            }
            Place::EthernetCommands(register) => {
                self.ethernet_commands.write(register, value);
                self.step(function, faults, host);
            }
            Place::EqEnable(eqn) => function.roce.eqs.enable(eqn, value & 1 == 1),
            Place::RingVector(vector) => {
                function.ethernet.interrupts.unmask(vector, value & 1 == 1)
            }
            Place::Rings(..) if !self.resets.is_acknowledged() => {}
            Place::Rings(pair, register) => {
                function.ethernet.rings[pair].write(host, register, value)
            }
            Place::Other if offset == reset::REQUEST && value & reset::WANTS_GLOBAL != 0 => {
                function.clear(host);
                *self = Self { resets: std::mem::take(&mut self.resets), ..Self::default() };
                self.resets.announce(&mut function.due, Cause::Global);
            }
            Place::Other => self.resets.write(&mut function.due, offset, value),
        }
    }

    /// When [`Self::step`] is due.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        let rings = earlier(self.ethernet_commands.deadline(), self.roce_commands.deadline());
        earlier(rings, self.mailbox.deadline())
    }

    /// Runs a few commands of each ring, and a step of the mailbox's.
    pub fn step(&mut self, function: &mut Function, faults: &Faults, host: &mut dyn Host) {
        for ring in [&mut self.ethernet_commands, &mut self.roce_commands] {
            for _ in 0..limits::step::COMMANDS {
                dispatch::step(ring, &mut self.mailbox, function, faults, host);
            }
        }
        self.mailbox.step(function, faults, host);
    }

    pub fn progress(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        qpn: Qpn,
        progress: Progress,
    ) {
        self.mailbox.progress(function, host, qpn, progress);
    }
}
