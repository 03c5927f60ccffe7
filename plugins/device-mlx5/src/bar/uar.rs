//! A UAR: the doorbells of EQs, CQs and send queues.

use mlx5_layout::{cq_doorbell, eq_doorbell, wqe_ctrl_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use super::blueflame::BlueFlame;
use crate::base::limits::{LOG_SEND_REGISTER_SIZE, PAGE_SIZE};
use crate::base::number::{Cqn, Eqn, Qpn, Uar};
use crate::function::state::Function;
use crate::ring::cq::Arm;

const CQ_ARM: u64 = 0x20;
const EQ_ARM: u64 = 0x40;
const EQ_UPDATE: u64 = 0x48;
const SEND_WITHOUT_RECORD: u64 = 0x600;
const SEND_REGISTERS: u64 = 0x800;
/// Drivers alternate between the halves of each send register.
const SEND_DOORBELL_STRIDE: u64 = 1 << (LOG_SEND_REGISTER_SIZE - 1);

pub fn write(
    blueflame: &mut BlueFlame,
    function: &mut Function,
    host: &mut dyn Host,
    in_bar: u64,
    bytes: &[u8],
) {
    let (uar, offset) = (Uar((in_bar / PAGE_SIZE) as u32), in_bar % PAGE_SIZE);
    let Some(doorbells) = function.doorbells(uar) else {
        let message = format!("a doorbell rang in {uar}, which is not allocated");
        return host.report(Rule::UnknownObject, &message);
    };
    if let (EQ_ARM | EQ_UPDATE, 4) = (offset, bytes.len()) {
        let eqn = Eqn(eq_doorbell::EQN.get(bytes).into());
        let consumer = eq_doorbell::CONSUMER_INDEX.get(bytes);
        return function.ring_eq(host, uar, eqn, consumer, offset == EQ_ARM);
    }
    let Some((offset, doorbell)) = doorbells.write(offset, bytes) else { return };
    let in_bar = u64::from(uar.0) * PAGE_SIZE + offset;
    if offset >= SEND_REGISTERS && offset.is_multiple_of(SEND_DOORBELL_STRIDE) {
        let qpn = Qpn(wqe_ctrl_seg::QPN.get(&doorbell));
        if !function.note_doorbell(qpn, &doorbell) {
            let message = format!("a doorbell rang for {qpn}, which does not exist");
            host.report(Rule::UnknownObject, &message);
        } else if function.config().blueflame {
            blueflame.begin(function, host, in_bar, doorbell);
        } else {
            host.ring(qpn.0);
        }
    } else if offset >= SEND_REGISTERS {
        blueflame.go_on(function, host, in_bar, doorbell);
    } else if offset == SEND_WITHOUT_RECORD {
        function.ring_without_record(host, uar, &doorbell);
    } else if offset == CQ_ARM {
        let arm = Arm {
            consumer: cq_doorbell::CONSUMER_INDEX.get(&doorbell),
            solicited_only: cq_doorbell::SOLICITED_ONLY.get(&doorbell),
        };
        function.arm_cq(host, uar, Cqn(cq_doorbell::CQN.get(&doorbell)), arm);
    }
}
