//! The driver's state, and its ways to the device. The files above this add each kind of object.

use std::cell::Cell;
use std::rc::Rc;

use mlx5_layout::{command_in, command_out, object};
use wasmnic::NicId;

use crate::address::Address;
use crate::command::{CommandQueue, Refused};
use crate::function::Function;
use crate::network::Network;
use crate::ram::{PAGE, Ram};
use crate::ring::{ENTRY, Ring};

/// Clones share the NIC.
#[derive(Clone)]
pub struct Driver(pub(crate) Rc<State>);

pub(crate) struct State {
    pub function: Function,
    address: Address,
    pub commands: CommandQueue,
    pub events: Ring,
    pub event_queue: Cell<u32>,
    pub uar: Cell<u32>,
    pub pd: Cell<u32>,
    pub counter_set: Cell<u8>,
}

impl From<&Driver> for Address {
    fn from(driver: &Driver) -> Self {
        driver.0.address
    }
}

impl Driver {
    pub(crate) const LOG_EVENTS: u8 = 10;

    /// It has told the device nothing yet.
    pub(crate) fn new(function: Function, address: Address) -> Self {
        Self(Rc::new(State {
            address,
            commands: CommandQueue::new(&function.ram),
            events: Ring::new(function.ram.allocate(ENTRY << Self::LOG_EVENTS), Self::LOG_EVENTS),
            function,
            event_queue: Cell::default(),
            uar: Cell::default(),
            pd: Cell::default(),
            counter_set: Cell::default(),
        }))
    }

    /// Only a NIC of this process has this, and the next.
    pub fn network(&self) -> &Network {
        self.0.function.bus.place_in_engine().0
    }

    pub fn nic(&self) -> NicId {
        self.0.function.bus.place_in_engine().1
    }

    #[inline]
    pub fn ram(&self) -> &Ram {
        &self.0.function.ram
    }

    pub fn pd(&self) -> u32 {
        self.0.pd.get()
    }

    pub fn mac(&self) -> u64 {
        self.0.address.mac
    }

    pub fn gid(&self, ipv6: bool) -> [u8; 16] {
        self.0.address.gid(ipv6)
    }

    /// The device forgets all, as when its guest reboots.
    pub fn reset(&self) {
        self.0.function.bus.reset();
    }

    pub fn read_bar<const N: usize>(&self, offset: u64) -> [u8; N] {
        self.0.function.read_bar(offset)
    }

    pub fn write_bar(&self, offset: u64, data: &[u8]) {
        self.0.function.write_bar(offset, data);
    }

    pub fn write_uar(&self, offset: u64, data: &[u8]) {
        self.write_bar(u64::from(self.0.uar.get()) * PAGE + offset, data);
    }

    /// Runs a command whose input has at least 16 bytes.
    pub fn try_command(
        &self,
        opcode: u16,
        input: &[u8],
        output_size: usize,
    ) -> Result<Vec<u8>, Refused> {
        self.0.commands.run(&self.0.function, opcode, input, output_size)
    }

    #[track_caller]
    pub fn command(&self, opcode: u16, input: &[u8]) {
        self.try_command(opcode, input, command_out::SIZE).unwrap();
    }

    /// Returns the number of the new object.
    pub fn try_create(&self, opcode: u16, input: &[u8]) -> Result<u32, Refused> {
        self.try_command(opcode, input, object::SIZE).map(|output| object::NUMBER.get(&output))
    }

    #[track_caller]
    pub fn allocate(&self, opcode: u16) -> u32 {
        self.try_create(opcode, &[0; command_in::SIZE]).unwrap()
    }

    /// Runs a command that takes no more than an object's number.
    pub fn about(&self, opcode: u16, number: u32, output_size: usize) -> Result<Vec<u8>, Refused> {
        let mut input = [0; object::SIZE];
        object::NUMBER.set(&mut input, number);
        self.try_command(opcode, &input, output_size)
    }

    /// Runs a command that `fill` writes, and returns the number of what it made, if anything.
    #[track_caller]
    pub fn make(&self, opcode: u16, size: usize, fill: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let mut input = vec![0; size];
        fill(&mut input);
        self.try_create(opcode, &input).unwrap()
    }
}
