//! A wrong signature: its CQE, and the queue pair that stops for it.

use firmware::error::Result;
use mlx5_layout::{cqe64, qpc, sig_err_cqe};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::conversions::{Mismatch, Part};
use wasmnic_plugin::types::QpState;

use crate::base::number::{Cqn, KeyIndex, Qpn};
use crate::objects::keys::Keys;
use crate::objects::qp::Drain;
use crate::objects::queues::Queues;
use crate::ring::cq::Cqe;

const SIGNATURE_ERROR: u8 = 12;

/// Returns the CQ, unless the key has an error that the driver has yet to look at.
pub fn report(
    queues: &mut Queues,
    keys: &mut Keys,
    host: &mut dyn Host,
    mismatch: &Mismatch,
    cqe: &mut Cqe,
) -> Result<Option<Cqn>> {
    let &Mismatch { qp: number, as_responder, key, carried, computed, .. } = mismatch;
    let qp = queues.sender_mut(Qpn(number))?;
    let drains = qpc::DRAIN_SIGERR.get(qp.context()) && qp.extras().drain.is_none();
    if drains && !as_responder && host.qp_state(number) == QpState::ReadyToSend {
        qp.extras_mut().drain = Some(Drain::Begun);
        qp.pause(host, Qpn(number));
    }

    *cqe = [0; _];
    let syndrome = match mismatch.part {
        Part::Reference => 1 << 11,
        Part::Application => 1 << 12,
        Part::Guard => 1 << 13,
    };
    cqe64::OPCODE.set(cqe, SIGNATURE_ERROR);
    cqe64::QPN.set(cqe, number);
    sig_err_cqe::SYNDROME.set(cqe, syndrome);
    sig_err_cqe::DOMAIN.set(cqe, (!mismatch.is_on_wire).into());
    sig_err_cqe::MKEY.set(cqe, key);
    sig_err_cqe::ERR_OFFSET.set(cqe, mismatch.offset);
    sig_err_cqe::EXPECTED_TRANS_SIG.set(cqe, (carried >> u32::BITS) as u32);
    sig_err_cqe::EXPECTED_REFTAG.set(cqe, carried as u32);
    sig_err_cqe::ACTUAL_TRANS_SIG.set(cqe, (computed >> u32::BITS) as u32);
    sig_err_cqe::ACTUAL_REFTAG.set(cqe, computed as u32);
    let reporting = if as_responder { qp.receives() } else { qp.sends() };
    Ok(keys.count_error(KeyIndex::of(key)).then_some(reporting.cq))
}
