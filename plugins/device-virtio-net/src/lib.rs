//! A virtio-net PCI device, after version 1.2 of the virtio specification.
//!
//! | File | Job |
//! |---|---|
//! | `pci` | The registers, through which the driver negotiates features and places its rings |
//! | `feature`, `window` | What can be negotiated, and the way to those registers from configuration space |
//! | `transmit`, `receive` | Chains of buffers as the emulator's requests and receive entries |
//! | `control`, `filter` | The control queue, and the steering that its commands set |
//!
//! Not implemented: the legacy interface, packed rings, the event index, receive coalescing, a
//! driver's own RSS settings, and interrupts other than MSI-X.

#![forbid(unsafe_code)]

mod chain;
mod control;
mod feature;
mod filter;
mod pci;
mod receive;
mod transmit;
mod window;

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue};
use wasmnic_plugin::device::virtqueues::{Used, Virtqueue};
use wasmnic_plugin::device::{
    CapabilityAccess, Completion, Demand, Device, Event, Host, PciFunction, Receives, Requests,
};
use wasmnic_plugin::types::{Boot, MacAddress, QpState, Qpn, Service, Status};

use crate::filter::Filter;
use crate::pci::{Registers, status};
use crate::receive::Receiver;
use crate::window::Window;

const MOST_PAIRS: u16 = 16;
/// What a frame may have beyond the MTU: an Ethernet header and two VLAN tags.
const FRAMING: u16 = 22;
const LEAST_MTU: u16 = 68;
/// The emulator's longest frame has 10 KiB.
const LARGEST_MTU: u16 = (10 << 10) - FRAMING;
/// `virtio_net_hdr_v1`, which comes before each frame.
const HEADER_SIZE: u32 = 12;

#[derive(Clone, Copy)]
struct Config {
    mac: MacAddress,
    pairs: u16,
    mtu: u16,
    megabits_per_second: u32,
}

/// Queues alternate between receiving and sending, and the control queue follows them. The
/// emulator knows each by its index.
pub struct VirtioNet {
    config: Config,
    registers: Registers,
    window: Window,
    filter: Filter,
    /// Whether the driver wants to hear that a checksum is good.
    checks_sums: bool,
    /// One for each pair that has been started.
    receivers: Vec<Receiver>,
}

impl VirtioNet {
    fn new(config: Config) -> Self {
        let (registers, filter) = (Registers::new(config.pairs), Filter::new(config.mac));
        let (window, checks_sums, receivers) = Default::default();
        Self { config, registers, window, filter, checks_sums, receivers }
    }

    fn pairs(&self) -> u16 {
        if self.registers.has(feature::MQ) { self.config.pairs } else { 1 }
    }

    fn is_running(&self) -> bool {
        self.registers.status & (status::DRIVER_OK | status::NEEDS_RESET) == status::DRIVER_OK
    }

