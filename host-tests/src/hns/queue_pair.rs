//! A reliable queue pair, each of whose rings is one page.

use hns_layout::mailbox_opcode::MODIFY_QPC;
use hns_layout::*;

use super::driver::Hns;
use crate::address::Address;
use crate::ram::PAGE;

pub type Entry = [u8; rc_send_wqe::SIZE];
type Context = [u8; qpc::SIZE];

const DOORBELL: u64 = 0x230;
const LOG_ENTRIES: u8 = 6;
const LOG_RECEIVE_SEGMENTS: u8 = 2;

/// The bits that Linux's `fill_cong_field` writes.
#[derive(Clone, Copy, Default)]
pub struct Congestion {
    pub is_window: bool,
    pub is_hc3: bool,
    pub shared_state: Option<u32>,
    pub is_unlimited: bool,
}

pub struct HnsQp {
    pub number: u32,
    pub context: Context,
    sends: u64,
    receives: u64,
    record: u64,
    pub sent: u16,
    pub posted: u16,
    /// The kernel rings in a page of the queue pair's own, and programs in one for all.
    pub is_the_kernels: bool,
}

impl HnsQp {
    /// It is then in INIT.
    pub fn new(hns: &Hns, number: u32) -> Self {
        let [sends, segments, receives, record] = [(); _].map(|()| hns.ram.allocate(PAGE));
        let middle = |page| hns.table([page].into_iter());
        let root = hns.table([middle(sends), segments, middle(receives)].into_iter());
        let mut context = [0; qpc::SIZE];
        let it = &mut context;
        qpc::WQE_SGE_BA.set(it, root >> 3);
        qpc::SQ_HOP_NUM.set(it, 2);
        qpc::SGE_HOP_NUM.set(it, 1);
        qpc::RQ_HOP_NUM.set(it, 2);
        qpc::SQ_SHIFT.set(it, LOG_ENTRIES);
        qpc::SGE_SHIFT.set(it, 8);
        qpc::RQ_SHIFT.set(it, LOG_ENTRIES);
        qpc::RQWS.set(it, LOG_RECEIVE_SEGMENTS);
        qpc::RQ_RECORD_EN.set(it, true);
        qpc::RQ_DB_RECORD_ADDR.set(it, record >> 1);
        qpc::TX_CQN.set(it, Hns::CQ);
        qpc::RX_CQN.set(it, Hns::CQ);
        qpc::FRE.set(it, true);
        qpc::RRE.set(it, true);
        qpc::RWE.set(it, true);
        qpc::ATE.set(it, true);
        let mut qp = Self {
            number,
            context,
            sends,
            receives,
            record,
            sent: 0,
            posted: 0,
            is_the_kernels: false,
        };
        assert!(qp.move_to(hns, 1));
        qp
    }

    /// Writes the whole context, and says whether the device took it.
    pub fn move_to(&mut self, hns: &Hns, state: u8) -> bool {
        qpc::QP_ST.set(&mut self.context, state);
        qpc::SQ_PRODUCER_IDX.set(&mut self.context, self.sent);
        qpc::RQ_PRODUCER_IDX.set(&mut self.context, self.posted);
        hns.mail(MODIFY_QPC, self.number, [self.context, [0; _]].as_flattened()).is_some()
    }

    /// To the peer's queue pair of the same number.
    pub fn connect(&mut self, hns: &Hns, peer: &Hns, congestion: Congestion) -> bool {
        let address = Address { mac: 0x0200_0000_0000 | u64::from(peer.host) };
        self.connect_with(hns, (address, self.number), congestion, |_| {})
    }

    /// `change` gets the context.
    pub fn connect_with(
        &mut self,
        hns: &Hns,
        (peer, peer_qp): (Address, u32),
        congestion: Congestion,
        change: impl FnOnce(&mut Context),
    ) -> bool {
        let it = &mut self.context;
        *qpc::DGID.of_mut(it) = peer.gid(false);
        qpc::DMAC.of_mut(it).copy_from_slice(&peer.mac.to_be_bytes()[2..]);
        qpc::DQPN.set(it, peer_qp);
        qpc::HOPLIMIT.set(it, 64);
        qpc::MTU.set(it, 5);
        qpc::AT.set(it, 14);
        qpc::SR_MAX.set(it, 4);
        qpc::RR_MAX.set(it, 4);
        qpc::RETRY_NUM_INIT.set(it, 7);
        let bits = qpc::EXT.of_mut(it);
        qpcex::CONG_ALG_SEL.set(bits, congestion.is_window);
        qpcex::CONG_ALG_SUB_SEL.set(bits, congestion.is_hc3);
        qpcex::DIP_CTX_IDX_VLD.set(bits, congestion.shared_state.is_some());
        qpcex::DIP_CTX_IDX.set(bits, congestion.shared_state.unwrap_or(0));
        qpcex::SQ_RQ_NOT_FORBID_EN.set(bits, congestion.is_unlimited);
        change(&mut self.context);
        self.move_to(hns, 2) && self.move_to(hns, 3)
    }

    /// Between the starts of the two regions.
    pub fn entry(opcode: u8, hns: &Hns, peer: &Hns, length: u32) -> Entry {
        Self::entry_between(opcode, (hns.region, length), (Hns::KEY, peer.region))
    }

    /// Between an address and a length in the own region, and a key and an address of the peer.
    pub fn entry_between(
        opcode: u8,
        (own, length): (u64, u32),
        (key, theirs): (u32, u64),
    ) -> Entry {
        let mut entry = [0; rc_send_wqe::SIZE];
        rc_send_wqe::OPCODE.set(&mut entry, opcode);
        rc_send_wqe::SGE_NUM.set(&mut entry, 1);
        rc_send_wqe::RKEY.set(&mut entry, key);
        rc_send_wqe::VA.set(&mut entry, theirs);
        rc_send_wqe::TAIL.of_mut(&mut entry)[..wqe_data_seg::SIZE]
            .copy_from_slice(&segment(own, length));
        entry
    }

    pub fn send(&mut self, hns: &Hns, entry: &Entry) {
        hns.ram.write(self.sends + u64::from(self.sent) * entry.len() as u64 % PAGE, entry);
        self.sent = self.sent.wrapping_add(1);
        let mut doorbell = [0; db::SIZE];
        db::TAG.set(&mut doorbell, self.number);
        db::PI.set(&mut doorbell, self.sent);
        match self.is_the_kernels {
            true => hns.write_doorbell_page(self.number, &doorbell),
            false => hns.write_bytes(DOORBELL, &doorbell),
        }
    }

    /// At the start of the region.
    pub fn receive(&mut self, hns: &Hns, length: u32) {
        self.receive_at(hns, hns.region, length);
    }

    pub fn receive_at(&mut self, hns: &Hns, address: u64, length: u32) {
        let stride = (wqe_data_seg::SIZE as u64) << LOG_RECEIVE_SEGMENTS;
        hns.ram.write(
            self.receives + u64::from(self.posted) * stride % PAGE,
            &segment(address, length),
        );
        self.posted = self.posted.wrapping_add(1);
        hns.ram.write(self.record, &self.posted.to_le_bytes());
    }
}

fn segment(address: u64, length: u32) -> [u8; wqe_data_seg::SIZE] {
    let mut segment = [0; wqe_data_seg::SIZE];
    wqe_data_seg::LKEY.set(&mut segment, Hns::KEY);
    wqe_data_seg::ADDR.set(&mut segment, address);
    wqe_data_seg::LEN.set(&mut segment, length);
    segment
}
