//! Why a responder refuses a piece, and what its requester makes of that.

use wasmnic_plugin::transport::Fault;
use wasmnic_plugin::types::Status;

/// The numbers are those on the wire.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NoRecipient = 1,
    NoReceive = 2,
    ReceiveTooShort = 3,
    Access = 4,
    UnknownPeer = 5,
    /// The piece is ill-formed, or the receive buffer is not accessible.
    Failed = 6,
}

impl Refusal {
    const ALL: [Self; 6] = [
        Self::NoRecipient,
        Self::NoReceive,
        Self::ReceiveTooShort,
        Self::Access,
        Self::UnknownPeer,
        Self::Failed,
    ];

    /// 0 is none.
    pub fn from_code(code: u8) -> Option<Self> {
        let known = Self::ALL.into_iter().find(|&refusal| refusal as u8 == code);
        (code != 0).then_some(known.unwrap_or(Self::Failed))
    }

    pub fn status(self) -> Status {
        match self {
            Self::NoRecipient => Status::NoRecipient,
            Self::NoReceive => Status::RnrRetriesExceeded,
            Self::ReceiveTooShort => Status::RemoteInvalidRequest,
            Self::Access => Status::RemoteAccess,
            Self::UnknownPeer => Status::RemoteOperation,
            Self::Failed => Status::BadResponse,
        }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NoBuffer | Fault::Absent => Self::NoReceive,
            Fault::Length => Self::ReceiveTooShort,
            Fault::Access => Self::Access,
            Fault::InvalidRequest => Self::UnknownPeer,
            Fault::Protection => Self::Failed,
        }
    }
}
