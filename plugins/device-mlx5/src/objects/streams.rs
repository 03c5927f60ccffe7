//! A dynamic initiator's streams, each of which can fail by itself.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::qpc;

use crate::base::limits;

/// All zeros for a queue pair that has none.
#[derive(Clone, Copy, Default)]
pub struct Streams {
    mask: u8,
    log_most_failed: u8,
    /// A bit for each.
    failed: u64,
    latest: u8,
}

impl Streams {
    pub fn new(context: &[u8]) -> Result<Self> {
        let log_count = qpc::LOG_NUM_DCI_STREAM_CHANNELS.get(context);
        let log_most_failed = qpc::LOG_NUM_DCI_ERRORED_STREAMS.get(context);
        let log = log_count.max(log_most_failed);
        ensure!(log <= limits::LOG_STREAMS, LimitExceeded, "2^{log} streams");
        Ok(Self { mask: (1 << log_count) - 1, log_most_failed, ..Self::default() })
    }

    /// If not, the first failure is the queue pair's, and streams make no difference.
    #[inline]
    pub fn fail_apart(&self) -> bool {
        self.log_most_failed > 0
    }

    #[inline]
    pub fn named(&self, id: u16) -> u8 {
        id as u8 & self.mask
    }

    #[inline]
    pub fn has_failed(&self, stream: u8) -> bool {
        self.failed & 1 << stream != 0
    }

    /// Whether a request must wait for all before it, so that a failure takes only its own stream's.
    #[inline]
    pub fn changes_to(&mut self, stream: u8) -> bool {
        std::mem::replace(&mut self.latest, stream) != stream && self.fail_apart()
    }

    /// Returns whether the queue pair can go on.
    pub fn fail(&mut self, stream: u8) -> bool {
        self.failed |= 1 << stream;
        self.failed.count_ones() < 1 << self.log_most_failed
    }

    pub fn mend(&mut self, id: u16) -> Result {
        ensure!(self.has_failed(self.named(id)), BadResourceState, "stream {id} has not failed");
        self.failed &= !(1 << self.named(id));
        Ok(())
    }

    pub fn mend_all(&mut self) {
        self.failed = 0;
    }
}
