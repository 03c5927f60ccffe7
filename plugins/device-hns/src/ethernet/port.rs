//! All of Ethernet's state, and the way into its data path.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use hns_layout::config_mac_mode_cmd;
use wasmnic_plugin::device::{FrameDone, Host, RequestDone};
use wasmnic_plugin::types::Status;

use super::filter::Filter;
use super::interrupts::Interrupts;
use super::rings::Rings;
use super::rss::Rss;
use super::statistics::Statistics;
use crate::base::limits;

const FCS_SIZE: u16 = 4;

pub struct Port {
    pub rings: [Rings; limits::RING_PAIRS as usize],
    pub interrupts: Interrupts,
    pub(super) filter: Filter,
    pub(super) rss: Rss,
    pub(super) statistics: Statistics,
    /// As the driver wrote it, since it changes single bits.
    mac_mode: [u8; config_mac_mode_cmd::SIZE],
}

impl Default for Port {
    fn default() -> Self {
        let (interrupts, filter, rss, statistics, mac_mode) = Default::default();
        Self {
            rings: std::array::from_fn(Rings::new),
            interrupts,
            filter,
            rss,
            statistics,
            mac_mode,
        }
    }
}

impl Port {
    /// Forgets all that a driver has set. What was counted stays counted.
    pub fn clear(&mut self, host: &mut dyn Host) {
        self.filter = Filter::default();
        self.reset(host);
    }

    /// The filter outlives a function's reset, and so the driver does not fill it again.
    pub fn reset(&mut self, host: &mut dyn Host) {
        self.rings.iter_mut().for_each(|rings| rings.enable(host, false));
        let Self { filter, statistics, .. } = std::mem::take(self);
        *self = Self { filter, statistics, ..Self::default() };
        self.rss.apply(host);
        self.filter.apply(host);
        host.set_port_enabled(false);
    }

    pub fn is_enabled(&self) -> bool {
        let mode = &self.mac_mode;
        config_mac_mode_cmd::TX_EN.get(mode) && config_mac_mode_cmd::RX_EN.get(mode)
    }

    pub(super) fn mac_mode(&self) -> &[u8] {
        &self.mac_mode
    }

    pub(super) fn set_mac_mode(&mut self, host: &mut dyn Host, data: &[u8]) -> Result {
        ensure!(!config_mac_mode_cmd::APP_LP.get(data), BadOpcode, "the MAC has no loopback");
        self.mac_mode.copy_from_slice(data);
        host.set_port_enabled(self.is_enabled());
        Ok(())
    }

    pub(super) fn set_longest_frame(host: &mut dyn Host, length: u16) -> Result {
        let fits = (FCS_SIZE..=limits::LONGEST_FRAME).contains(&length);
        ensure!(fits, BadParameter, "frames of {length} bytes");
        host.set_max_frame(length - FCS_SIZE);
        Ok(())
    }

    pub fn sent(&mut self, host: &mut dyn Host, pair: usize, done: &RequestDone) {
        let rings = &mut self.rings[pair];
        // It followed one that failed, and will be fetched again.
        if !rings.transmitter.has_fetched_any() {
            return;
        }
        rings.transmitter.finish(host, done);
        self.interrupts.raise(rings.vectors[0]);
        if done.status != Status::Success {
            rings.resume_sending(host);
        }
    }

    pub fn received(&mut self, host: &mut dyn Host, pair: usize, done: &FrameDone) {
        let rings = &mut self.rings[pair];
        rings.receiver.finish(host, done);
        self.interrupts.raise(rings.vectors[1]);
    }

    pub fn failed_to_receive(&mut self, host: &mut dyn Host, pair: usize) {
        self.rings[pair].stop_receiving(host);
    }
}
