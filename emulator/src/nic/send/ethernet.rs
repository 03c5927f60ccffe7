//! Plain Ethernet, from a send queue to the switch.

use wasmnic_spec::inet::ethernet;

use super::wire::leave;
use crate::base::ids::Qpn;
use crate::hardware::queues::Stop;
use crate::hardware::{Hardware, Sending};
use crate::memory::Denied;
use crate::net::offload::{self, Refusal};
use crate::net::{Echo, Frame, FramePool, LinkLayer, Priority};
use crate::switch::Uplink;
use crate::wit::Status;
use crate::wit::device::{Offloads, Operation, Segment};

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
    (number, priority): (Qpn, Priority),
    length: usize,
    uplink: &mut Uplink,
    Buffers { posted, frames }: &mut Buffers,
) -> usize {
    let mut sent = 0;
    while let Some(Sending { qp, dma, mut egress, dcb, .. }) = hardware.sender(number)
        && let Some(request) = qp.send_queue().oldest_started()
        && let Operation::Frame(offloads) | Operation::Frames(offloads) = request.operation
    {
        if sent >= length {
            hardware.defer(number, None);
            break;
        }
        posted.resize(posted.len().max(request.length as usize), 0);
        let posted = &mut posted[..request.length as usize];
        let gathered = dma.gather(qp.local_user(), &request.segments, 0, posted);
        // Of several frames, the first decides for all.
        if gathered.is_ok() && posted.len() >= ethernet::SIZE {
            let own = dcb.classify_with(posted, offloads.vlan);
            let stop = (own != priority).then_some(Stop::OtherPriority(own)).or_else(|| {
                (!uplink.has_credit_for(LinkLayer::Ethernet.destination_of(posted)))
                    .then_some(Stop::NoCredit)
            });
            if stop.is_some() {
                hardware.defer(number, stop);
                break;
            }
        }
        let is_several = matches!(request.operation, Operation::Frames(_));
        let packets = request.segments.split(|segment| is_several && segment.length == 0);
        let outcome: Result<_, Denied> =
            gathered.map(|()| finish(posted, packets, offloads, uplink.pool(), frames));
        sent += frames.len().max(posted.len() / BYTES_OF_A_PACKET).max(1);
        let echo = Echo { loopback_domain: Some(qp.settings().loopback_domain), ..Echo::default() };
        for mut frame in frames.drain(..) {
            let exit = egress.of_ethernet(&mut frame, number);
            leave(uplink, frame, exit, echo);
        }
        hardware.end_frame_request(number, outcome);
    }
    sent
}

/// `packets` has the segments of each packet in `posted`.
fn finish<'a>(
    mut posted: &[u8],
    packets: impl Iterator<Item = &'a [Segment]>,
    offloads: Offloads,
    pool: &mut FramePool,
    frames: &mut Vec<Frame>,
) -> Status {
    for segments in packets {
        let length = segments.iter().map(|segment| segment.length as usize).sum::<usize>();
        let packet = posted.split_off(..length).filter(|packet| packet.len() >= ethernet::SIZE);
        match packet.map(|packet| offload::finish(packet, offloads, pool, frames)) {
            Some(Ok(())) => {}
            None | Some(Err(Refusal::TooLong)) => return Status::LocalLength,
            Some(Err(Refusal::CannotSegment)) => return Status::LocalOperation,
        }
    }
    Status::Success
}
