//! efa's numbers for what has gone wrong.

use efa_layout::command_status::*;
use efa_layout::work_status::*;
use firmware::error::Refusal;
use wasmnic_plugin::types::Status;

/// What a fault rule may ask for.
pub const NAMED: &[(&str, u8)] = &[
    ("internal-error", UNKNOWN_ERROR),
    ("no-resources", RESOURCE_ALLOCATION_FAILURE),
    ("bad-opcode", BAD_OPCODE),
    ("unsupported", UNSUPPORTED_OPCODE),
    ("malformed", MALFORMED_REQUEST),
    ("bad-parameter", ILLEGAL_PARAMETER),
    ("busy", RESOURCE_BUSY),
];

pub fn of_command(refusal: Refusal) -> u8 {
    match refusal {
        Refusal::BadOpcode => UNSUPPORTED_OPCODE,
        Refusal::Busy => RESOURCE_BUSY,
        Refusal::LimitExceeded | Refusal::NoResources => RESOURCE_ALLOCATION_FAILURE,
        Refusal::BadInputLength | Refusal::BadOutputLength => MALFORMED_REQUEST,
        _ => ILLEGAL_PARAMETER,
    }
}

pub fn of_work(status: Status) -> u8 {
    match status {
        Status::Success => OK,
        Status::Flushed => FLUSHED,
        Status::LocalOperation | Status::BindFailed => LOCAL_ERROR_UNSUPPORTED_OP,
        Status::LocalProtection | Status::LocalAccess => LOCAL_ERROR_INVALID_LKEY,
        Status::LocalLength => LOCAL_ERROR_BAD_LENGTH,
        Status::RemoteAccess => REMOTE_ERROR_BAD_ADDRESS,
        Status::NoRecipient => REMOTE_ERROR_BAD_DEST_QPN,
        Status::RnrRetriesExceeded => REMOTE_ERROR_RNR,
        Status::RemoteInvalidRequest => REMOTE_ERROR_BAD_LENGTH,
        Status::BadResponse => REMOTE_ERROR_BAD_STATUS,
        Status::RetriesExceeded => LOCAL_ERROR_UNRESP_REMOTE,
        Status::RemoteOperation => REMOTE_ERROR_UNKNOWN_PEER,
    }
}

/// Whether a reliable request that ended so has heard from its peer.
pub fn is_an_answer(status: u8) -> bool {
    matches!(
        status,
        OK | REMOTE_ERROR_BAD_ADDRESS..=REMOTE_ERROR_BAD_STATUS | REMOTE_ERROR_UNKNOWN_PEER
    )
}
