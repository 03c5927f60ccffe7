//! Tag matching: the work entries that edit a list, and the CQEs of lists and their messages.

use firmware::error::WorkResult;
use firmware::{bail, ensure};
use mlx5_layout::{cqe64, tm_cqe, tm_seg, tmh_cqe, wqe_data_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::tags::{TagDone, TagEntry, TagStep};
use wasmnic_plugin::types::Status;

use crate::base::number::{Cqn, Qpn, Rqn};
use crate::objects::qp::Qp;
use crate::objects::queues::Queues;
use crate::objects::receive_queue::Flavour;
use crate::ring::cq::Cqe;
use crate::ring::wqe::{self, Wqe};

/// The opcode of a CQE that brings no message.
const NO_PACKET: u8 = 6;

#[derive(Clone, Copy)]
enum Outcome {
    Consumed = 0x1,
    Expected = 0x2,
    Unexpected = 0x3,
    NoTag = 0x4,
    Appended = 0x5,
    Removed = 0x6,
    Synced = 0x7,
    ConsumedMessage = 0xa,
    ConsumedRendezvous = 0xb,
    Cancelled = 0xc,
}

fn mark(cqe: &mut Cqe, outcome: Outcome) {
    const TAG_MATCHING: u8 = 1;
    tm_cqe::APP.set(cqe, TAG_MATCHING);
    tm_cqe::APP_OP.set(cqe, outcome as u8);
}

/// For a message that took a receive entry.
pub fn mark_unmatched(cqe: &mut Cqe, is_unexpected: bool) {
    mark(cqe, if is_unexpected { Outcome::Unexpected } else { Outcome::NoTag });
}

/// The CQE must already say what ends the message.
pub fn mark_matched(cqe: &mut Cqe, done: &TagDone) {
    let (outcome, has_header) = match done.step {
        TagStep::Matched => (Outcome::Consumed, true),
        TagStep::Filled => (Outcome::Expected, false),
        TagStep::MatchedAndFilled => (Outcome::ConsumedMessage, true),
        TagStep::LeftToDriver => (Outcome::ConsumedRendezvous, true),
        TagStep::Cancelled => (Outcome::Cancelled, false),
    };
    mark(cqe, outcome);
    tm_cqe::APP_INFO.set(cqe, done.handle);
    if done.step == TagStep::Matched {
        cqe64::OPCODE.set(cqe, NO_PACKET);
    }
    if has_header {
        tmh_cqe::HIGH.set(cqe, done.header.0);
        tmh_cqe::LOW.set(cqe, done.header.1);
    }
}

pub struct Edit {
    queue: Rqn,
    segment: [u8; tm_seg::SIZE],
    buffer: [u8; wqe_data_seg::SIZE],
}

impl Edit {
    const SYNC: u8 = 0;
    const APPEND: u8 = 1;
    const REMOVE: u8 = 2;

    pub fn decode(qp: &Qp, mut wqe: Wqe) -> WorkResult<Self> {
        let Some(queue) = qp.shared_queue() else { bail!(Status::LocalOperation, "it has no SRQ") };
        let mut edit = Self { queue, segment: [0; _], buffer: [0; _] };
        edit.segment.copy_from_slice(wqe.take(tm_seg::SIZE)?);
        if tm_seg::OPCODE.get(&edit.segment) == Self::APPEND {
            edit.buffer.copy_from_slice(wqe.take(wqe_data_seg::SIZE)?);
        }
        Ok(edit)
    }

    /// Returns the CQE that it asks for.
    pub fn run(
        &self,
        queues: &mut Queues,
        host: &mut dyn Host,
        qpn: Qpn,
    ) -> WorkResult<Option<(Cqn, Cqe)>> {
        let (Rqn(queue), segment) = (self.queue, &self.segment);
        let Ok(Flavour::Tagged(reporting, list)) = queues.srq(self.queue).map(|it| &mut it.flavour)
        else {
            bail!(Status::LocalOperation, "its SRQ has no tags");
        };
        let seen = tm_seg::HAS_SW_CNT.get(segment).then(|| tm_seg::SW_CNT.get(segment));
        let index = tm_seg::INDEX.get(segment);
        let (outcome, has_succeeded) = match tm_seg::OPCODE.get(segment) {
            Self::SYNC => (Outcome::Synced, true),
            Self::REMOVE => (Outcome::Removed, host.remove_tag(queue, index)),
            Self::APPEND => {
                ensure!(
                    index < 1 << list.log_size,
                    Status::LocalOperation,
                    "tag {index} lies past the list"
                );
                let entry = TagEntry {
                    handle: std::mem::replace(&mut list.next, index),
                    tag: tm_seg::APPEND_TAG.get(segment),
                    mask: tm_seg::APPEND_MASK.get(segment),
                    key: wqe_data_seg::LKEY.get(&self.buffer),
                    address: wqe_data_seg::ADDR.get(&self.buffer),
                    length: wqe::pointer(&self.buffer).length,
                };
                ensure!(host.add_tag(queue, entry), Status::LocalOperation, "the list is full");
                (Outcome::Appended, true)
            }
            other => bail!(Status::LocalOperation, "unknown operation {other} on tags"),
        };
        let mut cqe = [0; cqe64::SIZE];
        mark(&mut cqe, outcome);
        tm_cqe::SUCCESS.set(&mut cqe, has_succeeded);
        tm_cqe::HW_PHASE_CNT.set(&mut cqe, host.sync_tags(queue, seen));
        cqe64::OPCODE.set(&mut cqe, NO_PACKET);
        cqe64::SRQN.set(&mut cqe, reporting.identity(Some(self.queue)));
        cqe64::QPN.set(&mut cqe, qpn.0);
        Ok(tm_seg::CQE_REQ.get(segment).then_some((reporting.cq, cqe)))
    }
}
