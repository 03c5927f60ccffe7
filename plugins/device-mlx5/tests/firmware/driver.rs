//! As much of a driver as the tests need.

use device_mlx5::Mlx5;
use mlx5_layout::*;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::{Completion, Demand, Device, RequestDone, Requests};
use wasmnic_plugin::fake::{self, FakeHost};
use wasmnic_plugin::types::Status;

use crate::linux::{BF_OFFSET, CQ_DOORBELL, event, op};

pub const PAGE: usize = 4096;
pub const VECTOR: u16 = 3;
/// Of each send ring, in blocks, and of each receive ring.
pub const DEPTH: u16 = 8;
const ENTRY: usize = 64;
const MAILBOX: usize = 512;
const MAILBOX_STRIDE: u64 = 1024;

/// An answer, or the status of a refusal.
pub type Answer = Result<Vec<u8>, u8>;

pub struct Driver {
    pub device: Mlx5,
    pub host: FakeHost,
    pub uar: u32,
    pub pd: u32,
    /// It takes the events of CQs, queue pairs and the port.
    pub eq: Ring,
    command_queue: u64,
    /// For input and for output.
    mailboxes: [u64; 2],
}

/// A CQ or an EQ.
#[derive(Clone, Copy, Default)]
pub struct Ring {
    pub number: u32,
    pub entries: u64,
    pub log_size: u8,
    pub consumer: u32,
    pub record: u64,
}

pub struct Qp {
    pub number: u32,
    pub receives: u64,
    pub sends: u64,
    pub record: u64,
    /// In blocks.
    pub posted: u16,
}

pub fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes(*bytes[offset..].first_chunk().unwrap())
}

/// The input of a command about one object.
pub fn about(number: u32, size: usize) -> Vec<u8> {
    let mut input = vec![0; size];
    object::NUMBER.set(&mut input, number);
    input
}

/// `mlx5_wqe_data_seg`, and also `mlx5_klm`.
pub fn data_segment(length: u32, key: u32, address: u64) -> Vec<u8> {
    [&length.to_be_bytes()[..], &key.to_be_bytes(), &address.to_be_bytes()].concat()
}

impl Driver {
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(parameters: &[(&str, &str)]) -> Self {
        let mut host = FakeHost::default();
        let (device, _) = Mlx5::start(&mut host, &fake::boot(parameters)).unwrap();
        let command_queue = host.memory.allocate(PAGE);
        let mailboxes = [(); 2].map(|()| host.memory.allocate(4 << 20));
        let mut driver =
            Self { device, host, uar: 0, pd: 0, eq: Ring::default(), command_queue, mailboxes };
        driver.give_command_queue();
        driver.run(op::INIT_HCA, &[0; 16]).unwrap();
        driver.uar = driver.create(op::ALLOC_UAR, &[0; 16]).unwrap();
        driver.pd = driver.create(op::ALLOC_PD, &[0; 16]).unwrap();
        driver.eq = driver.eq(6, &[event::CQ_ERROR, event::WQ_CATAS_ERROR, event::PORT_CHANGE]);

        let mut input = vec![0; set_roce_address_in::SIZE];
        let address = set_roce_address_in::ROCE_ADDRESS.of_mut(&mut input);
        roce_addr_layout::SOURCE_L3_ADDRESS.of_mut(address).fill(1);
        driver.run(op::SET_ROCE_ADDRESS, &input).unwrap();
        driver
    }

    fn write(&mut self, offset: u64, words: &[u32]) {
        let value = words.iter().rfold(0, |value, word| value << 32 | u64::from(word.swap_bytes()));
        self.device.write(&mut self.host, 0, offset, 4 * words.len() as u8, value);
    }

    fn write_uar(&mut self, offset: u64, words: &[u32]) {
        self.write(u64::from(self.uar) * PAGE as u64 + offset, words);
    }

    /// `cmdq_addr_h` and `cmdq_addr_l_sz`.
    pub fn give_command_queue(&mut self) {
        self.write(0x10, &[(self.command_queue >> 32) as u32]);
        self.write(0x14, &[self.command_queue as u32]);
    }

    pub fn advance(&mut self, nanoseconds: u64) -> usize {
        self.host.advance(&mut self.device, nanoseconds)
    }

    /// The rules that the checker has heard of since the last call.
    pub fn broken_rules(&mut self) -> Vec<Rule> {
        self.host.reports.drain(..).map(|(rule, _)| rule).collect()
    }

    fn slot(&self, index: u32) -> u64 {
        self.command_queue + u64::from(index) * ENTRY as u64
    }

