//! A virtio-net PCI device, after version 1.2 of the virtio specification.
//!
//! | File | Job |
//! |---|---|
//! | `pci`, `registers` | The BAR, through which the driver negotiates features and places its rings |
//! | `feature`, `window` | What can be negotiated, and the way to those registers from configuration space |
//! | `transmit`, `receive` | Chains of buffers as the emulator's requests and receive entries |
//! | `control`, `filter` | The control queue, and the steering that its commands set |
//!
//! Not implemented: the legacy interface, packed rings, the event index, receive coalescing, a
//! driver's own RSS settings, and interrupts other than MSI-X.

#![forbid(unsafe_code)]

mod chain;
mod config;
mod control;
mod feature;
mod filter;
mod pci;
mod receive;
mod registers;
mod transmit;
mod window;

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue};
use wasmnic_plugin::device::virtqueues::{Used, Virtqueue};
use wasmnic_plugin::device::{
    CapabilityAccess, Completion, Demand, Device, Event, Host, PciFunction, Receives, Requests,
};
use wasmnic_plugin::types::{Boot, QpState, Qpn, Service, Status};

use crate::config::{Config, FRAMING, LARGEST_MTU};
use crate::filter::Filter;
use crate::receive::Receiver;
use crate::registers::{DEVICE_STATUS, Registers};
use crate::window::Window;

/// Queues alternate between receiving and sending, and the control queue follows them. The
/// emulator knows each by its index.
pub struct VirtioNet {
    config: Config,
    registers: Registers,
    window: Window,
    filter: Filter,

    /// One for each pair that has been started.
    receivers: Vec<Receiver>,
}

impl VirtioNet {
    fn new(config: Config) -> Self {
        let (registers, filter) = (Registers::new(config.pairs), Filter::new(config.mac));
        let (window, receivers) = Default::default();
        Self { config, registers, window, filter, receivers }
    }

    fn set_status(&mut self, host: &mut impl Host, status: u8) {
        if status == 0 {
            self.reset(host);
        } else if self.registers.add_status(status) {
            self.go_live(host);
        }
    }

    fn go_live(&mut self, host: &mut impl Host) {
        let control = 2 * self.registers.pairs();
        for index in 0..=control {
            let Some(layout) = self.registers.layout(index) else { continue };
            // Receive buffers are fetched when frames need them.
            let layout = Virtqueue { quiet: index < control && index.is_multiple_of(2), ..layout };
            if !host.put_virtqueue(index as u8, layout) {
                return self.registers.break_down(
                    host,
                    Rule::UnmappedDma,
                    index,
                    "its ring is ill-formed or not mapped",
                );
            }
        }
        for pair in 0..u32::from(self.registers.pairs()) {
            let is_enabled = self.registers.layout(2 * pair as u16).is_some();
            let settings = ReceiveQueue {
                state: if is_enabled { QueueState::Ready } else { QueueState::Stopped },
                protection_domain: 0,
                xrc_domain: None,
                counter_set: 0,
                strip_vlan: false,
            };
            host.put_receive_queue(2 * pair, settings);
            host.create_qp(2 * pair + 1, Service::Ethernet);
            host.set_qp_state(2 * pair + 1, QpState::ReadyToSend);
            self.receivers.push(Receiver::default());
        }
        self.filter.negotiate(&self.registers);
        self.filter.apply(host);
        let mtu = if self.registers.has(feature::MTU) { self.config.mtu } else { LARGEST_MTU };
        host.set_max_frame(mtu + FRAMING);
        host.set_port_enabled(true);
    }

    fn reset(&mut self, host: &mut impl Host) {
        for pair in 0..self.receivers.len() as u32 {
            host.remove_receive_queue(2 * pair);
            host.destroy_qp(2 * pair + 1);
        }
        host.set_port_enabled(false);
        // The driver may be writing through the window.
        *self = Self { window: std::mem::take(&mut self.window), ..Self::new(self.config) };
    }

    fn notified(&mut self, host: &mut impl Host, queue: u16) {
        let control = 2 * self.receivers.len() as u16;
        let exists = self.registers.layout(queue).is_some();
        if !self.registers.is_running() {
            return;
        }
        if !exists || queue > control {
            host.report(Rule::UnknownObject, &format!("a notification names virtqueue {queue}"));
        } else if queue == control {
            control::serve(&mut self.registers, &mut self.filter, host, queue);
        } else if !queue.is_multiple_of(2) {
            host.ring(queue.into());
        }
    }

