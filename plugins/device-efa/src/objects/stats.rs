//! What the device counts itself since its reset. The emulator counts the rest.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::counters::PortCounters;

/// Of all queue pairs.
pub const COUNTER_SET: u32 = 0;

#[derive(Default)]
pub struct Work {
    pub requests: u64,
    pub bytes: u64,
    pub failures: u64,
}

impl Work {
    pub fn count(&mut self, has_succeeded: bool, length: u32) {
        if has_succeeded {
            self.requests += 1;
            self.bytes += u64::from(length);
        } else {
            self.failures += 1;
        }
    }
}

pub struct Stats {
    pub port_at_reset: PortCounters,
    pub sends: Work,
    pub receives: Work,
    pub reads: Work,
    pub writes: Work,
    /// Requests that were given up for want of an answer.
    pub unanswered: u64,
}

impl Stats {
    pub fn new(host: &mut dyn Host) -> Self {
        host.clear_counters(COUNTER_SET);
        let (sends, receives, reads, writes, unanswered) = Default::default();
        Self { port_at_reset: host.port_counters(), sends, receives, reads, writes, unanswered }
    }
}