    /// All slots share their mailboxes.
    pub fn fill_slot(&mut self, index: u32, opcode: u16, input: &[u8], output_size: usize) {
        let (inline, rest) = input.split_at(16);
        for (first, bytes) in self.mailboxes.into_iter().zip([rest, &vec![0; output_size - 16]]) {
            for (number, data) in (0..).zip(bytes.chunks(MAILBOX)) {
                let address = first + u64::from(number) * MAILBOX_STRIDE;
                let mut mailbox = [0; cmd_prot_block::SIZE];
                mailbox[..data.len()].copy_from_slice(data);
                cmd_prot_block::NEXT.set(&mut mailbox, address + MAILBOX_STRIDE);
                cmd_prot_block::BLOCK_NUM.set(&mut mailbox, number);
                self.host.memory.write(address, &mailbox);
            }
        }
        let slot = &mut [0; cmd_layout::SIZE];
        cmd_layout::TYPE.set(slot, 7);
        cmd_layout::INLEN.set(slot, input.len() as u32);
        cmd_layout::IN_PTR.set(slot, self.mailboxes[0]);
        cmd_layout::IN.of_mut(slot).copy_from_slice(inline);
        command_in::OPCODE.set(cmd_layout::IN.of_mut(slot), opcode);
        cmd_layout::OUTLEN.set(slot, output_size as u32);
        cmd_layout::OUT_PTR.set(slot, self.mailboxes[1]);
        cmd_layout::OWN.set(slot, true);
        self.host.memory.write(self.slot(index), slot);
    }

    /// `cmd_dbell`.
    pub fn ring_slots(&mut self, slots: u32) {
        self.write(0x18, &[slots]);
    }

    /// Nothing while the device owns the slot.
    pub fn answer(&self, index: u32) -> Option<Answer> {
        let slot = self.host.memory.read(self.slot(index), ENTRY);
        let mut output = cmd_layout::OUT.of(slot).to_vec();
        let rest = cmd_layout::OUTLEN.get(slot) as usize - output.len();
        for (number, start) in (0..).zip((0..rest).step_by(MAILBOX)) {
            let address = self.mailboxes[1] + number * MAILBOX_STRIDE;
            output.extend(self.host.memory.read(address, MAILBOX.min(rest - start)));
        }
        assert_eq!(cmd_layout::STATUS.get(slot), 0, "the command was not delivered");
        let answer = if output[0] == 0 { Ok(output) } else { Err(output[0]) };
        (!cmd_layout::OWN.get(slot)).then_some(answer)
    }

    pub fn submit(&mut self, opcode: u16, input: &[u8], output_size: usize) -> Option<Answer> {
        self.fill_slot(0, opcode, input, output_size);
        self.ring_slots(1);
        self.answer(0)
    }

    pub fn query(&mut self, opcode: u16, input: &[u8], output_size: usize) -> Answer {
        self.submit(opcode, input, output_size).expect("the command is answered at once")
    }

    pub fn run(&mut self, opcode: u16, input: &[u8]) -> Result<(), u8> {
        self.query(opcode, input, 16).map(drop)
    }

    pub fn run_on(&mut self, opcode: u16, number: u32) -> Result<(), u8> {
        self.run(opcode, &about(number, 16))
    }

    pub fn create(&mut self, opcode: u16, input: &[u8]) -> Result<u32, u8> {
        self.query(opcode, input, 16).map(|output| object::NUMBER.get(&output))
    }

    /// Adds its pages to a command's input. Each entry starts as drivers leave it: invalid, and
    /// with the owner bit of the second lap.
    pub fn ring(&mut self, log_size: u8, input: &mut Vec<u8>) -> Ring {
        let size = ENTRY << log_size;
        let (entries, record) = (self.host.memory.allocate(size), self.host.memory.allocate(8));
        self.host.memory.write(entries, &vec![0xf1; size]);
        input.extend((entries..entries + size as u64).step_by(PAGE).flat_map(u64::to_be_bytes));
        Ring { number: 0, entries, log_size, consumer: 0, record }
    }

    pub fn eq(&mut self, log_size: u8, events: &[u8]) -> Ring {
        let mut input = vec![0; create_eq_in::SIZE];
        let ring = self.ring(log_size, &mut input);
        create_eq_in::EVENT_BITMASK.set(&mut input, events.iter().map(|event| 1 << event).sum());
        let context = create_eq_in::EQ_CONTEXT_ENTRY.of_mut(&mut input);
        eqc::LOG_EQ_SIZE.set(context, log_size);
        eqc::UAR_PAGE.set(context, self.uar);
        eqc::INTR.set(context, VECTOR);
        Ring { number: self.create(op::CREATE_EQ, &input).unwrap(), ..ring }
    }

    /// `eq_update_ci`.
    pub fn update_eq(&mut self, eq: &Ring, arm: bool) {
        self.write_uar(if arm { 0x40 } else { 0x48 }, &[eq.number << 24 | eq.consumer]);
    }

    pub fn cq(&mut self, log_size: u8) -> Ring {
        self.moderated_cq(log_size, 0, 0)
    }

    pub fn moderated_cq(&mut self, log_size: u8, microseconds: u16, count: u16) -> Ring {
        let mut input = vec![0; create_cq_in::SIZE];
        let ring = self.ring(log_size, &mut input);
        let context = create_cq_in::CQ_CONTEXT.of_mut(&mut input);
        cqc::LOG_CQ_SIZE.set(context, log_size);
        cqc::UAR_PAGE.set(context, self.uar);
        cqc::C_EQN_OR_APU_ELEMENT.set(context, self.eq.number);
        cqc::DBR_ADDR.set(context, ring.record);
        cqc::CQ_PERIOD.set(context, microseconds);
        cqc::CQ_MAX_COUNT.set(context, count);
        Ring { number: self.create(op::CREATE_CQ, &input).unwrap(), ..ring }
    }

