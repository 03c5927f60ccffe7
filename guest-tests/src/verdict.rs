//! How a run ends, and the exit status for it.

/// The script, the driver or a plugin is at fault.
pub const FINDING: u8 = 1;

/// As timeout(1) has it.
pub const TIMED_OUT: u8 = 124;

/// `git bisect run` skips a commit on this status.
pub const BROKEN_LAB: u8 = 125;

/// As after a SIGHUP.
pub const CALLER_LEFT: u8 = 129;

pub enum Verdict {
    Passed,
    Failed(Failure),
    Interrupted { status: u8 },
}

#[derive(Clone)]
pub struct Failure {
    pub status: u8,
    pub reason: String,
}

impl Verdict {
    pub fn status(&self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed(Failure { status, .. }) | Self::Interrupted { status } => *status,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Passed => None,
            Self::Failed(failure) => Some(&failure.reason),
            Self::Interrupted { .. } => Some("the run was interrupted"),
        }
    }

    /// The first failure keeps its status, and a later one adds its reason.
    pub fn add(&mut self, failure: Failure) {
        match self {
            Self::Passed => *self = Self::Failed(failure),
            Self::Failed(first) => first.reason += &format!("; {}", failure.reason),
            Self::Interrupted { .. } => {}
        }
    }
}

impl Failure {
    pub fn finding(reason: impl Into<String>) -> Self {
        Self { status: FINDING, reason: reason.into() }
    }

    pub fn broken(reason: impl Into<String>) -> Self {
        Self { status: BROKEN_LAB, reason: reason.into() }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::broken(format!("{error:#}"))
    }
}
