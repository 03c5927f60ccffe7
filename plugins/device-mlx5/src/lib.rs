//! The firmware of an mlx5 function with one port: Ethernet with RoCE, or InfiniBand.
//!
//! # Architecture
//!
//! Each folder may import those below it.
//!
//! | Folder | What it owns |
//! |---|---|
//! | `bar` | What the driver touches: doorbells, the command queue, the firmware tools' gateway |
//! | `function` | All that the driver has made, and the table of commands |
//! | `commands` | A handler for each command |
//! | `data` | WQEs into the emulator's requests, and its results into CQEs and events |
//! | `objects` | Each kind of object, kept in step with the emulator's neutral one |
//! | `ring` | One ring in guest memory |
//! | `base` | Limits, numbers, statuses and the config |
//!
//! The doorbell of an RDMA write rings in `bar::uar`. The emulator then asks for the request, which
//! `data::send` decodes from `ring::wqe`. Once the bytes have moved, `data::completion` makes a
//! CQE, `objects::cqs` writes it to a `ring::cq`, and `objects::eqs` raises the event.
//!
//! The crate `mlx5-layout` says where each field lies, and `firmware` has what all vendors share.
//! Refusals that show a driver's mistake go to the emulator's checker.
//!
//! The guest is untrusted. A bad command is refused with a status, a bad WQE completes with an
//! error, and neither can make the plugin panic, loop or outgrow its limits. Long work is done in
//! steps, which the timer carries on.
//!
//! # Not implemented
//!
//! No capability advertises these, and their commands are refused: software steering, path
//! migration, the enhanced layout of compressed CQEs, SR-IOV, and guests whose pages are larger
//! than 4 KiB.

#![forbid(unsafe_code)]

mod bar;
mod base;
mod commands;
mod data;
mod function;
mod objects;
mod ring;

use firmware::fault::Faults;
use firmware::timer::{AT_ONCE, Timer, earlier};
use wasmnic_plugin::device::{
    CapabilityAccess, Completion, Demand, Device, Event, Host, Object, PciFunction, Receives,
    Requests, Timing,
};
use wasmnic_plugin::types;
use wasmnic_plugin::types::{Boot, Parameter, Service, Status};

use crate::bar::gateway::Gateway;
use crate::bar::{map::Bar, pci};
use crate::base::config::Config;
use crate::base::family::VportId;
use crate::base::number::Qpn;
use crate::function::listing;
use crate::function::state::Function;

/// The device: what outlives a driver.
pub struct Mlx5 {
    bar: Bar,
    gateway: Gateway,
    faults: Faults,
    function: Function,
    timer: Timer,
}

impl Mlx5 {
    /// Ends each call: one interrupt covers all its events, and one timer all that waits.
    fn settle(&mut self, host: &mut impl Host) {
        while let Some(vector) = self.function.next_interrupt() {
            if !self.faults.loses_interrupt(&mut self.function, host, vector) {
                host.interrupt(vector);
            }
        }
        let end = self.faults.is_end_due().then_some(AT_ONCE);
        let waits = earlier(self.function.end_call(), self.bar.deadline());
        self.timer.request(host, end.or(waits));
    }

    fn wake(&mut self, host: &mut impl Host) {
        self.faults.end_if_due(host);
        self.timer.expire();
        self.function.wake(host);
        self.bar.wake(&mut self.function, &self.faults, host);
    }
}

impl Device for Mlx5 {
    const SERVICES: &[Service] = &[Service::Reliable, Service::Datagram, Service::Management];

    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let config = Config::new(boot, host.family(), host.is_infiniband())?;
        let (bar, gateway, faults, timer) = Default::default();
        let device = Self { bar, gateway, faults, function: Function::start(host, config), timer };
        Ok((device, pci::function(&config)))
    }

    /// Of BAR 2, only what no subfunction has comes here.
    fn read(&mut self, host: &mut impl Host, bar: u8, offset: u64, size: u8) -> u64 {
        if bar == 0 { self.bar.read(&self.function, host, offset, size.into()) } else { 0 }
    }

    fn write(&mut self, host: &mut impl Host, bar: u8, offset: u64, size: u8, value: u64) {
        if let Some(bytes) = value.to_le_bytes().get(..size.into()).filter(|_| bar == 0) {
            self.bar.write(&mut self.function, &self.faults, host, offset, bytes);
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
        let mut requests = self.function.fetch_requests(host, demands);
        self.faults.on_requests(&mut self.function, host, &mut requests);
        self.settle(host);
        requests
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        let receives = self.function.fetch_receives(host, demands);
        self.settle(host);
        receives
    }

    fn execute(&mut self, host: &mut impl Host, qp: types::Qpn, tag: u32) -> Status {
        let status = self.function.execute(host, Qpn(qp), tag.into());
        self.settle(host);
        status
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        self.function.complete(&self.faults, host, completions);
        self.settle(host);
    }

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        let function = &mut self.function;
        match event {
            Event::Timer => self.wake(host),
            Event::Link(_) => function.announce_link(host),
            Event::Alarm((qp, alarm)) => function.alarm(host, Qpn(qp), alarm),
            Event::Progress((qp, progress)) => self.bar.progress(function, host, Qpn(qp), progress),
            Event::Function(vport) => function.follow_function(host, VportId(vport)),
            Event::Subnet(change) => function.follow_subnet(host, change),
            Event::Drained(qp) => function.drained(host, Qpn(qp)),
            Event::PageFault(fault) => function.page_fault(host, fault),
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
        self.faults
            .add(&mut self.function, host, fault, keys, at_once)
            .inspect(|_| self.settle(host))
    }

    fn remove_fault(&mut self, fault: u32) {
        self.faults.remove(fault);
    }

    fn kinds(&mut self) -> Vec<String> {
        listing::kinds(&self.function)
    }

    fn objects(&mut self, kind: &str, first: u32, most: u32) -> Vec<Object> {
        listing::objects(&self.function, kind, first, most)
    }
}

wasmnic_plugin::export_device!(Mlx5);
