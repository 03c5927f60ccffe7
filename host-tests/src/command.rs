//! The command queue, of which this driver uses one slot, and polls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use mlx5_layout::{cmd_layout, cmd_prot_block, command_in, command_out, initial_seg};

use crate::function::Function;
use crate::ram::{PAGE, Ram};

const MAILBOX_DATA: usize = 512;
const MAILBOX_STRIDE: u64 = 1024;
const MAILBOXES: u64 = 2048;
const PATIENCE: Duration = Duration::from_secs(60);

/// The status of a command that failed.
#[derive(Debug, PartialEq)]
pub struct Refused(pub u8);

/// The slot, and a chain of mailboxes for each direction.
pub(crate) struct CommandQueue {
    slot: u64,
    input: u64,
    output: u64,
    /// For each opcode that was run.
    last_inputs: RefCell<BTreeMap<u16, Vec<u8>>>,
}

impl CommandQueue {
    pub fn new(ram: &Ram) -> Self {
        let [input, output] = [(); 2].map(|()| ram.allocate(MAILBOXES * MAILBOX_STRIDE));
        Self { slot: ram.allocate(PAGE), input, output, last_inputs: RefCell::default() }
    }

    pub fn announce(&self, function: &Function) {
        let mut segment = [0; initial_seg::SIZE];
        initial_seg::CMDQ_PHY_ADDR.set(&mut segment, self.slot / PAGE);
        for offset in [0, 4].map(|half| initial_seg::CMDQ_PHY_ADDR.byte_offset() + half) {
            function.write_bar(offset as u64, &segment[offset..offset + 4]);
        }
    }

    /// `choose` gets the number of opcodes that were run, and picks one by its position.
    pub fn last_input(&self, choose: impl FnOnce(usize) -> usize) -> (u16, Vec<u8>) {
        let inputs = self.last_inputs.borrow();
        let (&opcode, input) = inputs.iter().nth(choose(inputs.len())).unwrap();
        (opcode, input.clone())
    }

    /// Rings for a command, whose slot `change` gets first, and does not wait.
    pub fn submit(
        &self,
        function: &Function,
        opcode: u16,
        input: &[u8],
        output_size: usize,
        change: impl FnOnce(&mut [u8]),
    ) {
        let ram = &function.ram;
        let (inline, rest) = input.split_first_chunk().unwrap();
        let mut slot = [0; cmd_layout::SIZE];
        *cmd_layout::IN.of_mut(&mut slot) = *inline;
        command_in::OPCODE.set(cmd_layout::IN.of_mut(&mut slot), opcode);
        cmd_layout::TYPE.set(&mut slot, 7);
        cmd_layout::INLEN.set(&mut slot, input.len() as u32);
        cmd_layout::IN_PTR.set(&mut slot, self.input);
        cmd_layout::OUTLEN.set(&mut slot, output_size as u32);
        cmd_layout::OUT_PTR.set(&mut slot, self.output);
        cmd_layout::OWN.set(&mut slot, true);
        change(&mut slot);
        write_chain(ram, self.input, rest);
        write_chain(ram, self.output, &vec![0; output_size - command_out::SIZE]);
        ram.write(self.slot, &slot);
        let doorbell = initial_seg::COMMAND_DOORBELL_VECTOR.byte_offset();
        function.write_bar(doorbell as u64, &1u32.to_be_bytes());
    }

    /// The start of the latest command's output, if it has succeeded by now.
    pub fn short_answer(&self, function: &Function) -> Option<[u8; command_out::SIZE]> {
        let slot: [u8; cmd_layout::SIZE] = function.ram.read(self.slot);
        let output = *cmd_layout::OUT.of(&slot);
        (!cmd_layout::OWN.get(&slot) && command_out::STATUS.get(&output) == 0).then_some(output)
    }

    /// What follows that start.
    pub fn mailboxes(&self, function: &Function, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        for (index, part) in (0..).zip(bytes.chunks_mut(MAILBOX_DATA)) {
            function.ram.read_into(self.output + index * MAILBOX_STRIDE, part);
        }
        bytes
    }

    pub fn run(
        &self,
        function: &Function,
        opcode: u16,
        input: &[u8],
        output_size: usize,
    ) -> Result<Vec<u8>, Refused> {
        let ram = &function.ram;
        self.last_inputs.borrow_mut().insert(opcode, input.into());
        self.submit(function, opcode, input, output_size, |_| {});
        let answer = || Some(ram.read(self.slot)).filter(|slot| !cmd_layout::OWN.get(slot));
        let answer = function.bus.poll(PATIENCE, answer);
        let slot: [u8; cmd_layout::SIZE] = answer.expect("the command timed out");
        assert_eq!(cmd_layout::STATUS.get(&slot), 0, "the command was not delivered");
        let output = [
            cmd_layout::OUT.of(&slot),
            &self.mailboxes(function, output_size - command_out::SIZE)[..],
        ]
        .concat();
        match command_out::STATUS.get(&output) {
            0 => Ok(output),
            status => Err(Refused(status)),
        }
    }
}

fn write_chain(ram: &Ram, first: u64, data: &[u8]) {
    assert!(data.len() <= MAILBOXES as usize * MAILBOX_DATA, "the command is too long");
    for (index, data) in (0..).zip(data.chunks(MAILBOX_DATA)) {
        let address = first + u64::from(index) * MAILBOX_STRIDE;
        let mut mailbox = [0; cmd_prot_block::SIZE];
        mailbox[..data.len()].copy_from_slice(data);
        cmd_prot_block::BLOCK_NUM.set(&mut mailbox, index);
        cmd_prot_block::NEXT.set(&mut mailbox, address + MAILBOX_STRIDE);
        ram.write(address, &mailbox);
    }
}
