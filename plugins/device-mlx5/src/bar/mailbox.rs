//! A command's bytes: the first 16 lie in its slot, and the rest in a chain of mailboxes.

use mlx5_layout::{cmd_layout, cmd_prot_block, command_in};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::limits;

const PCI_COMMAND: u8 = 7;
const INLINE_SIZE: usize = command_in::SIZE;
const MAILBOX_SIZE: usize = 512;
/// An opcode and its modifier, or a status and its syndrome.
const SHORTEST: usize = 8;

/// The delivery status of a broken descriptor.
#[derive(Clone, Copy, Debug)]
pub enum Undeliverable {
    BlockNumber = 0x03,
    OutputPointer = 0x04,
    InputPointer = 0x05,
    InputLength = 0x07,
    OutputLength = 0x08,
    DescriptorType = 0x10,
}

/// A command whose input is being read.
pub struct Reader {
    input: Vec<u8>,
    input_length: usize,
    output_length: usize,
    chain: Chain,
}

impl Reader {
    pub fn new(slot: &[u8]) -> Result<Self, Undeliverable> {
        let input_length = cmd_layout::INLEN.get(slot) as usize;
        let output_length = cmd_layout::OUTLEN.get(slot) as usize;
        if cmd_layout::TYPE.get(slot) != PCI_COMMAND {
            return Err(Undeliverable::DescriptorType);
        } else if !(SHORTEST..=limits::COMMAND_INPUT).contains(&input_length) {
            return Err(Undeliverable::InputLength);
        } else if !(SHORTEST..=limits::COMMAND_OUTPUT).contains(&output_length) {
            return Err(Undeliverable::OutputLength);
        }

        let mut input = Vec::with_capacity(input_length + MAILBOX_SIZE);
        input.extend(cmd_layout::IN.of(slot));
        let chain = Chain::new(cmd_layout::IN_PTR.get(slot), Undeliverable::InputPointer);
        Ok(Self { input, input_length, output_length, chain })
    }

    /// Reads a step's worth, and gives the command once that was the last.
    pub fn go_on(&mut self, host: &mut dyn Host) -> Result<Option<Command>, Undeliverable> {
        // The driver reuses chains, so only the length says where this one ends.
        let end = self.input_length.min(self.input.len() + limits::step::INPUT);
        while self.input.len() < end {
            self.input.extend(cmd_prot_block::DATA.of(&self.chain.advance(host)?));
        }
        self.input.truncate(self.input_length);
        let is_whole = self.input.len() == self.input_length;
        Ok(is_whole.then(|| Command::new(std::mem::take(&mut self.input), self.output_length)))
    }
}

pub fn write(host: &mut dyn Host, slot: &mut [u8], output: &[u8]) -> Result<(), Undeliverable> {
    let (inline, rest) = output.split_at(INLINE_SIZE);
    cmd_layout::OUT.of_mut(slot).copy_from_slice(inline);
    let mut chain = Chain::new(cmd_layout::OUT_PTR.get(slot), Undeliverable::OutputPointer);
    for data in rest.chunks(MAILBOX_SIZE) {
        let address = chain.next;
        chain.advance(host)?;
        if !host.write(address, data) {
            return Err(Undeliverable::OutputPointer);
        }
    }
    Ok(())
}

struct Chain {
    next: u64,
    position: u32,
    if_unmapped: Undeliverable,
}

impl Chain {
    fn new(first: u64, if_unmapped: Undeliverable) -> Self {
        Self { next: first, position: 0, if_unmapped }
    }

    fn advance(&mut self, host: &mut dyn Host) -> Result<Vec<u8>, Undeliverable> {
        let mailbox = host.read(self.next, cmd_prot_block::SIZE as u32).ok_or(self.if_unmapped)?;
        if cmd_prot_block::BLOCK_NUM.get(&mailbox) != self.position {
            return Err(Undeliverable::BlockNumber);
        }
        self.next = cmd_prot_block::NEXT.get(&mailbox);
        self.position += 1;
        Ok(mailbox)
    }
}
