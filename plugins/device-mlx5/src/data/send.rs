//! Decodes send WQEs into the emulator's requests, without executing them.

use firmware::error::WorkResult;
use firmware::{bail, ensure};
use mlx5_layout::{av, wqe_atomic_seg, wqe_ctrl_seg, wqe_raddr_seg, wqe_xrc_seg};
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::{
    Demand, Destination, Host, Operation, Request, RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::{
    AtomicMessage, AtomicOperation, CompareSwap, DropCause, MaskedAtomic, Message, Recipient,
    RemoteMemory, Service, Status, Trailer, WriteMessage,
};

use super::{events, transmit};
use crate::base::config::{Config, Feature};
use crate::base::number::{KeyIndex, Qpn};
use crate::objects::device_memory::DeviceMemory;
use crate::objects::eqs::Eqs;
use crate::objects::port::Port;
use crate::objects::qp::ControlCopy;
use crate::objects::queues::Queues;
use crate::objects::streams::Streams;
use crate::ring::work::{Broken, WorkRing};
use crate::ring::wqe::{self, BLOCK, MOST_BLOCKS, Tag, Wqe, opcode::*};

/// A queue key with this bit stands for the sender's own, so that only the privileged can use one.
const CONTROLLED_QUEUE_KEY: u32 = 1 << 31;
/// It waits only for earlier UMRs, which are over before the next request starts.
const SMALL_FENCE: u8 = 1;

pub fn fetch(
    (config, port, device_memory): (&Config, &Port, &DeviceMemory),
    queues: &mut Queues,
    eqs: &mut Eqs,
    host: &mut dyn Host,
    demands: &[Demand],
) -> Requests {
    let mut batch = Requests::default();
    for demand in demands {
        let qpn = Qpn(demand.queue);
        let Ok(qp) = queues.sender_mut(qpn) else { continue };
        let (service, queue_key, batch) = (qp.service(), qp.queue_key(), &mut batch);
        let Some((ring, copy, streams)) = qp.start_fetch() else { continue };
        let mut decoder =
            Decoder { qpn, service, queue_key, copy, streams, config, port, device_memory, batch };
        if let Err((rule, cause)) = decoder.drain(host, ring, demand.count) {
            host.report(rule, &format!("{qpn}: {cause}"));
            events::fail(queues, eqs, host, qpn);
        }
    }
    batch
}

struct Decoder<'a> {
    qpn: Qpn,
    service: Service,
    queue_key: u32,
    copy: Option<ControlCopy>,
    streams: Option<&'a mut Streams>,
    config: &'a Config,
    port: &'a Port,
    device_memory: &'a DeviceMemory,
    batch: &'a mut Requests,
}

