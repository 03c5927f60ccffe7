//! The states that Ethernet send and receive queues have in common.

use firmware::error::{Error as Refused, Refusal::*, Result};
use firmware::{bail, error};

pub const RESET: u8 = 0;
pub const READY: u8 = 1;
pub const ERROR: u8 = 3;

/// The state that a command asks for. Only a reset leads out of the error state.
pub fn next_state(current: u8, wanted: u8) -> Result<u8> {
    match (current, wanted) {
        // A queue can fail just before the command.
        (ERROR, READY) => {
            Err(Refused { is_excused: true, ..error!(BadResourceState, "the queue is in error") })
        }
        (_, RESET | READY | ERROR) => Ok(wanted),
        _ => bail!(BadParameter, "unknown state {wanted}"),
    }
}
