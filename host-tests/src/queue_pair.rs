//! Queue pairs and shared receive queues.

use mlx5_layout::*;

use crate::address::Address;
use crate::command::Refused;
use crate::completion::Cq;
use crate::driver::Driver;
use crate::key::Piece;
use crate::opcode::*;
use crate::ram::page_list;
use crate::work::Work;

const BLOCK: u64 = 64;
const SEND_DOORBELL: u64 = 0x800;

#[derive(Clone, Copy)]
pub enum Kind {
    Reliable = 0,
    Unreliable = 1,
    Datagram = 2,
    DynamicInitiator = 5,
}

/// How a queue pair connects.
#[derive(Clone, Copy)]
pub struct Link {
    pub ipv6: bool,
    /// From 1 for 256 bytes to 5 for 4096.
    pub mtu_code: u8,
    pub first_psn: u32,
    pub log_reads: u8,
    pub ack_timeout: u8,
    pub retries: u8,
    pub rnr_retries: u8,
    pub queue_key: u32,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            ipv6: false,
            mtu_code: 5,
            first_psn: 0,
            log_reads: 4,
            ack_timeout: 10,
            retries: 7,
            rnr_retries: 7,
            queue_key: 0x1234,
        }
    }
}

pub struct Qp {
    driver: Driver,
    pub number: u32,
    /// Each receive entry is one data segment. The send ring follows the last.
    buffer: u64,
    log_depth: u8,
    record: u64,
    sent_blocks: u16,
    receives: u16,
}

impl Driver {
    /// Both rings have `1 << log_depth` entries, which must be at least 4.
    pub fn create_qp(&self, kind: Kind, cq: &Cq, log_depth: u8, srq: Option<&Srq>) -> Qp {
        let created = self.try_create_qp(cq, log_depth, |context| {
            qpc::ST.set(context, kind as u8);
            if let Some(srq) = srq {
                qpc::RQ_TYPE.set(context, 1);
                qpc::SRQN_RMPN_XRQN.set(context, srq.number);
            }
        });
        created.unwrap()
    }

    /// `change` gets the context of a reliable queue pair of the kernel.
    pub fn try_create_qp(
        &self,
        cq: &Cq,
        log_depth: u8,
        change: impl FnOnce(&mut [u8]),
    ) -> Result<Qp, Refused> {
        let size = (BLOCK + wqe_data_seg::SIZE as u64) << log_depth;
        let (buffer, record) = self.ram().allocate_with_record(size);
        let mut input = vec![0; create_qp_in::SIZE];
        let context = create_qp_in::QPC.of_mut(&mut input);
        qpc::PD.set(context, self.pd());
        qpc::RLKY.set(context, true);
        qpc::LOG_RQ_SIZE.set(context, log_depth);
        qpc::LOG_SQ_SIZE.set(context, log_depth);
        qpc::CQN_SND.set(context, cq.number);
        qpc::CQN_RCV.set(context, cq.number);
        qpc::DBR_ADDR.set(context, record);
        change(context);
        let no_ring = (qpc::RQ_TYPE.get(context) != 0).then_some(wqe_data_seg::SIZE << log_depth);
        input.extend(page_list(buffer, size));
        let number = self.try_create(CREATE_QP, &input)?;
        Ok(Qp::over(self, number, buffer - no_ring.unwrap_or(0) as u64, log_depth, record))
    }

    /// It has 64 entries.
    pub fn create_srq(&self) -> Srq {
        self.try_create_srq(|_| {}).unwrap()
    }

    /// `change` gets the `rmpc`.
    pub fn try_create_srq(&self, change: impl FnOnce(&mut [u8])) -> Result<Srq, Refused> {
        let mut input = vec![0; create_rmp_in::SIZE];
        let context = create_rmp_in::CTX.of_mut(&mut input);
        let mut srq = self.describe_srq(rmpc::WQ.of_mut(context));
        change(context);
        input.extend(srq.buffer.to_be_bytes());
        srq.number = self.try_create(CREATE_RMP, &input)?;
        Ok(srq)
    }