impl Decoder<'_> {
    fn drain(&mut self, host: &mut dyn Host, ring: &mut WorkRing, most: u32) -> Result<(), Broken> {
        let mut posted = ring.posted(host)?;
        // Writes to device memory come in line with the doorbells, and the record may be ahead of both.
        if self.device_memory.is_in_use() {
            posted = ring.announced(posted);
        }
        let mut wanted = most.min(posted.into()) as u16;
        self.batch.requests.reserve(wanted.into());
        self.batch.segments.reserve(wanted.into());
        while wanted > 0 && posted > 0 {
            // Most WQEs are one block. The margin makes sure of the first, however long it is.
            let blocks = ring.read(host, ring.consumer(), posted.min(wanted + MOST_BLOCKS - 1))?;
            let mut rest = &blocks[..];
            while wanted > 0 && !rest.is_empty() {
                let claimed = wqe::size(rest).div_ceil(BLOCK) as u16;
                let length = claimed.clamp(1, posted.min(MOST_BLOCKS));
                let Some((this, others)) = rest.split_at_checked(usize::from(length) * BLOCK)
                else {
                    break;
                };
                self.add(host, ring, this);
                ring.consume(length);
                (rest, posted, wanted) = (others, posted - length, wanted - 1);
            }
        }
        Ok(())
    }

    fn add(&mut self, host: &mut dyn Host, ring: &WorkRing, blocks: &[u8]) {
        let (stream, has_failed, is_other_stream) =
            self.streams.as_mut().map_or((0, false, false), |all| {
                let stream = all.named(wqe_ctrl_seg::DCI_STREAM_CHANNEL_ID.get(blocks));
                (stream, all.has_failed(stream), all.changes_to(stream))
            });
        let tag =
            Tag { counter: ring.consumer(), opcode: wqe_ctrl_seg::OPCODE.get(blocks), stream };
        let first_segment = self.batch.segments.len();
        let decoded = match has_failed {
            true => Ok((Operation::Malformed(Status::Flushed), Target::Peer)),
            false => Wqe::new(ring, tag.counter, blocks).and_then(|wqe| self.decode(host, wqe)),
        };
        let (operation, target) = decoded.unwrap_or_else(|error| {
            let message = format!("WQE {:#x} of {}: {}", tag.counter, self.qpn, error.cause);
            match error.status {
                Status::LocalOperation => host.report(Rule::MalformedRequest, &message),
                _ => log::debug!("{message}"),
            }
            self.batch.segments.truncate(first_segment);
            (Operation::Malformed(error.status), Target::Peer)
        });
        // BlueFlame: a WQE that was written whole to the register counts as it was written there.
        let copy = self.copy.as_ref().filter(|copy| wqe_ctrl_seg::INDEX.get(*copy) == tag.counter);
        let control = copy.map_or(blocks, |copy| copy);
        let mut flags = RequestFlags::empty();
        flags.set(RequestFlags::SIGNALLED, wqe_ctrl_seg::CQ_UPDATE.get(control));
        flags.set(RequestFlags::SOLICITED, wqe_ctrl_seg::SOLICITED.get(control));
        flags.set(
            RequestFlags::FENCED,
            wqe_ctrl_seg::FENCE.get(control) > SMALL_FENCE || is_other_stream,
        );
        let segments = (self.batch.segments.len() - first_segment) as u16;
        let request =
            Request { qp: self.qpn.0, tag: tag.into(), flags, segments, target, operation };
        self.batch.requests.push(request);
    }

    fn decode(&mut self, host: &mut dyn Host, mut wqe: Wqe) -> WorkResult<(Operation, Target)> {
        use Service::*;
        let control = wqe.take(wqe_ctrl_seg::SIZE)?;
        let opcode = wqe_ctrl_seg::OPCODE.get(control);
        match (opcode, self.service) {
            (NOP, _) => Ok((Operation::Nothing, Target::Peer)),
            (UMR, Reliable | Unreliable | Extended | DynamicInitiator | Local | Ethernet) => {
                Ok((Operation::Local(KeyIndex::of(wqe_ctrl_seg::IMM.get(control)).0), Target::Peer))
            }
            // Each BSF says all that a PSV would.
            (SET_PSV, Reliable | Extended | DynamicInitiator) => {
                Ok((Operation::Nothing, Target::Peer))
            }
            // They change no key, and none has the index 0.
            (MEMORY_TO_MEMORY, Reliable | DynamicInitiator) | (TAG_MATCHING, Reliable) => {
                Ok((Operation::Local(0), Target::Peer))
            }
            (SEND | LARGE_SEND | MULTI_PACKET_SEND, Ethernet) => {
                Ok((transmit::decode(opcode, wqe, &mut self.batch.segments)?, Target::Peer))
            }
            (SEND | SEND_WITH_IMMEDIATE, Datagram | Management | SubnetManagement)
            | (_, DynamicInitiator) => self.addressed(host, control, wqe),
            (SEND | SEND_WITH_IMMEDIATE | WRITE | WRITE_WITH_IMMEDIATE, Unreliable)
            | (_, Reliable) => Ok((self.message(control, wqe)?, Target::Peer)),
            (_, Extended) => {
                let queue = wqe_xrc_seg::XRC_SRQN.get(wqe.take(wqe_xrc_seg::SIZE)?);
                Ok((self.message(control, wqe)?, Target::Queue(queue)))
            }
            (_, service) => bail!(Status::LocalOperation, "opcode {opcode:#x} on {service:?}"),
        }
    }

    fn message(&mut self, control: &[u8], mut wqe: Wqe) -> WorkResult<Operation> {
        let immediate = wqe_ctrl_seg::IMM.get(control);
        let message = match wqe_ctrl_seg::OPCODE.get(control) {
            SEND => Message::Send(Trailer::None),
            SEND_WITH_IMMEDIATE => Message::Send(Trailer::Immediate(immediate)),
            SEND_WITH_INVALIDATE => Message::Send(Trailer::Invalidate(immediate)),
            opcode @ (WRITE | WRITE_WITH_IMMEDIATE) => Message::Write(WriteMessage {
                to: remote_memory(&mut wqe)?,
                immediate: (opcode == WRITE_WITH_IMMEDIATE).then_some(immediate),
            }),
            READ => Message::Read(remote_memory(&mut wqe)?),
            opcode @ (COMPARE_SWAP | FETCH_ADD) if self.config.has(Feature::Atomics) => {
                Message::Atomic(atomic(opcode, &mut wqe)?)
            }
            MASKED_COMPARE_SWAP | MASKED_FETCH_ADD if self.config.has(Feature::Atomics) => {
                Message::Atomic(masked_atomic(control, &mut wqe, &mut self.batch.segments)?)
            }
            opcode => bail!(Status::LocalOperation, "unknown opcode {opcode:#x}"),
        };
        let carries_data = matches!(message, Message::Send(_) | Message::Write(_));
        wqe.take_data(carries_data, &mut self.batch.segments)?;
        Ok(Operation::Message(message))
    }

    fn addressed(
        &mut self,
        host: &mut dyn Host,
        control: &[u8],
        mut wqe: Wqe,
    ) -> WorkResult<(Operation, Target)> {
        let vector = wqe.take(av::SIZE)?;
        let path = self.port.datagram_path(vector, self.service);
        let Some(path) = path.map_err(|error| error.with_status(Status::LocalOperation))? else {
            host.count_drop(DropCause::NoSourceAddress);
            let is_reliable = self.service == Service::DynamicInitiator;
            ensure!(!is_reliable, Status::RetriesExceeded, "its source address is gone");
            return Ok((Operation::Nothing, Target::Peer));
        };
        let access_key = av::DC_KEY.get(vector);
        let queue_key = (access_key >> u32::BITS) as u32;
        let destination = Destination {
            path,
            recipient: Recipient {
                qp: av::DQP.get(vector),
                queue_key: if queue_key < CONTROLLED_QUEUE_KEY {
                    queue_key
                } else {
                    self.queue_key
                },
                access_key,
            },
        };

        let first_segment = self.batch.segments.len();
        let operation = self.message(control, wqe)?;
        // A datagram QP's context always says 4096, so only the port knows its real MTU.
        let payload = self.batch.segments[first_segment..].iter();
        let length: u64 = payload.map(|segment| u64::from(segment.length)).sum();
        let fits =
            length <= self.port.active_mtu().into() || self.service == Service::DynamicInitiator;
        ensure!(fits, Status::LocalLength, "{length} bytes");

        let destinations = &mut self.batch.destinations;
        if destinations.last() != Some(&destination) {
            destinations.push(destination);
        }
        Ok((operation, Target::Destination(destinations.len() as u32 - 1)))
    }
}

