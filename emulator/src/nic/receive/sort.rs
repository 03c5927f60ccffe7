//! Takes the frames that have arrived, and checks the ICRC of each RDMA packet.

use crate::hardware::inbound::Opcodes;
use crate::hardware::{Arriving, Hardware};
use crate::net::Frame;
use crate::plugin::{Checksum, PluginError};
use crate::switch::Uplink;

/// Past this, the remaining frames wait for the next round.
const EFFORT_PER_ROUND: u64 = 1 << 16;
/// What a call of the ICRC plugin counts as.
const EFFORT_OF_A_CALL: u64 = EFFORT_PER_ROUND / 16;

#[inline]
pub fn sort_frames(
    hardware: &mut Hardware,
    icrc: &mut Checksum,
    opcodes: &Opcodes,
    uplink: &mut Uplink,
) -> Result<(), PluginError> {
    hardware.begin_receiving(opcodes);
    let effort_of_icrc = if icrc.recipe().is_some() { 0 } else { EFFORT_OF_A_CALL };
    let mut enough = hardware.receiving_effort() + EFFORT_PER_ROUND;
    while hardware.receiving_effort() < enough
        && let Some(frame) = uplink.receive()
    {
        if hardware.is_for_eswitch(&frame) {
            forward(hardware, uplink, frame);
            continue;
        }
        let mut packet = match hardware.classify(frame, opcodes) {
            Arriving::Rdma(packet) => packet,
            Arriving::Steered => continue,
            Arriving::Unwanted(frame) => {
                uplink.pool().recycle(frame);
                continue;
            }
        };
        enough -= effort_of_icrc;
        let (covered, found) = packet.split_icrc();
        let unwanted = match icrc.accepts(covered, found)? {
            true => hardware.admit(packet, opcodes),
            false => hardware.refuse_bad_icrc(packet),
        };
        match unwanted {
            Some(frame) => uplink.pool().recycle(frame),
            None => take_followers(hardware, icrc, opcodes, uplink),
        }
    }
    hardware.end_receiving();
    Ok(())
}

#[inline(never)]
fn forward(hardware: &mut Hardware, uplink: &mut Uplink, frame: Frame) {
    hardware.expect_to_forward(uplink.waiting());
    for copy in hardware.forward(&frame, uplink.pool()) {
        if copy.notes().is_some() { uplink.put_back(copy) } else { uplink.send(copy) }
    }
    uplink.pool().recycle(frame);
}

/// The middle packets after a message's first one need no parsing. One that differs in any way, or
/// has a bad ICRC, is left for the caller.
///
/// The CPU can sum a payload while it waits for the payload's place, so that part of the check is
/// left for then. A failure that late would cost the whole run, so a frame that has come from
/// outside or met a fault is checked here.
#[inline(always)]
fn take_followers(
    hardware: &mut Hardware,
    icrc: &Checksum,
    opcodes: &Opcodes,
    uplink: &mut Uplink,
) {
    let Some((model, recipe)) = hardware.predictor(opcodes).zip(icrc.recipe()) else { return };
    let (covered, headers) = (model.covered(), model.covered_headers());
    let Some(stem) = recipe.stem(&model.frame()[covered.clone()]) else { return };
    let is_good = |frame: &[u8]| {
        frame[covered.end..].starts_with(&recipe.finish(&stem.begin(&frame[covered.clone()])))
    };
    hardware.admit_followers(|latest| {
        let frame = uplink.receive_if(|frame| {
            latest.precedes(frame) && (frame.is_pristine() || !icrc.verifies() || is_good(frame))
        })?;
        let unchecked = (frame.is_pristine() && icrc.verifies())
            .then(|| recipe.finish_later(&stem.begin(&frame[headers.clone()])));
        Some(latest.successor(frame, unchecked))
    });
}
