//! Decodes send entries into the emulator's requests, without executing them.

use firmware::error::WorkResult;
use firmware::ring::Ring;
use firmware::{bail, ensure, error};
use hns_layout::{qpc, rc_send_wqe as wqe, ud_send_wqe, wqe_atomic_seg, wqe_data_seg};
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::device::{
    Destination, Host, Operation, Request, RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::{
    AtomicMessage, AtomicOperation, CompareSwap, DropCause, Message, Recipient, RemoteMemory,
    Service, Status, Trailer, WriteMessage,
};

use crate::base::limits;
use crate::base::number::{KeyIndex, Qpn};
use crate::roce::objects::gids::Gids;
use crate::roce::objects::keys::Keys;
use crate::roce::objects::qp::Qp;
use crate::roce::ring::cursor::{Broken, UNMAPPED};

const SEND: u8 = 0x0;
const SEND_WITH_INVALIDATE: u8 = 0x1;
const SEND_WITH_IMMEDIATE: u8 = 0x2;
const WRITE: u8 = 0x3;
const WRITE_WITH_IMMEDIATE: u8 = 0x4;
const READ: u8 = 0x5;
const COMPARE_SWAP: u8 = 0x6;
const FETCH_ADD: u8 = 0x7;
const REGISTER: u8 = 0xa;

const SEGMENTS_IN_ENTRY: usize = 2;
/// A queue key with this bit stands for the sender's own, so that only the privileged can use one.
const CONTROLLED_QUEUE_KEY: u32 = 1 << 31;

type Entry = [u8; wqe::SIZE];

/// What a completion has to repeat of its entry.
#[derive(Clone, Copy)]
pub struct Tag {
    pub index: u16,
    pub opcode: u8,
}

impl From<Tag> for u32 {
    fn from(Tag { index, opcode }: Tag) -> Self {
        u32::from(opcode) << u16::BITS | u32::from(index)
    }
}

impl From<u32> for Tag {
    fn from(tag: u32) -> Self {
        Self { index: tag as u16, opcode: (tag >> u16::BITS) as u8 }
    }
}

pub fn fetch(
    gids: &Gids,
    qpn: Qpn,
    qp: &mut Qp,
    host: &mut dyn Host,
    most: u32,
    batch: &mut Requests,
) -> Result<(), Broken> {
    let (first, count) = qp.sends.take(most);
    if count == 0 {
        return Ok(());
    }
    let indices = (0..count).map(|position| first.wrapping_add(position));
    let Some(ring) = &qp.rings.send else {
        // It has failed before it learnt where its rings are, and only counts are needed to flush.
        batch.requests.extend(indices.map(|index| Request {
            qp: qpn.0,
            tag: Tag { index, opcode: SEND }.into(),
            flags: RequestFlags::empty(),
            segments: 0,
            target: Target::Peer,
            operation: Operation::Malformed(Status::LocalOperation),
        }));
        return Ok(());
    };
    let entries = ring.read(host, offset(first), offset(count)).ok_or(UNMAPPED)?;
    batch.requests.reserve(count.into());
    batch.segments.reserve(count.into());
    let mut decoder = Decoder { gids, qpn, qp, ring, batch };
    for (index, entry) in indices.zip(entries.as_chunks().0) {
        decoder.add(host, index, entry);
    }
    Ok(())
}

/// Runs a fast registration, whose turn has come.
pub fn register(keys: &mut Keys, qpn: Qpn, qp: &Qp, host: &mut dyn Host, tag: Tag) -> Status {
    let ring = qp.rings.send.as_ref();
    let Some(entry) = ring.and_then(|ring| ring.read(host, offset(tag.index), offset(1))) else {
        return Status::LocalOperation;
    };
    keys.register(host, qp.protection_domain(), &entry).map_or_else(
        |error| {
            log::warn!("{qpn} cannot register memory: {}", error.cause);
            Status::BindFailed
        },
        |()| Status::Success,
    )
}

pub fn pointer(segment: &[u8; wqe_data_seg::SIZE]) -> Segment {
    Segment {
        key: Some(wqe_data_seg::LKEY.get(segment)),
        address: wqe_data_seg::ADDR.get(segment),
        length: wqe_data_seg::LEN.get(segment),
    }
}

fn offset(entries: u16) -> u32 {
    u32::from(entries) * wqe::SIZE as u32
}

struct Decoder<'a> {
    gids: &'a Gids,
    qpn: Qpn,
    qp: &'a Qp,
    ring: &'a Ring,
    batch: &'a mut Requests,
}