    fn go_live(&mut self, host: &mut impl Host) {
        let control = 2 * self.pairs();
        for index in 0..=control {
            let queue = self.registers.queues[usize::from(index)];
            // Receive buffers are fetched when frames need them.
            let layout =
                Virtqueue { quiet: index < control && index.is_multiple_of(2), ..queue.layout };
            if queue.is_enabled && !host.put_virtqueue(index as u8, layout) {
                return self.break_down(
                    host,
                    Rule::UnmappedDma,
                    index,
                    "its ring is ill-formed or not mapped",
                );
            }
        }
        for pair in 0..u32::from(self.pairs()) {
            let is_enabled = |index: u32| self.registers.queues[index as usize].is_enabled;
            let settings = ReceiveQueue {
                state: if is_enabled(2 * pair) { QueueState::Ready } else { QueueState::Stopped },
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
        self.filter.filters_vlans = self.registers.has(feature::CTRL_VLAN);
        self.filter.apply(host);
        self.checks_sums = self.registers.has(feature::GUEST_CSUM);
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
        let exists = self.registers.queues.get(usize::from(queue)).is_some_and(|it| it.is_enabled);
        if !self.is_running() {
            return;
        }
        if !exists || queue > control {
            host.report(Rule::UnknownObject, &format!("a notification names virtqueue {queue}"));
        } else if queue == control {
            control::serve(self, host, queue);
        } else if !queue.is_multiple_of(2) {
            host.ring(queue.into());
        }
    }

    fn give_back(&mut self, host: &mut impl Host, queue: u16, chains: &[Used]) {
        if host.give_chains(queue as u8, chains) {
            self.registers.announce_used(host, queue);
        }
    }

    fn behind_window(&self, offset: u8) -> Option<(u64, u8)> {
        let target = self.window.target(offset).filter(|it| it.end <= pci::BAR_SIZE)?;
        Some((target.start, (target.end - target.start) as u8))
    }

    /// Stops the device until the driver resets it.
    fn break_down(&mut self, host: &mut impl Host, rule: Rule, queue: u16, cause: &str) {
        host.report(rule, &format!("virtqueue {queue}: {cause}"));
        host.set_port_enabled(false);
        self.registers.status |= status::NEEDS_RESET;
        self.registers.announce_change(host);
    }
}

impl Device for VirtioNet {
    fn start(_: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let config = boot.read_parameters(|given| {
            Ok(Config {
                mac: boot.mac,
                pairs: given.within("queue_pairs", 1..=MOST_PAIRS)?.unwrap_or(4),
                mtu: given.within("mtu", LEAST_MTU..=LARGEST_MTU)?.unwrap_or(LARGEST_MTU),
                megabits_per_second: (boot.bits_per_second / 1_000_000) as u32,
            })
        })?;
        let mut device = Self::new(config);
        if boot.after_crash {
            device.registers.status = status::NEEDS_RESET;
        }
        let function = pci::function(&device.registers);
        Ok((device, function))
    }

    fn read(&mut self, host: &mut impl Host, _bar: u8, offset: u64, size: u8) -> u64 {
        pci::read(self, host, offset, size.into())
    }

    fn write(&mut self, host: &mut impl Host, _bar: u8, offset: u64, _size: u8, value: u64) {
        pci::write(self, host, offset, value as u32);
    }

    fn read_capability(&mut self, host: &mut impl Host, access: CapabilityAccess) -> Option<u32> {
        if access.capability != pci::WINDOW_CAPABILITY {
            return None;
        }
        if let Some((offset, size)) = self.behind_window(access.offset) {
            let value = pci::read(self, host, offset, size.into());
            self.window.set_data(size, value as u32);
        }
        Some(self.window.read(access.offset, access.size))
    }

    fn write_capability(&mut self, host: &mut impl Host, access: CapabilityAccess, value: u32) {
        if access.capability == pci::WINDOW_CAPABILITY {
            self.window.write(access.offset, access.size, value);
            if let Some((offset, _)) = self.behind_window(access.offset) {
                pci::write(self, host, offset, self.window.data());
            }
        }
    }

    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests {
        let mut batch = Requests::default();
        demands.iter().for_each(|demand| transmit::fetch(self, host, demand, &mut batch));
        batch
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        let mut batch = Receives::default();
        demands.iter().for_each(|demand| receive::fetch(self, host, demand, &mut batch));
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
                    receive::finish(self, host, done, &mut used[done.queue as usize])
                }
                // The emulator has reported the address.
                Completion::ReceiveFailed(_) => {
                    self.registers.status |= status::NEEDS_RESET;
                    self.registers.announce_change(host);
                }
                Completion::Message(_) => unreachable!("it has no RDMA"),
            }
        }
        for (queue, chains) in (0..).zip(used).filter(|(_, chains)| !chains.is_empty()) {
            self.give_back(host, queue, &chains);
        }
    }

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        if let Event::Link(_) = event {
            self.registers.announce_change(host);
        }
    }
}

wasmnic_plugin::export_device!(VirtioNet);