    /// With a list of 16 tags.
    pub fn create_tagged_srq(&self, cq: &Cq) -> Srq {
        self.try_create_tagged_srq(cq, 4).unwrap()
    }

    pub fn try_create_tagged_srq(&self, cq: &Cq, log_tags: u8) -> Result<Srq, Refused> {
        let mut input = vec![0; create_xrq_in::SIZE];
        let context = create_xrq_in::XRQ_CONTEXT.of_mut(&mut input);
        xrqc::TOPOLOGY.set(context, 1);
        xrqc::CQN.set(context, cq.number);
        let list = xrqc::TAG_MATCHING_TOPOLOGY_CONTEXT.of_mut(context);
        tag_matching_topology_context::LOG_MATCHING_LIST_SZ.set(list, log_tags);
        let srq = self.describe_srq(xrqc::WQ.of_mut(context));
        input.extend(srq.buffer.to_be_bytes());
        Ok(Srq { number: self.try_create(CREATE_XRQ, &input)?, ..srq })
    }

    /// Fills in a `wq`. The result lacks its number.
    fn describe_srq(&self, context: &mut [u8]) -> Srq {
        let (buffer, record) = self.ram().allocate_with_record(Srq::STRIDE << Srq::LOG_ENTRIES);
        wq::PD.set(context, self.pd());
        wq::DBR_ADDR.set(context, record);
        wq::LOG_WQ_STRIDE.set(context, Srq::STRIDE.ilog2() as u8);
        wq::LOG_WQ_SZ.set(context, Srq::LOG_ENTRIES);
        Srq { driver: self.clone(), number: 0, buffer, record, receives: 0 }
    }
}

impl Qp {
    pub(crate) fn over(
        driver: &Driver,
        number: u32,
        buffer: u64,
        log_depth: u8,
        record: u64,
    ) -> Self {
        let driver = driver.clone();
        Self { driver, number, buffer, log_depth, record, sent_blocks: 0, receives: 0 }
    }

    /// The addresses of the send ring, the receive ring and the doorbell record.
    pub(crate) fn places(&self) -> [u64; 3] {
        [self.receive_entry(1 << self.log_depth), self.buffer, self.record]
    }

    /// Takes it from reset to ready to send. A datagram queue pair ignores the peer.
    pub fn connect(&self, peer: impl Into<Address>, peer_qp: u32, link: Link) {
        self.connect_with(peer, peer_qp, link, |_| {});
    }

    /// `change` gets the context.
    pub fn connect_with(
        &self,
        peer: impl Into<Address>,
        peer_qp: u32,
        link: Link,
        change: impl FnOnce(&mut [u8]),
    ) {
        let mut input = self.modification(peer, peer_qp, link);
        change(modify_qp_in::QPC.of_mut(&mut input));
        for step in [RST2INIT_QP, INIT2RTR_QP, RTR2RTS_QP] {
            self.driver.command(step, &input);
        }
    }

    /// An input that suits each step of [`Self::connect`].
    pub fn modification(&self, peer: impl Into<Address>, peer_qp: u32, link: Link) -> Vec<u8> {
        let peer = peer.into();
        let mut input = vec![0; modify_qp_in::SIZE];
        object::NUMBER.set(&mut input, self.number);
        let context = modify_qp_in::QPC.of_mut(&mut input);
        qpc::PD.set(context, self.driver.pd());
        qpc::COUNTER_SET_ID.set(context, self.driver.0.counter_set.get());
        qpc::Q_KEY.set(context, link.queue_key);
        qpc::RRE.set(context, true);
        qpc::RWE.set(context, true);
        qpc::RAE.set(context, true);
        qpc::MTU.set(context, link.mtu_code);
        qpc::REMOTE_QPN.set(context, peer_qp);
        qpc::NEXT_SEND_PSN.set(context, link.first_psn);
        qpc::NEXT_RCV_PSN.set(context, link.first_psn);
        qpc::LOG_SRA_MAX.set(context, link.log_reads);
        qpc::LOG_RRA_MAX.set(context, link.log_reads);
        qpc::RETRY_COUNT.set(context, link.retries);
        qpc::RNR_RETRY.set(context, link.rnr_retries);
        qpc::MIN_RNR_NAK.set(context, 12);
        let path = qpc::PRIMARY_ADDRESS_PATH.of_mut(context);
        ads::ACK_TIMEOUT.set(path, link.ack_timeout);
        ads::SRC_ADDR_INDEX.set(path, link.ipv6.into());
        ads::HOP_LIMIT.set(path, 64);
        ads::RLID.set(path, peer.lid());
        ads::UDP_SPORT.set(path, 0xc000);
        ads::RMAC.set(path, peer.mac);
        *ads::RGID_RIP.of_mut(path) = peer.gid(link.ipv6);
        input
    }

