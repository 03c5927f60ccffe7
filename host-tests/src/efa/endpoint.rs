//! A queue pair that is ready to send, with a protection domain, a CQ and a buffer of its own.

use std::rc::Rc;
use std::time::Duration;

use efa_layout::*;

use super::admin::{Efa, Entry};
use super::work::{Buffer, Peer, Work};
use crate::ram::PAGE;

pub const QUEUE_KEY: u32 = 0x1234;
pub const BUFFER_SIZE: usize = 4 << 20;
const DEPTH: u32 = 128;
const CQ_DEPTH: u32 = 2 * DEPTH;
/// Longer than a silent peer is waited for.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Completion(pub [u8; rx_cdesc_ex::SIZE]);

impl Completion {
    pub fn id(&self) -> u16 {
        cdesc_common::REQ_ID.get(&self.0)
    }

    pub fn status(&self) -> u8 {
        cdesc_common::STATUS.get(&self.0)
    }
}

pub struct Endpoint {
    pub efa: Rc<Efa>,
    pub pd: u16,
    pub uar: u16,
    pub qp: u32,
    pub cq: u32,
    pub key: u32,
    pub send_doorbell: u64,
    pub receive_doorbell: u64,
    pub receive_queue: u64,
    buffer: u64,
    send_queue: u64,
    completions: u64,
    sent: u32,
    posted_receives: u32,
    polled: u32,
}

impl Endpoint {
    pub fn new(efa: &Rc<Efa>, qp_type: u8) -> Self {
        let pd = alloc_pd_resp::PD.get(&efa.run(opcode::ALLOC_PD, |_| {}).unwrap()) as u16;
        let uar = alloc_uar_resp::UAR.get(&efa.run(opcode::ALLOC_UAR, |_| {}).unwrap()) as u16;
        let completions = efa.ram.allocate(u64::from(CQ_DEPTH) * rx_cdesc_ex::SIZE as u64);
        let cq = create_cq(efa, uar, completions).unwrap();
        let (receive_queue, buffer) =
            (efa.ram.allocate(PAGE), efa.ram.allocate(BUFFER_SIZE as u64));
        let made = &create_qp(efa, (pd, uar, cq), qp_type, receive_queue).unwrap();
        let endpoint = Self {
            efa: efa.clone(),
            pd,
            uar,
            qp: create_qp_resp::QP_NUM.get(made),
            cq,
            key: register(efa, pd, buffer),
            send_doorbell: create_qp_resp::SQ_DB_OFFSET.get(made).into(),
            receive_doorbell: create_qp_resp::RQ_DB_OFFSET.get(made).into(),
            receive_queue,
            buffer,
            send_queue: create_qp_resp::LLQ_DESCRIPTORS_OFFSET.get(made).into(),
            completions,
            sent: 0,
            posted_receives: 0,
            polled: 0,
        };
        for state in [qp_state::INIT, qp_state::RTR, qp_state::RTS] {
            endpoint.set_state(state).unwrap();
        }
        endpoint
    }

    pub fn modify(&self, fill: impl FnOnce(&mut Entry)) -> Result<(), u8> {
        let command = |it: &mut Entry| {
            modify_qp_cmd::QP_HANDLE.set(it, self.qp);
            fill(it);
        };
        self.efa.run(opcode::MODIFY_QP, command).map(drop)
    }

    pub fn set_state(&self, state: u32) -> Result<(), u8> {
        self.modify(|it| {
            modify_qp_cmd::SETS_QP_STATE.set(it, true);
            modify_qp_cmd::QP_STATE.set(it, state);
            modify_qp_cmd::SETS_QKEY.set(it, true);
            modify_qp_cmd::QKEY.set(it, QUEUE_KEY);
        })
    }

    pub fn create_ah(&self, gid: [u8; 16]) -> Result<u32, u8> {
        let made = self.efa.run(opcode::CREATE_AH, |it| {
            create_ah_cmd::PD.set(it, self.pd);
            *create_ah_cmd::DEST_ADDR.of_mut(it) = gid;
        });
        made.map(|answer| create_ah_resp::AH.get(&answer))
    }

    /// Makes an address handle for the other's NIC.
    pub fn meet(&self, other: &Self) -> Peer {
        Peer { ah: self.create_ah(other.efa.gid()).unwrap(), qp: other.qp, queue_key: QUEUE_KEY }
    }

