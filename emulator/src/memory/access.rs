//! Who asks for memory, and why it may be denied.

use super::ram::Unmapped;
use crate::base::ids::Qpn;
use crate::wit::keys::Access;

/// On whose behalf memory is accessed, and the right that this needs.
#[derive(Clone, Copy)]
pub struct User {
    pub qp: Option<Qpn>,
    /// With none, no key of a domain fits.
    pub protection_domain: Option<u32>,
    pub right: Access,
    /// It serves a peer's request.
    pub is_responder: bool,
}

impl User {
    pub fn local(qp: Option<Qpn>, protection_domain: u32) -> Self {
        Self {
            qp,
            protection_domain: Some(protection_domain),
            right: Access::empty(),
            is_responder: false,
        }
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.right.intersects(Access::LOCAL_WRITE | Access::REMOTE_WRITE | Access::REMOTE_ATOMIC)
    }

    pub fn behind_indirect_key(self) -> Self {
        let right = if self.writes() { Access::LOCAL_WRITE } else { Access::empty() };
        Self { right, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Denied {
    #[error("key {0:#x} is not valid")]
    NoSuchKey(u32),
    #[error("key {0:#x} belongs to another protection domain")]
    OtherDomain(u32),
    #[error("key {0:#x} does not allow this")]
    NotAllowed(u32),
    #[error("the range is outside key {0:#x}")]
    OutOfBounds(u32),
    #[error("key {0:#x} has no translation for the range")]
    NoTranslation(u32),
    #[error("key {:#x} has no page for {:#x}", .0.key, .0.address)]
    Absent(Hole),
    #[error("key {0:#x} converts its bytes, which rules out atomics and keys over it")]
    Converts(u32),
    #[error("key {0:#x} nests too deeply")]
    TooDeep(u32),
    #[error("the segments are too short")]
    PastSegments,
    #[error("the packet's ICRC is wrong")]
    BadIcrc,
    #[error(transparent)]
    Unmapped(#[from] Unmapped),
}

/// Where an access met an absent page.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hole {
    pub key: u32,
    pub address: u64,
    /// The bytes of the access that come before it.
    pub skipped: u32,
    /// How far the work can go on at this key's next addresses.
    pub reach: u32,
}

impl Denied {
    /// Says that the work goes on for no more than `bytes` from where the access began.
    #[cold]
    pub fn within(self, bytes: u64) -> Self {
        let Self::Absent(hole) = self else { return self };
        let reach = bytes.saturating_sub(hole.skipped.into()).min(hole.reach.into()) as u32;
        Self::Absent(Hole { reach, ..hole })
    }
}