    pub fn fail(&self) {
        self.driver.about(TO_ERR_QP, self.number, command_out::SIZE).unwrap();
    }

    pub fn context(&self) -> [u8; qpc::SIZE] {
        let output = self.driver.about(QUERY_QP, self.number, query_qp_out::SIZE).unwrap();
        *query_qp_out::QPC.of(&output)
    }

    /// Writes the WQE, which the device learns of at the next [`Self::ring`]. Returns its counter.
    #[inline]
    pub fn post(&mut self, mut work: Work) -> u16 {
        let (counter, ring) = (self.sent_blocks, self.receive_entry(1 << self.log_depth));
        for block in work.blocks(self.number) {
            self.driver.ram().write(ring + self.wrap(self.sent_blocks) * BLOCK, block);
            self.sent_blocks = self.sent_blocks.wrapping_add(1);
        }
        counter
    }

    pub fn ring(&self) {
        self.driver.ram().write(self.record + 4, &u32::from(self.sent_blocks).to_be_bytes());
        self.ring_doorbell();
    }

    pub(crate) fn ring_doorbell(&self) {
        let mut control = [0; wqe_ctrl_seg::SIZE];
        wqe_ctrl_seg::QPN.set(&mut control, self.number);
        self.driver.write_uar(SEND_DOORBELL, &control[..8]);
    }

    pub fn send(&mut self, work: Work) -> u16 {
        let counter = self.post(work);
        self.ring();
        counter
    }

    pub fn receive(&mut self, into: Piece) {
        self.driver.ram().write(self.receive_entry(self.wrap(self.receives)), &into.segment());
        self.receives = self.receives.wrapping_add(1);
        self.driver.ram().write(self.record, &u32::from(self.receives).to_be_bytes());
    }

    fn wrap(&self, counter: u16) -> u64 {
        u64::from(counter) & ((1 << self.log_depth) - 1)
    }

    fn receive_entry(&self, index: u64) -> u64 {
        self.buffer + index * wqe_data_seg::SIZE as u64
    }
}

/// Its list never changes order, so messages must complete in the order of their arrival.
pub struct Srq {
    driver: Driver,
    pub number: u32,
    buffer: u64,
    record: u64,
    receives: u16,
}

impl Srq {
    const LOG_ENTRIES: u8 = 6;
    const STRIDE: u64 = 32;

    pub fn receive(&mut self, into: Piece) {
        let mut link = [0; wqe_srq_next_seg::SIZE];
        let next = self.receives.wrapping_add(1) % (1 << Self::LOG_ENTRIES);
        wqe_srq_next_seg::NEXT_WQE_INDEX.set(&mut link, next);
        self.post(link, into);
    }

    /// An entry with any first segment.
    pub fn post(&mut self, first: [u8; 16], second: Piece) {
        let entry =
            self.buffer + u64::from(self.receives % (1 << Self::LOG_ENTRIES)) * Self::STRIDE;
        self.receives = self.receives.wrapping_add(1);
        self.driver.ram().write(entry, &[first, second.segment()].concat());
        self.driver.ram().write(self.record, &u32::from(self.receives).to_be_bytes());
    }
}