impl<'a> Decoder<'a> {
    #[inline]
    fn add(&mut self, host: &mut dyn Host, index: u16, entry: &Entry) {
        let first_segment = self.batch.segments.len();
        let (operation, target) = self.decode(host, index, entry).unwrap_or_else(|error| {
            let message = format!("WQE {index:#x} of {}: {}", self.qpn, error.cause);
            host.report(Rule::MalformedRequest, &message);
            self.batch.segments.truncate(first_segment);
            (Operation::Malformed(error.status), Target::Peer)
        });
        let signals_all = !qpc::SIG_TYPE.get(&*self.qp.context);
        let is_fenced = (wqe::FENCE.get(entry) || wqe::SO.get(entry)) && !self.qp.is_datagram();
        let mut flags = RequestFlags::empty();
        flags.set(RequestFlags::SIGNALLED, signals_all || wqe::CQE.get(entry));
        flags.set(RequestFlags::SOLICITED, wqe::SE.get(entry));
        flags.set(RequestFlags::FENCED, is_fenced);
        let tag = Tag { index, opcode: wqe::OPCODE.get(entry) }.into();
        let segments = (self.batch.segments.len() - first_segment) as u16;
        self.batch.requests.push(Request {
            qp: self.qpn.0,
            tag,
            flags,
            segments,
            target,
            operation,
        });
    }

    #[inline]
    fn decode(
        &mut self,
        host: &mut dyn Host,
        index: u16,
        entry: &Entry,
    ) -> WorkResult<(Operation, Target)> {
        let target = match (wqe::OPCODE.get(entry), self.qp.service()) {
            (REGISTER, Service::Reliable | Service::Extended)
                if qpc::FRE.get(&*self.qp.context) =>
            {
                return Ok((Operation::Local(KeyIndex::of(wqe::RKEY.get(entry)).0), Target::Peer));
            }
            (_, Service::Reliable) => Target::Peer,
            (_, Service::Extended) => Target::Queue(wqe::XRC_SRQN.get(entry)),
            (SEND | SEND_WITH_IMMEDIATE, _) => match self.destination(entry) {
                Some(target) => target,
                // Linux lets address handles outlive the GID that they name.
                None => {
                    host.count_drop(DropCause::NoSourceAddress);
                    return Ok((Operation::Nothing, Target::Peer));
                }
            },
            (opcode, _) => bail!(Status::LocalOperation, "opcode {opcode:#x} in a datagram"),
        };
        let message = message(entry)?;
        // The drivers leave this bit as it was in entries that cannot have inline data.
        match message {
            Message::Send(_) | Message::Write(_) if wqe::INLINE.get(entry) => {
                self.add_inline(index, entry)?
            }
            Message::Atomic(_) => self.add_pointers(&wqe::TAIL.of(entry)[..wqe_data_seg::SIZE]),
            _ => self.add_segments(host, entry)?,
        }
        Ok((Operation::Message(message), target))
    }

    fn destination(&mut self, entry: &Entry) -> Option<Target> {
        let given = ud_send_wqe::QKEY.get(entry);
        let own = || qpc::QKEY_XRCD.get(&*self.qp.context);
        let queue_key = if given < CONTROLLED_QUEUE_KEY { given } else { own() };
        let recipient = Recipient { qp: ud_send_wqe::DQPN.get(entry), queue_key, access_key: 0 };
        let destination =
            Destination { path: Path::Roce(self.gids.datagram_path(entry)?), recipient };
        let destinations = &mut self.batch.destinations;
        if destinations.last() != Some(&destination) {
            destinations.push(destination);
        }
        Some(Target::Destination(destinations.len() as u32 - 1))
    }

