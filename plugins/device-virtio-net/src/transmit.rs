//! Turns the chains of a send queue into requests.

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::{
    Demand, Host, Offloads, Operation, PartialChecksum, Request, RequestFlags, Requests, Target,
};

use crate::chain::{self, HEADER_SIZE};
use crate::registers::Registers;

const NEEDS_CHECKSUM: u8 = 1;
const NO_SEGMENTATION: u8 = 0;
const TCP_OVER_IPV4: u8 = 1;
const TCP_OVER_IPV6: u8 = 4;
const UDP_DATAGRAMS: u8 = 5;
/// Added to a kind of segmentation.
const WITH_ECN: u8 = 0x80;

pub fn fetch(
    registers: &mut Registers,
    host: &mut impl Host,
    demand: &Demand,
    batch: &mut Requests,
) {
    for chain in chain::take(registers, host, demand.queue as u16, demand.count) {
        let before = batch.segments.len();
        let header = chain.read(host, HEADER_SIZE);
        let operation = match header.as_deref().map(offloads) {
            Some(Some(offloads)) => {
                batch.segments.extend(chain.segments(false, HEADER_SIZE..u32::MAX));
                Operation::Frame(offloads)
            }
            found => {
                let rule = if found.is_some() { Rule::MalformedRequest } else { Rule::UnmappedDma };
                host.report(
                    rule,
                    &format!("virtqueue {}: a frame has no sound header", demand.queue),
                );
                Operation::Nothing
            }
        };
        batch.requests.push(Request {
            qp: demand.queue,
            tag: chain.head().into(),
            flags: RequestFlags::SIGNALLED,
            segments: (batch.segments.len() - before) as u16,
            target: Target::Peer,
            operation,
        });
    }
}

fn offloads(header: &[u8]) -> Option<Offloads> {
    let (&[[flags, segmentation], _header_length, size, start, offset, _], _) = header.as_chunks()
    else {
        return None;
    };
    let [size, start, offset] = [size, start, offset].map(u16::from_le_bytes);
    Some(Offloads {
        partial_checksum: (flags & NEEDS_CHECKSUM != 0)
            .then_some(PartialChecksum { start, offset }),
        segment_size: match segmentation & !WITH_ECN {
            NO_SEGMENTATION => 0,
            TCP_OVER_IPV4 | TCP_OVER_IPV6 | UDP_DATAGRAMS if size > 0 => size,
            _ => return None,
        },
        ..Offloads::NONE
    })
}