fn remote_memory(wqe: &mut Wqe) -> WorkResult<RemoteMemory> {
    let segment = wqe.take(wqe_raddr_seg::SIZE)?;
    Ok(RemoteMemory {
        key: wqe_raddr_seg::RKEY.get(segment),
        address: wqe_raddr_seg::RADDR.get(segment),
    })
}

fn atomic(opcode: u8, wqe: &mut Wqe) -> WorkResult<AtomicMessage> {
    let at = remote_memory(wqe)?;
    let operands = wqe.take(wqe_atomic_seg::SIZE)?;
    let operand = wqe_atomic_seg::SWAP_ADD.get(operands);
    let operation = if opcode == FETCH_ADD {
        AtomicOperation::FetchAdd(operand)
    } else {
        let compare = wqe_atomic_seg::COMPARE.get(operands);
        AtomicOperation::CompareSwap(CompareSwap { compare, swap: operand })
    };
    Ok(AtomicMessage { at, operation })
}

/// Its operands go from the ring, like inline data.
fn masked_atomic(
    control: &[u8],
    wqe: &mut Wqe,
    segments: &mut Vec<Segment>,
) -> WorkResult<AtomicMessage> {
    let at = remote_memory(wqe)?;
    let is_addition = wqe_ctrl_seg::OPCODE.get(control) == MASKED_FETCH_ADD;
    let size = if wqe_ctrl_seg::OPMOD.get(control) & 1 == 0 { 4 } else { 8 };
    let masked = MaskedAtomic { is_addition, size };
    wqe.take_inline(0, masked.operand_bytes(), segments)?;
    Ok(AtomicMessage { at, operation: AtomicOperation::Masked(masked) })
}
