//! Plain Ethernet, from a send queue to the switch.

use wasmnic_spec::inet::ethernet;

use super::wire::leave;
use crate::base::ids::Qpn;
use crate::hardware::{Hardware, Sending};
use crate::net::offload::{self, Refusal};
use crate::net::{Echo, Frame, Mac};
use crate::switch::Uplink;
use crate::wit::Status;
use crate::wit::device::Operation;

/// A long request takes its share of a turn even if it is refused.
const BYTES_OF_A_PACKET: usize = 4096;

/// Kept from one request to the next.
#[derive(Default)]
pub struct Buffers {
    posted: Vec<u8>,
    frames: Vec<Frame>,
}

/// Sends requests until they have made at least `length` frames, and returns how many they made.
pub fn take_turn(
    hardware: &mut Hardware,
    number: Qpn,
    length: usize,
    uplink: &mut Uplink,
    Buffers { posted, frames }: &mut Buffers,
) -> usize {
    let mut sent = 0;
    while let Some(Sending { qp, dma, mut egress, .. }) = hardware.sender(number)
        && let Some(request) = qp.send_queue().oldest_started()
        && let Operation::Frame(offloads) = request.operation
    {
        if sent >= length {
            hardware.defer(number, true);
            break;
        }
        posted.resize(posted.len().max(request.length as usize), 0);
        let posted = &mut posted[..request.length as usize];
        let outcome = match dma.gather(qp.local_user(), &request.segments, 0, posted) {
            _ if posted.len() < ethernet::SIZE => Ok(Status::LocalLength),
            Ok(()) if !uplink.has_credit_for(Mac::destination_of(posted)) => {
                hardware.defer(number, false);
                break;
            }
            Ok(()) => Ok(match offload::finish(posted, offloads, uplink.pool(), frames) {
                Ok(()) => Status::Success,
                Err(Refusal::TooLong) => Status::LocalLength,
                Err(Refusal::CannotSegment) => Status::LocalOperation,
            }),
            Err(cause) => Err(cause),
        };
        sent += frames.len().max(posted.len() / BYTES_OF_A_PACKET).max(1);
        let echo = Echo { loopback_domain: Some(qp.settings().loopback_domain), unheard_by: None };
        for frame in frames.drain(..) {
            let exit = egress.of_ethernet(&frame);
            leave(uplink, frame, exit, echo);
        }
        hardware.end_frame_request(number, outcome);
    }
    sent
}
