//! The command queue, of which this driver uses one slot, and polls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::Driver;
use crate::layout::{cmd_layout, cmd_prot_block, command_in, command_out, initial_seg, object};
use crate::ram::{PAGE, Ram};

const MAILBOX_DATA: usize = 512;
const MAILBOX_STRIDE: u64 = 1024;
const MAILBOXES: u64 = 2048;
const PATIENCE: Duration = Duration::from_secs(60);

pub mod opcode {
    pub const QUERY_HCA_CAP: u16 = 0x100;
    pub const INIT_HCA: u16 = 0x102;
    pub const TEARDOWN_HCA: u16 = 0x103;
    pub const ENABLE_HCA: u16 = 0x104;
    pub const DISABLE_HCA: u16 = 0x105;
    pub const QUERY_PAGES: u16 = 0x107;
    pub const MANAGE_PAGES: u16 = 0x108;
    pub const SET_HCA_CAP: u16 = 0x109;
    pub const CREATE_MKEY: u16 = 0x200;
    pub const QUERY_MKEY: u16 = 0x201;
    pub const DESTROY_MKEY: u16 = 0x202;
    pub const PAGE_FAULT_RESUME: u16 = 0x204;
    pub const CREATE_EQ: u16 = 0x301;
    pub const CREATE_CQ: u16 = 0x400;
    pub const DESTROY_CQ: u16 = 0x401;
    pub const CREATE_QP: u16 = 0x500;
    pub const DESTROY_QP: u16 = 0x501;
    pub const RST2INIT_QP: u16 = 0x502;
    pub const INIT2RTR_QP: u16 = 0x503;
    pub const RTR2RTS_QP: u16 = 0x504;
    pub const TO_ERR_QP: u16 = 0x507;
    pub const TO_RST_QP: u16 = 0x50a;
    pub const QUERY_QP: u16 = 0x50b;
    pub const CREATE_DCT: u16 = 0x710;
    pub const MODIFY_NIC_VPORT_CONTEXT: u16 = 0x755;
    pub const SET_ROCE_ADDRESS: u16 = 0x761;
    pub const QUERY_VPORT_COUNTER: u16 = 0x770;
    pub const ALLOC_Q_COUNTER: u16 = 0x771;
    pub const QUERY_Q_COUNTER: u16 = 0x773;
    pub const ALLOC_PD: u16 = 0x800;
    pub const DEALLOC_PD: u16 = 0x801;
    pub const ALLOC_UAR: u16 = 0x802;
    pub const ACCESS_REG: u16 = 0x805;
    pub const ATTACH_TO_MCG: u16 = 0x806;
    pub const CREATE_TIR: u16 = 0x900;
    pub const CREATE_SQ: u16 = 0x904;
    pub const MODIFY_SQ: u16 = 0x905;
    pub const CREATE_RQ: u16 = 0x908;
    pub const MODIFY_RQ: u16 = 0x909;
    pub const CREATE_RMP: u16 = 0x90c;
    pub const CREATE_RQT: u16 = 0x916;
    pub const SET_FLOW_TABLE_ROOT: u16 = 0x92f;
    pub const CREATE_FLOW_TABLE: u16 = 0x930;
    pub const CREATE_FLOW_GROUP: u16 = 0x933;
    pub const SET_FLOW_TABLE_ENTRY: u16 = 0x936;
    pub const ALLOC_FLOW_COUNTER: u16 = 0x939;
    pub const QUERY_FLOW_COUNTER: u16 = 0x93b;
}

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

    pub fn announce(&self, driver: &Driver) {
        let mut segment = [0; initial_seg::SIZE];
        initial_seg::CMDQ_PHY_ADDR.set(&mut segment, self.slot / PAGE);
        for offset in [0, 4].map(|half| initial_seg::CMDQ_PHY_ADDR.byte_offset() + half) {
            driver.write_bar(offset as u64, &segment[offset..offset + 4]);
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

impl Driver {
    pub(crate) fn last_commands(&self) -> Vec<(u16, Vec<u8>)> {
        self.0.commands.last_inputs.borrow().clone().into_iter().collect()
    }

    /// Rings for a command, whose slot `change` gets first, and does not wait.
    pub(crate) fn submit(
        &self,
        opcode: u16,
        input: &[u8],
        output_size: usize,
        change: impl FnOnce(&mut [u8]),
    ) {
        let (ram, queue) = (self.ram(), &self.0.commands);
        let (inline, rest) = input.split_first_chunk().unwrap();
        let mut slot = [0; cmd_layout::SIZE];
        *cmd_layout::IN.of_mut(&mut slot) = *inline;
        command_in::OPCODE.set(cmd_layout::IN.of_mut(&mut slot), opcode);
        cmd_layout::TYPE.set(&mut slot, 7);
        cmd_layout::INLEN.set(&mut slot, input.len() as u32);
        cmd_layout::IN_PTR.set(&mut slot, queue.input);
        cmd_layout::OUTLEN.set(&mut slot, output_size as u32);
        cmd_layout::OUT_PTR.set(&mut slot, queue.output);
        cmd_layout::OWN.set(&mut slot, true);
        change(&mut slot);
        write_chain(ram, queue.input, rest);
        write_chain(ram, queue.output, &vec![0; output_size - command_out::SIZE]);
        ram.write(queue.slot, &slot);
        let doorbell = initial_seg::COMMAND_DOORBELL_VECTOR.byte_offset();
        self.write_bar(doorbell as u64, &1u32.to_be_bytes());
    }

    /// Runs a command whose input has at least 16 bytes.
    pub fn try_command(
        &self,
        opcode: u16,
        input: &[u8],
        output_size: usize,
    ) -> Result<Vec<u8>, Refused> {
        let (ram, queue) = (self.ram(), &self.0.commands);
        queue.last_inputs.borrow_mut().insert(opcode, input.into());
        self.submit(opcode, input, output_size, |_| {});
        let answer = || Some(ram.read(queue.slot)).filter(|slot| !cmd_layout::OWN.get(slot));
        let answer = answer().or_else(|| self.network().run_until(PATIENCE, answer));
        let slot: [u8; cmd_layout::SIZE] = answer.expect("the command timed out");
        assert_eq!(cmd_layout::STATUS.get(&slot), 0, "the command was not delivered");
        let mut output = cmd_layout::OUT.of(&slot).to_vec();
        for address in (queue.output..).step_by(MAILBOX_STRIDE as usize) {
            if output.len() == output_size {
                break;
            }
            output.extend(ram.read_vec(address, MAILBOX_DATA.min(output_size - output.len())));
        }
        match command_out::STATUS.get(&output) {
            0 => Ok(output),
            status => Err(Refused(status)),
        }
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
}