    fn behind_window(&self, offset: u8) -> Option<(u64, u8)> {
        let target = self.window.target(offset).filter(|it| it.end <= pci::BAR_SIZE)?;
        Some((target.start, (target.end - target.start) as u8))
    }
}

impl Device for VirtioNet {
    fn start(_: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let mut device = Self::new(Config::new(boot)?);
        if boot.after_crash {
            device.registers.ask_for_reset();
        }
        let function = pci::function(&device.registers);
        Ok((device, function))
    }

    fn read(&mut self, host: &mut impl Host, _bar: u8, offset: u64, size: u8) -> u64 {
        match (offset / pci::BLOCK, offset % pci::BLOCK) {
            (pci::COMMON, offset) => self.registers.read(offset),
            (pci::INTERRUPT_STATUS, 0) => self.registers.take_interrupt_status().into(),
            (pci::DEVICE, offset) => {
                pci::read_device(&self.config, self.filter.mac(), host, offset, size)
            }
            _ => 0,
        }
    }

    fn write(&mut self, host: &mut impl Host, _bar: u8, offset: u64, _size: u8, value: u64) {
        match (offset / pci::BLOCK, offset % pci::BLOCK) {
            (pci::NOTIFY, _) => self.notified(host, value as u16),
            (pci::COMMON, DEVICE_STATUS) => self.set_status(host, value as u8),
            (pci::COMMON, offset) => self.registers.write(offset, value as u32),
            _ => {}
        }
    }

    fn read_capability(&mut self, host: &mut impl Host, access: CapabilityAccess) -> Option<u32> {
        if access.capability != pci::WINDOW_CAPABILITY {
            return None;
        }
        if let Some((offset, size)) = self.behind_window(access.offset) {
            let value = self.read(host, 0, offset, size);
            self.window.set_data(size, value as u32);
        }
        Some(self.window.read(access.offset, access.size))
    }

    fn write_capability(&mut self, host: &mut impl Host, access: CapabilityAccess, value: u32) {
        if access.capability == pci::WINDOW_CAPABILITY {
            self.window.write(access.offset, access.size, value);
            if let Some((offset, size)) = self.behind_window(access.offset) {
                self.write(host, 0, offset, size, self.window.data().into());
            }
        }
    }

    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests {
        let mut batch = Requests::default();
        demands
            .iter()
            .for_each(|demand| transmit::fetch(&mut self.registers, host, demand, &mut batch));
        batch
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        let mut batch = Receives::default();
        let mut budget = receive::BUFFERS_PER_CALL;
        for demand in demands {
            let receiver = &mut self.receivers[demand.queue as usize / 2];
            receiver.fetch(&mut self.registers, host, demand, &mut budget, &mut batch);
        }
        batch
    }

    fn execute(&mut self, _: &mut impl Host, _: Qpn, _: u32) -> Status {
        unreachable!("it makes no local requests")
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        let mut used = vec![Vec::new(); 2 * self.receivers.len()];
        for completion in completions {
            match completion {
                Completion::Request(done) => {
                    used[done.qp as usize].push(Used { head: done.tag as u16, length: 0 });
                    // Virtio cannot report a failure, so the frame is lost and the queue goes on.
                    if done.status != Status::Success {
                        host.set_qp_state(done.qp, QpState::ReadyToSend);
                    }
                }
                Completion::Frame(done) => {
                    let (queue, checks_sums) = (done.queue as usize, self.filter.checks_sums());
                    let receiver = &mut self.receivers[queue / 2];
                    receiver.finish(&mut self.registers, host, done, checks_sums, &mut used[queue]);
                }
                // The emulator has reported the address.
                Completion::ReceiveFailed(_) => {
                    self.registers.ask_for_reset();
                    self.registers.announce_change(host);
                }
                Completion::Message(_)
                | Completion::Unused(_)
                | Completion::Tagged(_)
                | Completion::Mismatch(_) => {
                    unreachable!("it has no RDMA or strides")
                }
            }
        }
        for (queue, chains) in (0..).zip(used).filter(|(_, chains)| !chains.is_empty()) {
            self.registers.give_back(host, queue, &chains);
        }
    }

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        if let Event::Link(_) = event {
            self.registers.announce_change(host);
        }
    }
}

wasmnic_plugin::export_device!(VirtioNet);
