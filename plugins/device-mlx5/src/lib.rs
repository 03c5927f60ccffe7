//! The firmware of an mlx5 virtual function with one Ethernet port and RoCE.
//!
//! # Architecture
//!
//! The driver reaches the device through `bar`, whose doorbells start everything else. Firmware
//! tools go through `gateway`.
//!
//! - **Control.** `command` takes commands from the guest's queue and looks each up in one
//!   table. The handlers keep mlx5's objects in `nic`, and mirror them as the emulator's neutral
//!   ones: `rdma` has keys, queue pairs and shared receive queues, `ethernet` has the netdev's
//!   queues and flow steering, and `port` has the link and its counters.
//!   `fields` refuses what no handler would look at, and `pages` borrows the driver's memory.
//! - **Data.** `queue` holds the rings. An RDMA write passes through `queue::send`, which
//!   decodes its WQE, then through the emulator, which moves the bytes, then through
//!   `queue::completion`, `queue::cq` and `queue::eq`, which report it.
//! - **Testing drivers.** `fault` makes the device fail on request, and refusals that show a
//!   driver's mistake go to the emulator's checker.
//! - The crate `mlx5-layout` says where each field lies, and [`limits`] how much of everything there is.
//!
//! The guest is untrusted. A bad command is refused with a status, a bad WQE completes with an
//! error, and neither can make the plugin panic, loop or outgrow its limits.
//!
//! # Not implemented
//!
//! No capability advertises these, and their commands are refused: software steering, DC streams,
//! tag matching, signature and crypto offloads, path migration, the SQD
//! state, striding and compressed receives, LRO, tunnel offloads, transmit steering, pause frames,
//! the eswitch, and guests whose pages are larger than 4 KiB.

#![forbid(unsafe_code)]

mod bar;
mod blueflame;
mod capabilities;
mod command;
mod config;
mod devx;
mod error;
mod ethernet;
mod fault;
mod fields;
mod function;
mod gateway;
pub mod limits;
mod listing;
mod nic;
mod number;
mod pages;
mod port;
mod queue;
mod rdma;
mod table;

use mlx5_layout as layout;
use wasmnic_plugin::device::{
    CapabilityAccess, Completion, Demand, Device, Event, Host, Object, PciFunction, Receives,
    Requests, Timing,
};
use wasmnic_plugin::types::{self, Boot, Instant, Parameter, Status};

use crate::blueflame::BlueFlame;
use crate::command::CommandQueue;
pub use crate::command::commands;
use crate::config::Config;
use crate::fault::Faults;
use crate::gateway::Gateway;
use crate::nic::Nic;
use crate::number::Qpn;

pub struct Mlx5 {
    commands: CommandQueue,
    nic: Nic,
    blueflame: BlueFlame,
    faults: Faults,
    gateway: Gateway,
    timer: Option<Instant>,
}

impl Mlx5 {
    /// Ends each call: one interrupt covers all its events, and one timer all that waits.
    fn settle(&mut self, host: &mut impl Host) {
        while let Some(vector) = self.nic.eqs.next_interrupt() {
            if !self.faults.loses_interrupt(&mut self.nic, host, vector) {
                host.interrupt(vector);
            }
        }
        let crash = self.faults.crash_due.then_some(0);
        let waits = [
            self.nic.cqs.deadline(),
            self.commands.deadline(),
            self.blueflame.deadline(),
            self.nic.pages.deadline(),
            crash,
        ];
        if let Some(deadline) = waits.into_iter().flatten().min()
            && self.timer.is_none_or(|timer| deadline < timer)
        {
            self.timer = Some(deadline);
            host.wake_at(deadline);
        }
    }

    fn wake(&mut self, host: &mut impl Host) {
        if self.faults.crash_due {
            host.crash();
        }
        let (nic, now) = (&mut self.nic, host.now());
        self.timer = None;
        nic.cqs.end_moderation(host, &mut nic.eqs);
        self.commands.run_delayed(nic, host);
        function::balance_pages(nic, host);
        if self.blueflame.deadline().is_some_and(|deadline| deadline <= now) {
            self.blueflame.end(nic, host);
        }
    }
}

impl Device for Mlx5 {
    fn start(_: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let config = Config::new(boot)?;
        let (commands, blueflame, faults, gateway, timer) = Default::default();
        let nic = Nic::new(config);
        Ok((
            Self { commands, nic, blueflame, faults, gateway, timer },
            config::pci_function(&config),
        ))
    }

    fn read(&mut self, host: &mut impl Host, _bar: u8, offset: u64, size: u8) -> u64 {
        bar::read(self, host, offset, size.into())
    }

    fn write(&mut self, host: &mut impl Host, _bar: u8, offset: u64, size: u8, value: u64) {
        if let Some(bytes) = value.to_le_bytes().get(..size.into()) {
            bar::write(self, host, offset, bytes);
            self.settle(host);
        }
    }

    fn read_capability(&mut self, _: &mut impl Host, access: CapabilityAccess) -> Option<u32> {
        Some(self.gateway.read(access))
    }

    fn write_capability(&mut self, _: &mut impl Host, access: CapabilityAccess, value: u32) {
        self.gateway.write(access, value);
    }

    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests {
        let mut requests = queue::send::fetch(&mut self.nic, host, demands);
        self.faults.on_requests(&mut self.nic, host, &mut requests);
        self.settle(host);
        requests
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        let receives = queue::receive::fetch(&mut self.nic, host, demands);
        self.settle(host);
        receives
    }

    fn execute(&mut self, host: &mut impl Host, qp: types::Qpn, tag: u32) -> Status {
        rdma::umr::execute(&mut self.nic, host, Qpn(qp), tag.into())
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        queue::completion::report(&mut self.nic, host, completions);
        self.settle(host);
    }

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        let nic = &mut self.nic;
        match event {
            Event::Timer => self.wake(host),
            Event::Link(_) => port::announce_link(nic, host),
            Event::Alarm((qp, alarm)) => rdma::qp::raise(nic, host, Qpn(qp), alarm),
            Event::Progress((qp, progress)) => self.commands.resume(nic, host, Qpn(qp), progress),
            Event::PageFault(fault) => rdma::paging::report(nic, host, fault),
        }
        self.settle(host);
    }

    fn add_fault(
        &mut self,
        host: &mut impl Host,
        fault: u32,
        keys: &[Parameter],
        at_once: bool,
    ) -> Result<Timing, String> {
        self.faults.add(&mut self.nic, host, fault, keys, at_once).inspect(|_| self.settle(host))
    }

    fn remove_fault(&mut self, fault: u32) {
        self.faults.remove(fault);
    }

    fn kinds(&mut self) -> Vec<String> {
        listing::kinds(&mut self.nic)
    }

    fn objects(&mut self, kind: &str, first: u32, most: u32) -> Vec<Object> {
        listing::objects(&mut self.nic, kind, first, most)
    }
}

wasmnic_plugin::export_device!(Mlx5);
