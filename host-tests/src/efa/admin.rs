//! The registers and the admin queue.

use std::cell::Cell;
use std::rc::Rc;

use efa_layout::*;
use wasmnic::{NicId, NicSpec, PluginKind, PluginSpec};

use crate::network::Network;
use crate::ram::{PAGE, Ram};

const DEPTH: u32 = 32;

/// A command, or its completion.
pub type Entry = [u8; aq_common_desc::SIZE];

pub struct Efa {
    pub network: Network,
    pub nic: NicId,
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
        let nic = network.engine().add_nic(spec).unwrap();
        Self::attach(network, nic)
    }

    pub fn attach(network: &Network, nic: NicId) -> Rc<Self> {
        let ram = Ram::new();
        ram.share(network.engine().nic(nic).memory(), 0, 0);
        let (commands, completions) = (ram.allocate(PAGE), ram.allocate(PAGE));
        let (submitted, completed) = Default::default();
        let efa = Self {
            network: network.clone(),
            nic,
            ram,
            commands,
            completions,
            submitted,
            completed,
        };
        let shape = DEPTH | (size_of::<Entry>() as u32) << 16;
        efa.write(register::AQ_BASE_LO, commands as u32);
        efa.write(register::AQ_CAPS, shape);
        efa.write(register::ACQ_BASE_LO, completions as u32);
        efa.write(register::ACQ_CAPS, shape);
        Rc::new(efa)
    }

    pub fn write(&self, offset: u64, value: u32) {
        self.network.write_bar(self.nic, offset, &value.to_le_bytes());
    }

    /// In the eight-byte stores that programs use.
    pub fn write_send_queue(&self, offset: u64, bytes: &[u8]) {
        let (engine, now) = (self.network.engine(), self.network.now());
        let mut nic = engine.nic(self.nic);
        for (offset, word) in (offset..).step_by(8).zip(bytes.chunks(8)) {
            nic.write_bar(now, 2, offset, word);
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
