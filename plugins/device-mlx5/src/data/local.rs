//! The work entries that the device runs itself, each in its turn.

use firmware::error::WorkResult;
use firmware::{bail, ensure, error};
use mlx5_layout::{wqe_ctrl_seg, wqe_data_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Status;

use super::{tags, umr};
use crate::base::limits;
use crate::base::number::Qpn;
use crate::objects::cqs::Cqs;
use crate::objects::eqs::Eqs;
use crate::objects::keys::Keys;
use crate::objects::plain::Pds;
use crate::objects::qp::Qp;
use crate::objects::queues::Queues;
use crate::objects::secrets::Deks;
use crate::ring::wqe::{self, MOST_BLOCKS, Tag, UNIT, Wqe, opcode};

pub struct Local<'a> {
    pub queues: &'a mut Queues,
    pub keys: &'a mut Keys,
    pub cqs: &'a mut Cqs,
    pub eqs: &'a mut Eqs,
    pub pds: &'a Pds,
    pub deks: &'a Deks,
}

impl Local<'_> {
    pub fn execute(self, host: &mut dyn Host, qpn: Qpn, tag: Tag) -> Status {
        let Err(error) = self.run(host, qpn, tag) else { return Status::Success };
        log::warn!("WQE {:#x} of {qpn} failed: {}", tag.counter, error.cause);
        error.status
    }

    fn run(self, host: &mut dyn Host, qpn: Qpn, tag: Tag) -> WorkResult {
        let qp =
            self.queues.senders().get(qpn).map_err(|it| it.with_status(Status::LocalOperation))?;
        let Some(ring) = qp.send_ring() else {
            bail!(Status::LocalOperation, "it has no send ring")
        };
        let blocks = ring.read(host, tag.counter, MOST_BLOCKS);
        let blocks = blocks.map_err(|(_, cause)| error!(Status::LocalOperation, "{cause}"))?;
        let mut wqe = Wqe::new(ring, tag.counter, &blocks)?;
        let name = wqe_ctrl_seg::IMM.get(wqe.take(wqe_ctrl_seg::SIZE)?);
        match tag.opcode {
            opcode::UMR => umr::edit((self.pds, self.deks), self.keys, host, (qpn, qp), name, wqe),
            opcode::MEMORY_TO_MEMORY => copy(host, qpn, qp, wqe),
            _ => {
                let edit = tags::Edit::decode(qp, wqe)?;
                if let Some((cqn, cqe)) = edit.run(self.queues, host, qpn)? {
                    self.cqs.push(host, self.eqs, cqn, cqe, false);
                    self.cqs.flush(host, self.eqs);
                }
                Ok(())
            }
        }
    }
}

fn copy(host: &mut dyn Host, qpn: Qpn, qp: &Qp, mut wqe: Wqe) -> WorkResult {
    ensure!(qp.extras().may_copy, Status::LocalOperation, "its QP was not set up for copies");
    // This names a place for the engine's own notes, and a copy has none.
    wqe.take(UNIT)?;
    let (source, target) = (wqe.take(wqe_data_seg::SIZE)?, wqe.take(wqe_data_seg::SIZE)?);
    let length = wqe::pointer(source).length;
    let fits = (1..=wqe::pointer(target).length.min(1 << limits::LOG_COPY_SIZE)).contains(&length);
    ensure!(fits, Status::LocalLength, "a copy of {length} bytes");
    let place = |segment| (wqe_data_seg::LKEY.get(segment), wqe_data_seg::ADDR.get(segment));
    let is_done = host.copy_by_key(qpn.0, place(source), place(target), length);
    ensure!(is_done, Status::LocalProtection, "its keys do not allow the copy");
    Ok(())
}
