//! Refusals: the status that the guest sees, with the cause that the host logs.

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Status;

/// Why a command failed. Each device has its own numbers for these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    BadOpcode,
    BadParameter,
    BadSystemState,
    BadResource,
    Busy,
    LimitExceeded,
    BadResourceState,
    NoResources,
    BadQpState,
    BadInputLength,
    BadOutputLength,
}

impl Refusal {
    /// The checker's rule that a driver has broken if it gets this status.
    pub fn rule(self) -> Option<Rule> {
        match self {
            Self::BadResource => Some(Rule::UnknownObject),
            Self::Busy => Some(Rule::ObjectInUse),
            Self::BadSystemState | Self::BadResourceState | Self::BadQpState => {
                Some(Rule::IllegalState)
            }
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Error<S = Refusal> {
    pub status: S,
    pub cause: String,
    /// The driver could not have known, so the checker says nothing.
    pub is_excused: bool,
}

pub type Result<T = (), S = Refusal> = std::result::Result<T, Error<S>>;

/// A work entry fails with the status of its completion.
pub type WorkResult<T = ()> = Result<T, Status>;

impl<S> Error<S> {
    pub fn with_status<T>(self, status: T) -> Error<T> {
        Error { status, cause: self.cause, is_excused: self.is_excused }
    }
}

/// An [`Error`](crate::error::Error) with this status, and a cause as for `format!`.
#[macro_export]
macro_rules! error {
    ($status:expr, $($cause:tt)+) => {
        $crate::error::Error { status: $status, cause: format!($($cause)+), is_excused: false }
    };
}

#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}

/// Turns the answer of an import that can run out of room into a result.
pub fn granted(by_emulator: bool) -> Result {
    ensure!(by_emulator, Refusal::NoResources, "the emulator is at its limit");
    Ok(())
}
