//! A receive queue: a queue pair's own, a shared one, or the netdev's.

use firmware::ensure;
use firmware::error::{Refusal::*, Result, granted};
use firmware::quota::Quota;
use mlx5_layout::{wqe_data_seg, wqe_srq_next_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue as Settings, Strides};

use crate::base::limits;
use crate::base::number::{Cqn, Rqn};
use crate::ring::buffer::Buffer;
use crate::ring::record::Record;
use crate::ring::work::{Broken, Shape, WorkRing};

/// The smallest entry is one data segment. Some contexts give their stride relative to it.
pub const LOG_LEAST_STRIDE: u8 = wqe_data_seg::SIZE.ilog2() as u8;

/// Where a queue's completions go.
#[derive(Clone, Copy)]
pub struct Reporting {
    pub cq: Cqn,
    /// libmlx5 finds the queue by this, and the kernel by the queue's number.
    pub user_index: u32,
}

impl Reporting {
    /// What a CQE names its queue by.
    pub fn identity(self, shared_queue: Option<Rqn>) -> u32 {
        const NO_USER_INDEX: u32 = 0xff_ffff;
        if self.user_index == NO_USER_INDEX {
            shared_queue.map_or(0, u32::from)
        } else {
            self.user_index
        }
    }
}

pub struct ReceiveQueue {
    ring: WorkRing,
    /// Whether each entry's first 16 bytes are a link or a signature, and no data segment.
    has_header: bool,
    /// The head of the list that the entries form, if they may come back in any order.
    next: Option<u16>,
    strides: Option<Strides>,
    kind: Kind,
    settings: Settings,
}

pub enum Kind {
    /// Part of a queue pair.
    Own(Reporting),
    Ethernet(Reporting),
    Shared(Shared),
}

pub struct Shared {
    /// One event is due when fewer entries than this remain.
    limit: u16,
    pub flavour: Flavour,
}

pub enum Flavour {
    /// It reports through the queue pair that received. The others have a CQ of their own.
    Plain,
    Xrc(Reporting),
    Tagged(Reporting, TagList),
}

pub struct TagList {
    pub log_size: u8,
    /// The handle that the next entry gets.
    pub next: u16,
}

impl Shared {
    pub fn new(limit: u16, flavour: Flavour) -> Self {
        Self { limit, flavour }
    }

    pub fn reporting(&self) -> Option<Reporting> {
        match self.flavour {
            Flavour::Plain => None,
            Flavour::Xrc(reporting) | Flavour::Tagged(reporting, _) => Some(reporting),
        }
    }

    pub fn limit(&self) -> u16 {
        self.limit
    }

    /// With 0, no event is due.
    pub fn arm(&mut self, limit: u16) {
        self.limit = limit;
    }
}

pub fn ring(quota: &Quota, buffer: &Buffer, shape: Shape, record: u64) -> Result<WorkRing> {
    let strides = LOG_LEAST_STRIDE..=limits::RECEIVE_WQE_SIZE.ilog2() as u8 + 1;
    let log_stride = shape.log_stride;
    ensure!(strides.contains(&log_stride), BadParameter, "entries of 2^{log_stride} bytes");
    WorkRing::new(quota, buffer, shape, Some(Record::first_word(record)))
}

pub fn settings(state: QueueState, protection_domain: u32) -> Settings {
    Settings { state, protection_domain, xrc_domain: None, counter_set: 0, strip_vlan: false }
}

impl ReceiveQueue {
    pub fn new(ring: WorkRing, has_header: bool, kind: Kind, settings: Settings) -> Self {
        Self { ring, has_header, next: None, strides: None, kind, settings }
    }

    pub fn linked(self, is_list: bool) -> Self {
        Self { next: is_list.then_some(0), ..self }
    }

    pub fn striding(self, strides: Option<Strides>) -> Self {
        Self { strides, ..self }
    }

    pub fn strides(&self) -> Option<&Strides> {
        self.strides.as_ref()
    }

    pub fn ring(&self) -> &WorkRing {
        &self.ring
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn has_tags(&self) -> bool {
        matches!(self.kind, Kind::Shared(Shared { flavour: Flavour::Tagged(..), .. }))
    }

    pub fn as_shared(&mut self) -> Option<&mut Shared> {
        if let Kind::Shared(shared) = &mut self.kind { Some(shared) } else { None }
    }

    pub(super) fn rewind(&mut self) {
        self.ring.rewind();
        self.next = self.next.and(Some(0));
    }

    pub(super) fn configure(
        &mut self,
        host: &mut dyn Host,
        rqn: Rqn,
        settings: Settings,
    ) -> Result {
        if settings.state == QueueState::Stopped {
            self.rewind();
        }
        self.settings = settings;
        granted(host.put_receive_queue(rqn.0, settings))
    }

    /// Gives `add` the tag and the data segments of at most `most` posted entries, and says whether
    /// a shared queue has fallen below its limit.
    pub fn take(
        &mut self,
        host: &mut dyn Host,
        most: u32,
        mut add: impl FnMut(u16, &[u8]),
    ) -> std::result::Result<bool, Broken> {
        let Self { ring, has_header, next, .. } = self;
        let header = if *has_header { wqe_srq_next_seg::SIZE } else { 0 };
        let posted = ring.posted(host)?;
        let count = most.min(posted.into()) as u16;
        if let Some(next) = next {
            for _ in 0..count {
                let entry = ring.read(host, *next, 1)?;
                add(*next, &entry[header..]);
                // Drivers index their own arrays with the tag, so it must lie within the ring.
                *next = wqe_srq_next_seg::NEXT_WQE_INDEX.get(&entry) % (1 << ring.log_entries());
                ring.consume(1);
            }
        } else if count > 0 {
            for entry in ring.read(host, ring.consumer(), count)?.chunks(ring.stride()) {
                add(ring.consumer(), &entry[header..]);
                ring.consume(1);
            }
        }
        let below_limit = self.as_shared().filter(|shared| posted - count < shared.limit);
        Ok(below_limit.map(|shared| shared.arm(0)).is_some())
    }
}
