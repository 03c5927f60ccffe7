//! Event queues and completion queues.

use efa_layout::{create_cq_resp, create_eq_resp, destroy_cq_cmd, destroy_eq_cmd};
use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::table::{Holds, Kept};
use wasmnic_plugin::device::Host;

use crate::base::limits;
use crate::base::map::{self, Doorbell};
use crate::base::number::{Cqn, Eqn};
use crate::base::queue_shape::QueueShape;
use crate::objects::Function;
use crate::objects::cq::Cq;
use crate::objects::eq::Eq;

const WORD_SIZE: u32 = 4;

pub fn create_eq(
    function: &mut Function,
    _: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    use efa_layout::create_eq_cmd::*;
    let (vector, entry_size) = (MSIX_VEC.get(input), ENTRY_SIZE_WORDS.get(input) * WORD_SIZE);
    ensure!(vector < limits::VECTORS, BadParameter, "there is no vector {vector}");
    let shape = QueueShape { address: BA.get(input), entries: DEPTH.get(input), entry_size };
    let eq = Eq::new(shape, vector, COMPLETION_EVENTS.get(input))?;
    create_eq_resp::EQN.set(output, function.eqs.insert(eq, Kept::default())?.0);
    Ok(())
}

/// Its CQs do not hold it: at a shutdown the driver destroys its EQs under running programs.
pub fn destroy_eq(function: &mut Function, _: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    function.eqs.remove(Eqn(destroy_eq_cmd::EQN.get(input))).map(drop)
}

pub fn create_cq(
    function: &mut Function,
    _: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    use efa_layout::create_cq_cmd::*;
    ensure!(NUM_SUB_CQS.get(input) == 1, BadParameter, "a CQ has one sub-CQ");
    let mut holds = Holds::default();
    let uar = holds.add(&function.uars, UAR.get(input))?;
    let eq = INTERRUPT_MODE_ENABLED
        .get(input)
        .then(|| function.eqs.known(EQN.get(input)))
        .transpose()?;
    let (entries, entry_size) =
        (SUB_CQ_DEPTH.get(input), CQ_ENTRY_SIZE_WORDS.get(input) * WORD_SIZE);
    let shape = QueueShape { address: CQ_BA.get(input), entries, entry_size };
    let cq = Cq::new(shape, uar, eq, SET_SRC_ADDR.get(input))?;
    let number = function.cqs.insert(cq, Kept::new(holds, &[]))?;

    create_cq_resp::CQ_IDX.set(output, number.0);
    create_cq_resp::SUB_CQ_ACTUAL_DEPTH.set(output, entries);
    // A program rings a doorbell at every poll, if it is given one.
    if eq.is_some() {
        create_cq_resp::DB_VALID.set(output, true);
        create_cq_resp::DB_OFFSET.set(output, map::doorbell_offset(uar, Doorbell::Cq(number)));
    }
    Ok(())
}

pub fn destroy_cq(function: &mut Function, _: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    function.cqs.remove(Cqn(destroy_cq_cmd::CQ_IDX.get(input).into())).map(drop)
}