    #[inline]
    fn add_segments(&mut self, host: &mut dyn Host, entry: &Entry) -> WorkResult {
        let count = usize::from(wqe::SGE_NUM.get(entry));
        ensure!(count <= 1 << limits::LOG_SEGMENTS, Status::LocalOperation, "{count} segments");
        let inner = if self.qp.is_datagram() { 0 } else { count.min(SEGMENTS_IN_ENTRY) };
        self.add_pointers(&wqe::TAIL.of(entry)[..inner * wqe_data_seg::SIZE]);
        if count > inner {
            let (ring, start) = self.further_segments(entry)?;
            let list = ring.read(host, start, ((count - inner) * wqe_data_seg::SIZE) as u32);
            self.add_pointers(
                &list
                    .ok_or_else(|| error!(Status::LocalOperation, "its segments are not mapped"))?,
            );
        }
        Ok(())
    }

    #[inline]
    fn add_pointers(&mut self, list: &[u8]) {
        let segments = list.as_chunks().0.iter().map(pointer);
        self.batch.segments.extend(segments.filter(|segment| segment.length > 0));
    }

    /// Inline data is named by its place in a ring.
    fn add_inline(&mut self, index: u16, entry: &Entry) -> WorkResult {
        let mut left = u32::from(wqe::MSG_LEN.get(entry));
        ensure!(left <= limits::INLINE_BYTES.into(), Status::LocalOperation, "{left} inline bytes");
        if wqe::INL_TYPE.get(entry) {
            let (ring, start) = self.further_segments(entry)?;
            self.add_bytes(ring, start, left);
            return Ok(());
        }
        let places: &[_] = match self.qp.is_datagram() {
            true => &[
                place(ud_send_wqe::INLINE_DATA_15_0),
                place(ud_send_wqe::INLINE_DATA_47_16),
                place(ud_send_wqe::INLINE_DATA_63_48),
            ],
            false => &[place(wqe::TAIL)],
        };
        for &(start, room) in places {
            self.add_bytes(self.ring, offset(index) + start, left.min(room));
            left = left.saturating_sub(room);
        }
        ensure!(left == 0, Status::LocalOperation, "its inline data does not fit it");
        Ok(())
    }

    fn add_bytes(&mut self, ring: &Ring, start: u32, length: u32) {
        let runs = ring.runs(start, length);
        self.batch.segments.extend(runs.map(|(address, length)| Segment {
            key: None,
            address,
            length,
        }));
    }

    fn further_segments(&self, entry: &Entry) -> WorkResult<(&'a Ring, u32)> {
        let Some(ring) = &self.qp.rings.segments else {
            bail!(Status::LocalOperation, "there is no ring for its further segments");
        };
        Ok((ring, wqe::MSG_START_SGE_IDX.get(entry) * wqe_data_seg::SIZE as u32))
    }
}

fn place<const START: usize, const LENGTH: usize>(
    _: wasmnic_spec::Region<START, LENGTH>,
) -> (u32, u32) {
    (START as u32, LENGTH as u32)
}

#[inline]
fn message(entry: &Entry) -> WorkResult<Message> {
    let immediate = wqe::IMMTDATA.get(entry);
    let remote = RemoteMemory { key: wqe::RKEY.get(entry), address: wqe::VA.get(entry) };
    let operands = &wqe::TAIL.of(entry)[wqe_data_seg::SIZE..];
    let operand = wqe_atomic_seg::FETCHADD_SWAP_DATA.get(operands);
    let atomic = |operation| Message::Atomic(AtomicMessage { at: remote, operation });
    Ok(match wqe::OPCODE.get(entry) {
        SEND => Message::Send(Trailer::None),
        SEND_WITH_INVALIDATE => Message::Send(Trailer::Invalidate(immediate)),
        SEND_WITH_IMMEDIATE => Message::Send(Trailer::Immediate(immediate)),
        WRITE => Message::Write(WriteMessage { to: remote, immediate: None }),
        WRITE_WITH_IMMEDIATE => {
            Message::Write(WriteMessage { to: remote, immediate: Some(immediate) })
        }
        READ => Message::Read(remote),
        FETCH_ADD => atomic(AtomicOperation::FetchAdd(operand)),
        COMPARE_SWAP => {
            let compare = wqe_atomic_seg::CMP_DATA.get(operands);
            atomic(AtomicOperation::CompareSwap(CompareSwap { compare, swap: operand }))
        }
        opcode => bail!(Status::LocalOperation, "unknown opcode {opcode:#x}"),
    })
}
