//! NICs and outside ports on one switch, driven by the caller's calls and the caller's clock.

mod control;

use std::time::Duration;

use wasmnic_spec::inet::ethernet;

use crate::ids::Nanos;
use crate::memory::GuestMemory;
use crate::net::Mac;
use crate::nic::{Nic, NicSpec};
use crate::plugin::wit::{CapabilityAccess, PciFunction};
use crate::plugin::{PluginError, Runtime};
use crate::switch::{ArrivalObserver, Attachment, DropCause, LinkSpec, PortId, Switch};
use crate::{LogLimit, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NicId(usize);

/// Every `now` is the time since any fixed start.
pub struct Engine {
    runtime: Runtime,
    nics: Vec<Nic>,
    switch: Switch,
    last_fault: u32,
    log_limit: LogLimit,
}

impl Engine {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self {
            runtime: Runtime::new()?,
            nics: Vec::new(),
            switch: Switch::default(),
            last_fault: 0,
            log_limit: LogLimit::default(),
        })
    }

    /// Promises that [`Self::run`] is called exactly when it asks, and seeds the switch's marking.
    pub fn use_virtual_time(&mut self, seed: u64) {
        self.switch.use_virtual_time(seed);
    }

    /// Tells the switch where an address is, as a frame from it would.
    pub fn teach_switch(&mut self, nic: NicId, mac: [u8; 6]) {
        let mac = Mac(mac.into_iter().fold(0, |high, byte| high << 8 | u64::from(byte)));
        self.switch.learn(mac, self.nics[nic.0].switch_port());
    }

    /// Shows `observer` each frame that the switch puts on a shaped link, ahead of its arrival.
    pub fn on_arrival(&mut self, observer: ArrivalObserver) {
        self.switch.arrival_observer = Some(observer);
    }

    /// Loads and starts the NIC's plugins, and plugs it into the switch.
    pub fn add_nic(&mut self, spec: NicSpec) -> Result<NicId, PluginError> {
        self.nics.push(Nic::new(spec, &self.runtime, &mut self.switch)?);
        Ok(NicId(self.nics.len() - 1))
    }

    /// Adds a switch port whose frames the caller carries.
    pub fn add_port(&mut self, name: &str, link: Option<LinkSpec>) -> PortId {
        self.switch.add_port(name, Attachment::Outside, link)
    }

    pub fn pci_function(&self, nic: NicId) -> &PciFunction {
        self.nics[nic.0].pci_function()
    }

    /// Whether its `window_bytes` apply, which its congestion plugin may have decided.
    pub fn limits_windows(&self, nic: NicId) -> bool {
        self.nics[nic.0].limits_windows()
    }

    pub fn memory(&mut self, nic: NicId) -> &mut GuestMemory {
        self.nics[nic.0].memory()
    }

    /// Sets what raises an MSI-X vector. It is called from within the engine's other calls.
    pub fn on_interrupt(&mut self, nic: NicId, raise: Box<dyn FnMut(u16) + Send>) {
        self.nics[nic.0].on_interrupt(raise);
    }

    /// An access outside the BAR, or of a size that the bus lacks, reads as all ones.
    pub fn read_bar(&mut self, nic: NicId, now: Duration, bar: u8, offset: u64, data: &mut [u8]) {
        self.nics[nic.0].read_bar(nanos(now), bar, offset, data);
    }

    /// Work that the write asks for may wait for [`Self::run`].
    pub fn write_bar(&mut self, nic: NicId, now: Duration, bar: u8, offset: u64, data: &[u8]) {
        self.nics[nic.0].write_bar(nanos(now), bar, offset, data);
    }

    /// `None` if the bytes are those that the PCI function declares.
    pub fn read_capability(
        &mut self,
        nic: NicId,
        now: Duration,
        access: CapabilityAccess,
    ) -> Option<u32> {
        self.nics[nic.0].read_capability(nanos(now), access)
    }

    pub fn write_capability(
        &mut self,
        nic: NicId,
        now: Duration,
        access: CapabilityAccess,
        value: u32,
    ) {
        self.nics[nic.0].write_capability(nanos(now), access, value);
    }

    /// Drops all that the guest set up and restarts the plugins. Guest memory stays mapped.
    pub fn reset(&mut self, nic: NicId) {
        self.nics[nic.0].reset();
    }

    /// Does one bounded round of work on every NIC, and returns when to call again: at once for a
    /// time that is not after `now`, and only after new input for `None`.
    pub fn run(&mut self, now: Duration) -> Option<Duration> {
        self.switch.advance(nanos(now));
        for nic in &mut self.nics {
            nic.run(&mut self.switch);
        }
        self.nics
            .iter()
            .filter_map(|nic| nic.deadline(&self.switch))
            .chain(self.switch.deadline())
            .min()
            .map(Duration::from_nanos)
    }

    /// Whether the NIC asks for another round at once.
    pub fn is_due(&self, nic: NicId) -> bool {
        self.nics[nic.0].deadline(&self.switch).is_some_and(|deadline| deadline <= self.switch.now)
    }

    /// Takes a frame from outside. False means that there is no room: run, and offer it again.
    pub fn inject(&mut self, port: PortId, now: Duration, frame: &[u8]) -> bool {
        if !is_frame(frame) {
            if self.log_limit.allow() {
                let (length, limit) = (frame.len(), limits::FRAME_BYTES);
                log::warn!("dropped a frame of {length} bytes; frames have 14 to {limit}");
            }
            self.count_drops(port, DropCause::BadLength, 1);
            return true;
        }
        self.switch.advance(nanos(now));
        let fits = self.takes(port, frame);
        if fits {
            let copy = self.switch.pool.copy_of(frame);
            self.switch.forward(port, copy);
        }
        fits
    }

    /// Whether [`Self::inject`] would take the frame.
    pub fn takes(&self, port: PortId, frame: &[u8]) -> bool {
        !is_frame(frame) || !self.switch.is_busy(port, Mac::destination_of(frame))
    }

    /// For frames that the caller has lost on its side of the port.
    pub fn count_drops(&mut self, port: PortId, cause: DropCause, frames: u64) {
        self.switch.count_drops(port, cause, frames);
    }

    /// The frames that wait to go out, oldest first. A full port drops further ones.
    pub fn peek(&self, port: PortId) -> impl Iterator<Item = &[u8]> {
        self.switch.waiting(port).iter().map(|frame| &**frame)
    }

    /// Removes the oldest waiting frames.
    pub fn consume(&mut self, port: PortId, frames: usize) {
        self.switch.discard(port, frames);
    }
}

fn is_frame(bytes: &[u8]) -> bool {
    (ethernet::SIZE..=limits::FRAME_BYTES).contains(&bytes.len())
}

fn nanos(time: Duration) -> Nanos {
    time.as_nanos() as Nanos
}