    /// `mlx5_cq_arm`.
    pub fn arm(&mut self, cq: &Ring, request: u32) {
        self.write_uar(CQ_DOORBELL, &[request | cq.consumer, cq.number]);
    }

    /// Takes the entries that are the driver's, as `get_sw_cqe` and `next_eqe_sw` tell them.
    pub fn poll(&mut self, ring: &mut Ring) -> Vec<Vec<u8>> {
        let mut entries = Vec::new();
        loop {
            let (position, lap) =
                (ring.consumer % (1 << ring.log_size), ring.consumer >> ring.log_size);
            let entry =
                self.host.memory.read(ring.entries + u64::from(position) * ENTRY as u64, ENTRY);
            if u32::from(entry[63] & 1) != lap & 1 {
                self.host.memory.write(ring.record, &ring.consumer.to_be_bytes());
                return entries;
            }
            entries.push(entry.to_vec());
            ring.consumer += 1;
        }
    }

    /// The type of each new entry of the driver's own EQ, and the number of its CQ or queue pair.
    pub fn events(&mut self) -> Vec<(u8, u32)> {
        let mut eq = self.eq;
        let entries = self.poll(&mut eq);
        self.eq = eq;
        self.update_eq(&eq, false);
        let place = |kind| if kind == event::CQ_ERROR { 32 } else { 56 };
        entries.iter().map(|entry| (entry[1], word(entry, place(entry[1])))).collect()
    }

    /// One of the kernel's, in reset. Its receive entries have two data segments.
    pub fn qp(&mut self, service_type: u8, cq: &Ring) -> Qp {
        let receives = self.host.memory.allocate(PAGE);
        let (sends, record) = (receives + u64::from(DEPTH) * 32, receives + 2048);
        let mut input = vec![0; create_qp_in::SIZE];
        let context = create_qp_in::QPC.of_mut(&mut input);
        qpc::ST.set(context, service_type);
        qpc::PD.set(context, self.pd);
        qpc::RLKY.set(context, true);
        qpc::LOG_SQ_SIZE.set(context, DEPTH.ilog2() as u8);
        qpc::LOG_RQ_SIZE.set(context, DEPTH.ilog2() as u8);
        qpc::LOG_RQ_STRIDE.set(context, 1);
        qpc::CQN_SND.set(context, cq.number);
        qpc::CQN_RCV.set(context, cq.number);
        qpc::DBR_ADDR.set(context, record);
        input.extend(receives.to_be_bytes());
        let number = self.create(op::CREATE_QP, &input).unwrap();
        Qp { number, receives, sends, record, posted: 0 }
    }

    pub fn transition(
        &mut self,
        opcode: u16,
        qp: &Qp,
        optional: u32,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<(), u8> {
        let mut input = about(qp.number, modify_qp_in::SIZE);
        *modify_qp_in::OPT_PARAM_MASK.of_mut(&mut input) = optional.to_be_bytes();
        fill(modify_qp_in::QPC.of_mut(&mut input));
        self.run(opcode, &input)
    }

    /// RC, and ready to send.
    pub fn connected(&mut self, cq: &Ring) -> Qp {
        let qp = self.qp(0, cq);
        for opcode in [op::RST2INIT_QP, op::INIT2RTR_QP, op::RTR2RTS_QP] {
            self.transition(opcode, &qp, 0, |context| qpc::MTU.set(context, 3)).unwrap();
        }
        qp
    }

    /// Writes an `mlx5_wqe_ctrl_seg` and the segments after it, and rings.
    pub fn post(&mut self, qp: &mut Qp, opcode: u8, flags: u8, immediate: u32, segments: &[u8]) {
        let units = 1 + segments.len().div_ceil(16) as u32;
        let control = [
            u32::from(qp.posted) << 8 | u32::from(opcode),
            qp.number << 8 | units,
            flags.into(),
            immediate,
        ];
        for block in [control.map(u32::to_be_bytes).as_flattened(), segments].concat().chunks(ENTRY)
        {
            self.host.memory.write(qp.sends + u64::from(qp.posted % DEPTH) * ENTRY as u64, block);
            qp.posted += 1;
        }
        self.host.memory.write(qp.record + 4, &u32::from(qp.posted).to_be_bytes());
        self.write_uar(BF_OFFSET, &control[..2]);
    }

    pub fn fetch(&mut self, qp: &Qp) -> Requests {
        let demand = Demand { queue: qp.number, count: DEPTH.into(), longest_frame: 0 };
        self.device.fetch_requests(&mut self.host, &[demand])
    }

    pub fn complete(&mut self, qp: &Qp, tag: u32, status: Status) {
        let done = RequestDone { qp: qp.number, tag, length: 0, status };
        self.device.complete(&mut self.host, &[Completion::Request(done)]);
    }
}
