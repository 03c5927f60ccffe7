//! One Ethernet send queue, and one receive queue that every frame is steered to.

use mlx5_layout::*;

use crate::completion::Cq;
use crate::driver::Driver;
use crate::opcode::*;
use crate::queue_pair::Qp;
use crate::ram::{PAGE, page_list};

/// With this, the receive ring fills one page.
const LOG_DEPTH: u8 = 8;
const READY: u8 = 1;
const ADDRESSES_AND_PORTS: u8 = 0b1111;

impl Driver {
    pub fn create_ethernet_queues(&self, cq: &Cq) -> Qp {
        let (buffer, record) = self.ram().allocate_with_record(5 * PAGE);
        let describe_ring = |context: &mut [u8], log_stride| {
            wq::WQ_TYPE.set(context, 1);
            wq::PD.set(context, self.pd());
            wq::DBR_ADDR.set(context, record);
            wq::LOG_WQ_STRIDE.set(context, log_stride);
            wq::LOG_WQ_SZ.set(context, LOG_DEPTH);
        };
        let sq = self.make(CREATE_SQ, create_sq_in::SIZE, |input| {
            let context = create_sq_in::CTX.of_mut(input);
            sqc::CQN.set(context, cq.number);
            describe_ring(sqc::WQ.of_mut(context), 6);
            input.extend(page_list(buffer + PAGE, 4 * PAGE));
        });
        let rq = self.make(CREATE_RQ, create_rq_in::SIZE, |input| {
            let context = create_rq_in::CTX.of_mut(input);
            rqc::CQN.set(context, cq.number);
            describe_ring(rqc::WQ.of_mut(context), 4);
            input.extend(page_list(buffer, PAGE));
        });
        self.make(MODIFY_SQ, modify_sq_in::SIZE, |input| {
            object::NUMBER.set(input, sq);
            sqc::STATE.set(modify_sq_in::CTX.of_mut(input), READY);
        });
        self.make(MODIFY_RQ, modify_rq_in::SIZE, |input| {
            object::NUMBER.set(input, rq);
            rqc::STATE.set(modify_rq_in::CTX.of_mut(input), READY);
        });
        self.steer_to(self.create_tir(rq));
        Qp::over(self, sq, buffer, LOG_DEPTH, record)
    }

    fn create_tir(&self, rq: u32) -> u32 {
        let rqt = self.make(CREATE_RQT, create_rqt_in::SIZE, |input| {
            let context = create_rqt_in::RQT_CONTEXT.of_mut(input);
            rqtc::RQT_MAX_SIZE.set(context, 1);
            rqtc::RQT_ACTUAL_SIZE.set(context, 1);
            input.extend(rq.to_be_bytes());
        });
        self.make(CREATE_TIR, create_tir_in::SIZE, |input| {
            let context = create_tir_in::CTX.of_mut(input);
            tirc::DISP_TYPE.set(context, 1);
            tirc::INDIRECT_TABLE.set(context, rqt);
            tirc::RX_HASH_FN.set(context, 2);
            tirc::RX_HASH_FIELD_SELECTOR_OUTER.of_mut(context)[3] = ADDRESSES_AND_PORTS;
        })
    }

    fn steer_to(&self, tir: u32) {
        let table = self.make(CREATE_FLOW_TABLE, create_flow_table_in::SIZE, |_| {});
        let in_table = |input: &mut Vec<u8>| flow_table_in::TABLE_ID.set(input, table);
        let group = self.make(CREATE_FLOW_GROUP, create_flow_group_in::SIZE, in_table);
        self.make(SET_FLOW_TABLE_ENTRY, set_fte_in::SIZE, |input| {
            in_table(input);
            let context = set_fte_in::FLOW_CONTEXT.of_mut(input);
            flow_context::GROUP_ID.set(context, group);
            flow_context_action::FWD_DEST.set(flow_context::ACTION.of_mut(context), true);
            flow_context::DESTINATION_LIST_SIZE.set(context, 1);
            let mut destination = [0; dest_format_struct::SIZE];
            dest_format_struct::DESTINATION_TYPE.set(&mut destination, 2);
            dest_format_struct::DESTINATION_ID.set(&mut destination, tir);
            input.extend(destination);
        });
        self.make(SET_FLOW_TABLE_ROOT, flow_table_in::SIZE, in_table);
    }
}
