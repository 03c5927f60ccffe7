//! A command, from its arrival to its answer.

use firmware::number::Number;
use firmware::table::{Holds, Kept};
use mlx5_layout::{command_in, command_out, object};
use wasmnic_spec::Region;

use super::number::{Qpn, Uid};

/// What a handler works on. Both buffers are at least as long as its row in the table says.
pub struct Command {
    pub input: Vec<u8>,
    /// Starts as zeros.
    pub output: Vec<u8>,
    /// What the object in the making depends on.
    pub holds: Holds,
    awaits: Option<Qpn>,
}

impl Command {
    pub fn new(input: Vec<u8>, output_length: usize) -> Self {
        let output = vec![0; output_length.max(command_out::SIZE)];
        Self { input, output, holds: Holds::default(), awaits: None }
    }

    pub fn opcode(&self) -> u16 {
        command_in::OPCODE.get(&self.input)
    }

    pub fn op_mod(&self) -> u16 {
        command_in::OP_MOD.get(&self.input)
    }

    pub fn uid(&self) -> Uid {
        Uid(command_in::UID.get(&self.input).into())
    }

    /// The object that the command is about.
    pub fn object<N: Number>(&self) -> N {
        object::NUMBER.get(&self.input).into()
    }

    /// What the new object depends on, and the part of the input that its queries start from.
    pub fn keep<const START: usize, const LENGTH: usize>(
        &mut self,
        context: Region<START, LENGTH>,
    ) -> Kept {
        Kept::new(std::mem::take(&mut self.holds), context.of(&self.input))
    }

    /// For an object that has its context in itself.
    pub fn keep_holds(&mut self) -> Kept {
        Kept::new(std::mem::take(&mut self.holds), &[])
    }

    pub fn created(&mut self, number: impl Number) {
        object::NUMBER.set(&mut self.output, number.into());
    }

    pub fn fail(&mut self, status: u8, syndrome: u32) {
        self.output.fill(0);
        command_out::STATUS.set(&mut self.output, status);
        command_out::SYNDROME.set(&mut self.output, syndrome);
    }

    pub fn has_succeeded(&self) -> bool {
        command_out::STATUS.get(&self.output) == 0
    }

    /// A list is cut to the room that the caller left.
    pub fn answer_from(&mut self, offset: usize, bytes: &[u8]) {
        let answer = &mut self.output[offset..];
        let length = answer.len().min(bytes.len());
        answer[..length].copy_from_slice(&bytes[..length]);
    }

    /// Holds the answer back until the transport has reported this queue pair's progress.
    pub fn await_progress(&mut self, qpn: Qpn) {
        self.awaits = Some(qpn);
    }

    pub fn awaits(&self) -> Option<Qpn> {
        self.awaits
    }

    /// For one that has run and must wait: an input can be megabytes long.
    pub fn drop_input(&mut self) {
        self.input.truncate(command_in::SIZE.max(object::SIZE));
        self.input.shrink_to_fit();
    }
}
