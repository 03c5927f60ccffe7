//! Takes the frames that have arrived, and checks the ICRC of each RoCE packet.

use crate::hardware::inbound::Opcodes;
use crate::hardware::{Arriving, Hardware};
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
        let unwanted = match hardware.classify(frame, opcodes) {
            Arriving::Steered => None,
            Arriving::Unwanted(frame) => Some(frame),
            Arriving::Roce { mut packet, extends_run } => {
                enough -= effort_of_icrc;
                let (covered, found) = packet.covered();
                match icrc.accepts(covered, found)? {
                    true => hardware.admit(packet, extends_run, opcodes),
                    false => hardware.refuse_bad_icrc(packet),
                }
            }
        };
        unwanted.into_iter().for_each(|frame| uplink.pool().recycle(frame));
    }
    Ok(())
}
