//! The registers and the admin queue.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use efa_layout::*;
use wasmnic::{NicId, NicSpec, PluginKind, PluginSpec};

use crate::function::{Bus, Function};
use crate::network::Network;
use crate::ram::{PAGE, Ram};

const DEPTH: u32 = 32;

/// A command, or its completion.
pub type Entry = [u8; aq_common_desc::SIZE];

pub struct Efa {
    pub(super) bus: Bus,
    pub ram: Ram,
    commands: u64,
    completions: u64,
    submitted: Cell<u32>,
    completed: Cell<u32>,
}

impl Efa {
    /// The NIC `nicINDEX`, with its default plugins.
    pub fn spec(index: u8) -> NicSpec {
        let device = PluginSpec::builtin(PluginKind::Device, "efa").unwrap();
        NicSpec::with_device(&format!("nic{index}"), [2, 0, 0, 0, 0, index + 1], device).unwrap()
    }

    pub fn add(network: &Network, spec: NicSpec) -> Rc<Self> {
        let nic = network.install(spec);
        Self::attach(network, nic)
    }

    pub fn attach(network: &Network, nic: NicId) -> Rc<Self> {
        Self::started(Function::in_engine(network, nic))
    }

    /// For a NIC of a `wasmnic serve`.
    pub fn connect(socket: &Path) -> Rc<Self> {
        Self::started(Function::at_socket(socket))
    }

    fn started(Function { bus, ram }: Function) -> Rc<Self> {
        let (commands, completions) = (ram.allocate(PAGE), ram.allocate(PAGE));
        let (submitted, completed) = Default::default();
        let efa = Self { bus, ram, commands, completions, submitted, completed };
        let shape = DEPTH | (size_of::<Entry>() as u32) << 16;
        efa.write(register::AQ_BASE_LO, commands as u32);
        efa.write(register::AQ_CAPS, shape);
        efa.write(register::ACQ_BASE_LO, completions as u32);
        efa.write(register::ACQ_CAPS, shape);
        Rc::new(efa)
    }

    /// Only a NIC of this process has this, and the next.
    pub fn network(&self) -> &Network {
        self.bus.place_in_engine().0
    }

    pub fn nic(&self) -> NicId {
        self.bus.place_in_engine().1
    }

    pub fn write(&self, offset: u64, value: u32) {
        self.bus.write(0, offset, &value.to_le_bytes());
    }

    /// In the eight-byte stores that programs use.
    pub fn write_send_queue(&self, offset: u64, bytes: &[u8]) {
        for (offset, word) in (offset..).step_by(8).zip(bytes.chunks(8)) {
            self.bus.write(2, offset, word);
        }
    }

    pub fn reset(&self) {
        self.write(register::DEV_CTL, 1);
        self.write(register::DEV_CTL, 0);
    }

    pub fn submit(&self, opcode: u8, fill: impl FnOnce(&mut Entry)) {
        let (mut command, position) = ([0; _], self.submitted.get());
        aq_common_desc::OPCODE.set(&mut command, opcode);
        fill(&mut command);
        self.ram.write(slot(self.commands, position), &command);
        self.submitted.set(position + 1);
        self.write(register::AQ_PROD_DB, position + 1);
    }

    /// The next completion, or its status if that is a failure.
    pub fn poll(&self) -> Option<Result<Entry, u8>> {
        let position = self.completed.get();
        let entry: Entry = self.ram.read(slot(self.completions, position));
        (acq_common_desc::PHASE.get(&entry) == (position & DEPTH == 0)).then_some(())?;
        self.completed.set(position + 1);
        let status = acq_common_desc::STATUS.get(&entry);
        Some(if status == command_status::SUCCESS { Ok(entry) } else { Err(status) })
    }

    pub fn run(&self, opcode: u8, fill: impl FnOnce(&mut Entry)) -> Result<Entry, u8> {
        self.submit(opcode, fill);
        self.bus.flush();
        self.poll().expect("the command has not completed")
    }

    pub fn gid(&self) -> [u8; 16] {
        let ask = |it: &mut Entry| get_feature_cmd::FEATURE_ID.set(it, feature::NETWORK_ATTR);
        let answer = self.run(opcode::GET_FEATURE, ask).unwrap();
        *feature_network_attr_desc::ADDR.of(get_feature_resp::U.of(&answer))
    }

    /// The structure of that type.
    pub fn stats(&self, kind: u8) -> Vec<u8> {
        let answer = self.run(opcode::GET_STATS, |it| aq_get_stats_cmd::TYPE.set(it, kind));
        acq_get_stats_resp::U.onwards(&answer.unwrap()).into()
    }
}

fn slot(ring: u64, position: u32) -> u64 {
    ring + u64::from(position % DEPTH) * size_of::<Entry>() as u64
}