    pub fn buffer(&self, offset: usize, length: usize) -> Buffer {
        Buffer { key: self.key, address: self.buffer + offset as u64, length: length as u32 }
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.efa.ram.write(self.buffer + offset as u64, bytes);
    }

    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        self.efa.ram.read_vec(self.buffer + offset as u64, length)
    }

    pub fn post(&mut self, work: Work) {
        let offset = u64::from(self.sent % DEPTH) * tx_wqe::SIZE as u64;
        self.efa.write_send_queue(self.send_queue + offset, &work.0);
        self.sent += 1;
        self.efa.write(self.send_doorbell, self.sent);
    }

    pub fn receive(&mut self, id: u16, buffer: Buffer) {
        let mut descriptor = [0; rx_desc::SIZE];
        rx_desc::REQ_ID.set(&mut descriptor, id.into());
        rx_desc::LKEY.set(&mut descriptor, buffer.key);
        rx_desc::BUF_ADDR.set(&mut descriptor, buffer.address);
        rx_desc::LENGTH.set(&mut descriptor, buffer.length);
        rx_desc::LAST.set(&mut descriptor, true);
        let offset = u64::from(self.posted_receives % DEPTH) * rx_desc::SIZE as u64;
        self.efa.ram.write(self.receive_queue + offset, &descriptor);
        self.posted_receives += 1;
        self.efa.write(self.receive_doorbell, self.posted_receives);
    }

    pub fn poll(&mut self) -> Option<Completion> {
        let offset = u64::from(self.polled % CQ_DEPTH) * rx_cdesc_ex::SIZE as u64;
        let entry = Completion(self.efa.ram.read(self.completions + offset));
        (cdesc_common::PHASE.get(&entry.0) == (self.polled & CQ_DEPTH == 0)).then_some(())?;
        self.polled += 1;
        Some(entry)
    }

    #[track_caller]
    pub fn wait(&mut self) -> Completion {
        let efa = self.efa.clone();
        efa.bus.poll(PATIENCE, || self.poll()).expect("nothing has completed")
    }

    /// Returns its status.
    #[track_caller]
    pub fn execute(&mut self, work: Work) -> u8 {
        self.post(work);
        self.wait().status()
    }
}

pub fn create_qp(
    efa: &Efa,
    (pd, uar, cq): (u16, u16, u32),
    qp_type: u8,
    receive_queue: u64,
) -> Result<Entry, u8> {
    efa.run(opcode::CREATE_QP, |it| {
        use create_qp_cmd::*;
        PD.set(it, pd);
        UAR.set(it, uar);
        QP_TYPE.set(it, qp_type);
        SEND_CQ_IDX.set(it, cq);
        RECV_CQ_IDX.set(it, cq);
        RQ_BASE_ADDR.set(it, receive_queue);
        SEND_QUEUE_RING_SIZE.set(it, DEPTH * tx_wqe::SIZE as u32);
        RECV_QUEUE_RING_SIZE.set(it, DEPTH * rx_desc::SIZE as u32);
    })
}

pub fn create_cq(efa: &Efa, uar: u16, address: u64) -> Result<u32, u8> {
    let made = efa.run(opcode::CREATE_CQ, |it| {
        use create_cq_cmd::*;
        UAR.set(it, uar);
        CQ_BA.set(it, address);
        SUB_CQ_DEPTH.set(it, CQ_DEPTH);
        NUM_SUB_CQS.set(it, 1);
        CQ_ENTRY_SIZE_WORDS.set(it, rx_cdesc_ex::SIZE as u32 / 4);
        SET_SRC_ADDR.set(it, true);
    });
    made.map(|answer| create_cq_resp::CQ_IDX.get(&answer))
}

fn register(efa: &Efa, pd: u16, buffer: u64) -> u32 {
    let pages = (buffer..buffer + BUFFER_SIZE as u64).step_by(PAGE as usize);
    let pages = Vec::from_iter(pages.flat_map(u64::to_le_bytes));
    let list = efa.ram.allocate(pages.len() as u64);
    efa.ram.write(list, &pages);
    let made = efa.run(opcode::REG_MR, |it| {
        use reg_mr_cmd::*;
        aq_common_desc::CTRL_DATA.set(it, true);
        ctrl_buff_info::ADDRESS.set(PBL.of_mut(it), list);
        ctrl_buff_info::LENGTH.set(PBL.of_mut(it), pages.len() as u32);
        PD.set(it, pd);
        IOVA.set(it, buffer);
        MR_LENGTH.set(it, BUFFER_SIZE as u64);
        PHYS_PAGE_SIZE_SHIFT.set(it, PAGE.ilog2() as u8);
        LOCAL_WRITE_ENABLE.set(it, true);
        REMOTE_WRITE_ENABLE.set(it, true);
        REMOTE_READ_ENABLE.set(it, true);
    });
    reg_mr_resp::L_KEY.get(&made.unwrap())
}
