//! Shares the link among the queue pairs that have something to send.

use wasmnic_spec::infiniband::SUBNET_QP;
use wasmnic_spec::roce::{CNP_OPCODE, bth, cnp};

use super::ethernet::{self, Buffers};
use super::wire::{Wire, leave};
use crate::base::ids::{Nanos, Qpn};
use crate::base::limits::CREDIT_FRAMES;
use crate::hardware::queues::{Cutter, Lane, QueuePair, Stop, Turn};
use crate::hardware::{Hardware, Sending};
use crate::memory::Dma;
use crate::net::{Dcb, Echo, Envelope, Priority};
use crate::plugin::{Checksum, PluginError};
use crate::switch::Uplink;
use crate::wit::Service;

/// A round's frames push the plugins out of the cache, which makes each call slow. So there are as
/// few rounds as a sender's credit allows.
const PACKETS_PER_ROUND: usize = CREDIT_FRAMES;
/// A queue pair's share of a round when many wait. It is also all of a round if each packet takes
/// a call of the ICRC plugin.
const SHORTEST_TURN: usize = 16;
const SHORTEST_RUN: usize = 3;

/// A turn of up to `length` packets, at one priority.
struct Grant<'a> {
    length: usize,
    priority: Priority,
    dcb: &'a Dcb,
    now: Nanos,
}

#[inline]
pub fn transmit(
    hardware: &mut Hardware,
    icrc: &mut Checksum,
    uplink: &mut Uplink,
    buffers: &mut Buffers,
) -> Result<(), PluginError> {
    send_notifications(hardware, icrc, uplink)?;
    send_datagrams(hardware, icrc, uplink);
    let mut budget = if icrc.recipe().is_some() { PACKETS_PER_ROUND } else { SHORTEST_TURN };
    for waiting in (1..=hardware.count_senders()).rev() {
        let length = (budget / waiting).max(SHORTEST_TURN).min(uplink.room());
        let priority = hardware.next_priority(uplink.paused());
        let Some(priority) = priority.filter(|_| budget > 0 && length > 0) else { break };
        let before = uplink.sent_bytes();
        let sent = match hardware.next_sender(priority) {
            None => 0,
            Some(Sending { qp, .. }) if qp.service() == Service::Ethernet => {
                let (number, length) = (qp.number(), qp.share_of_turn(Lane::Requests, length));
                let sent = match qp.is_gated(Lane::Requests) {
                    true => 0,
                    false => {
                        ethernet::take_turn(hardware, (number, priority), length, uplink, buffers)
                    }
                };
                hardware.end_frame_turn(number, uplink.sent_bytes() - before);
                sent
            }
            Some(Sending { qp, dma, egress, dcb, now }) => {
                let (number, mut wire) = (qp.number(), Wire::new(icrc, uplink, egress, qp));
                let grant = Grant { length, priority, dcb, now };
                let mut take = |lane| Ok((lane, take_turn(qp, lane, &grant, dma, &mut wire)?));
                let turns = [take(Lane::Responses)?, take(Lane::Requests)?];
                hardware.end_turn(number, &turns);
                turns.iter().map(|(_, turn)| turn.packets).sum()
            }
        };
        hardware.charge(priority, uplink.sent_bytes() - before);
        budget = budget.saturating_sub(sent.max(1));
    }
    Ok(())
}

/// Sends from one lane.
fn take_turn(
    qp: &mut QueuePair,
    lane: Lane,
    &Grant { length, priority, dcb, now }: &Grant,
    dma: Dma,
    wire: &mut Wire,
) -> Result<Turn, PluginError> {
    let (mut turn, length) = (Turn::default(), qp.share_of_turn(lane, length));
    while turn.packets < length
        && let Some(mut cutter) = Cutter::of(qp, lane, now)
    {
        let envelope = cutter.envelope();
        let own = dcb.classify(envelope.bytes());
        if own != priority {
            return Ok(Turn { stop: Some(Stop::OtherPriority(own)), ..turn });
        }
        if !wire.has_credit_for(envelope) {
            return Ok(Turn { stop: Some(Stop::NoCredit), ..turn });
        }
        loop {
            // The last packet of a turn asks for an acknowledgement, and so is not like the others.
            let alike = cutter.alike_ahead().min(length - turn.packets - 1);
            if alike >= SHORTEST_RUN
                && let Err(cause) = wire.send_run(&mut cutter, alike, dma, &mut turn)
            {
                return Ok(Turn { stop: Some(cutter.abandon_packet(cause)), ..turn });
            }
            let ends_turn = turn.packets + 1 == length;
            let (frame, payload) = cutter.begin_packet(wire.pool(), ends_turn);
            let fill = |into: &mut [u8], crc: Option<&_>| cutter.fill(dma.summing(crc), into);
            if let Err(cause) = wire.send(envelope, frame, payload, fill)? {
                return Ok(Turn { stop: Some(cutter.abandon_packet(cause)), ..turn });
            }
            if !cutter.end_packet(&mut turn) || ends_turn {
                break;
            }
        }
    }
    Ok(turn)
}

/// The congestion plugin's packets wait for no turn and no credit.
#[inline]
fn send_notifications(
    hardware: &mut Hardware,
    icrc: &mut Checksum,
    uplink: &mut Uplink,
) -> Result<(), PluginError> {
    while let Some(feedback) = hardware.congestion().take_notification() {
        let Some(Sending { qp, mut egress, .. }) = hardware.sender(Qpn(feedback.qp)) else {
            continue;
        };
        let Some(envelope) = qp.envelope().filter(|_| qp.is_paced()) else { continue };
        let mut packet = [0; bth::SIZE + cnp::SIZE];
        bth::OPCODE.set(&mut packet, CNP_OPCODE);
        bth::PARTITION_KEY.set(&mut packet, qp.connection().partition_key);
        bth::BECN.set(&mut packet, true);
        bth::DESTINATION_QP.set(&mut packet, qp.connection().remote_qp);
        cnp::FEEDBACK.set(&mut packet[bth::SIZE..], feedback.value);
        let mut frame = uplink.pool().copy_of(envelope.bytes());
        frame.append(&packet);
        egress.count_notification();
        let sent = Wire::new(icrc, uplink, egress, qp).send(envelope, frame, 0, |_, _| Ok(()))?;
        sent.expect("it has no payload");
    }
    Ok(())
}

/// Nor do those of an InfiniBand port's agent.
#[inline]
fn send_datagrams(hardware: &mut Hardware, icrc: &Checksum, uplink: &mut Uplink) {
    let Some(recipe) = icrc.recipe() else { return };
    hardware.send_datagrams(|datagram, mut egress| {
        let mut frame = uplink.pool().copy_of(&datagram.packet(recipe));
        let envelope = Envelope::of_infiniband(&datagram.path);
        let exit = egress.of_rdma(&mut frame, &envelope, Qpn(SUBNET_QP));
        leave(uplink, frame, exit, Echo::default());
    });
}
