//! The Ethernet frames of this round, and the receive queues that steering has chosen for them.

use crate::hardware::eswitch::Choice;
use crate::net::{Frame, FramePool, Headers, checksum};
use crate::wit::device::FrameFlags;
use crate::wit::steering::Hashed;

#[derive(Default)]
pub struct Steered {
    frames: Vec<(Frame, Headers)>,
    /// With positions in `frames`.
    choices: Vec<(usize, Choice)>,
}

impl Steered {
    #[inline]
    pub fn len(&self) -> usize {
        self.choices.len()
    }

    /// For the frame that is kept next.
    pub fn choose(&mut self, choice: Choice) {
        self.choices.push((self.frames.len(), choice));
    }

    pub fn keep(&mut self, frame: Frame, headers: Headers) {
        self.frames.push((frame, headers));
    }

    pub fn drain(
        &mut self,
        pool: &mut FramePool,
        mut deliver: impl FnMut(&[u8], &Headers, Choice),
    ) {
        for (position, choice) in self.choices.drain(..) {
            let (frame, headers) = &self.frames[position];
            deliver(frame, headers, choice);
        }
        self.frames.drain(..).for_each(|(frame, _)| pool.recycle(frame));
    }
}

/// What hardware finds out about a frame for the driver.
pub fn flags_of(frame: &[u8], headers: &Headers, hashed: Hashed) -> FrameFlags {
    let Some(ip) = &headers.ip else { return FrameFlags::empty() };
    let transport = ip.transport.as_ref();
    let findings = [
        (FrameFlags::IPV4, !ip.is_v6),
        (FrameFlags::IPV6, ip.is_v6),
        (FrameFlags::TCP, transport.is_some_and(|it| it.is_tcp)),
        (FrameFlags::UDP, transport.is_some_and(|it| !it.is_tcp)),
        (FrameFlags::FRAGMENT, ip.fragment),
        (FrameFlags::IP_CHECKSUM_GOOD, checksum::ip_is_good(frame, ip)),
        (
            FrameFlags::TRANSPORT_CHECKSUM_GOOD,
            transport.is_some_and(|it| checksum::transport_is_good(frame, ip, it)),
        ),
        (
            FrameFlags::HASHED_ADDRESSES,
            hashed.intersects(Hashed::SOURCE_IP | Hashed::DESTINATION_IP),
        ),
        (
            FrameFlags::HASHED_PORTS,
            hashed.intersects(Hashed::SOURCE_PORT | Hashed::DESTINATION_PORT),
        ),
    ];
    let found = findings.into_iter().filter(|&(_, holds)| holds);
    found.fold(FrameFlags::empty(), |all, (flag, _)| all | flag)
}
