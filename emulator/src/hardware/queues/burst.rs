//! Bytes that have yet to be sent as packets with consecutive PSNs.

use anyhow::{Result, ensure};
use smallvec::SmallVec;
use wasmnic_spec::roce::{Psn, bth};

use super::paging::Stream;
use crate::base::ids::Key;
use crate::base::limits;
use crate::memory::User;
use crate::net::Envelope;
use crate::wit::queue_pairs::Path;
use crate::wit::transport::{self, RequestBytes, Source};

pub struct Burst {
    pub(super) payload: Payload,
    pub(super) remaining: u32,
    pub(super) psn: Psn,
    pub(super) is_repair: bool,
    /// It is the response to a read or an atomic.
    pub(super) answers_fetch: bool,
    /// The one that its headers were made for. The queue pair's may have changed since.
    pub(super) mtu: u32,
    /// Where a response goes, if its queue pair has no one peer.
    pub(super) way_back: Option<Box<Envelope>>,
    has_begun: bool,
    /// Of the first, the middle and the last packets.
    header_lengths: [u8; 3],
    headers: SmallVec<[u8; 64]>,
}

pub enum Payload {
    None,
    Request(RequestBytes),
    Memory { user: User, key: Key, address: u64 },
}

/// Requests and responses wait apart, each in order.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Requests,
    Responses,
}

impl Lane {
    pub fn stream(self) -> Stream {
        if self == Self::Requests { Stream::Requests } else { Stream::Responses }
    }
}

impl Burst {
    #[inline]
    pub fn new(
        burst: &transport::Burst,
        headers: &[u8],
        mtu: u16,
        payload: Payload,
    ) -> Result<Self> {
        let lengths = [burst.first_header, burst.middle_header, burst.last_header];
        let packets = burst.length.div_ceil(mtu.into());
        let needed = [true, packets > 2, packets > 1];
        let fits = |length: u8| (bth::SIZE..=limits::TRANSPORT_HEADER).contains(&length.into());
        let sound = lengths.into_iter().zip(needed).all(|(length, needed)| !needed || fits(length));
        ensure!(sound, "a burst's headers have the lengths {lengths:?}");
        let is_plain = matches!(payload, Payload::None);
        ensure!(!is_plain || burst.length == 0, "a plain response has payload");
        Ok(Self {
            payload,
            remaining: burst.length,
            psn: Psn::new(bth::PSN.get(headers)),
            is_repair: matches!(burst.source, Source::Repair(_)),
            answers_fetch: matches!(burst.source, Source::ReadResponse(_) | Source::AtomicResponse),
            mtu: mtu.into(),
            way_back: None,
            has_begun: false,
            header_lengths: lengths,
            headers: SmallVec::from_slice(headers),
        })
    }

    pub fn send_back(&mut self, way: &Path) {
        self.way_back = Some(Box::new(Envelope::new(way)));
    }

    #[inline]
    pub fn lane(&self) -> Lane {
        if matches!(self.payload, Payload::Request(_)) { Lane::Requests } else { Lane::Responses }
    }

    pub fn is_repair(&self) -> bool {
        self.is_repair
    }

    pub(super) fn packets(&self) -> u32 {
        self.remaining.div_ceil(self.mtu).max(1)
    }

    #[inline(always)]
    pub(super) fn middles_ahead(&self) -> u32 {
        if self.has_begun { self.packets() - 1 } else { 0 }
    }

    pub(super) fn last_psn(&self) -> Psn {
        self.psn.plus(self.packets() - 1)
    }

    #[inline(always)]
    pub(super) fn next_length(&self) -> u32 {
        self.remaining.min(self.mtu)
    }

    #[inline(always)]
    pub(super) fn is_at_last(&self) -> bool {
        self.remaining <= self.mtu
    }

    #[inline(always)]
    pub(super) fn next_header(&self) -> &[u8] {
        let [first, middle, _] = self.header_lengths.map(usize::from);
        match (self.has_begun, self.is_at_last()) {
            (false, _) => &self.headers[..first],
            (true, false) => &self.headers[first..first + middle],
            (true, true) => &self.headers[first + middle..],
        }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self) {
        let bytes = self.next_length();
        self.has_begun = true;
        self.remaining -= bytes;
        self.psn = self.psn.plus(1);
        match &mut self.payload {
            Payload::None => {}
            Payload::Request(request) => request.offset = request.offset.saturating_add(bytes),
            Payload::Memory { address, .. } => *address = address.wrapping_add(bytes.into()),
        }
    }
}
