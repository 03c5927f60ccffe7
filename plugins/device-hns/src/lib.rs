//! The firmware of a HiSilicon hip09 physical function, with one Ethernet port and RoCE.
//!
//! # Architecture
//!
//! Each part may import those below it.
//!
//! | Part | What it owns |
//! |---|---|
//! | `bar` | What the driver touches: registers, doorbells, the command rings and the mailbox |
//! | `function` | Both halves, and who gets which piece of work |
//! | `ethernet` | The rings, filters and RSS that `hclge` and `hns3` drive |
//! | `roce` | The objects and queues that `hns_roce` drives |
//! | `base` | Limits, numbers, vectors and the config |
//!
//! The doorbell of an RDMA write rings in `roce::engine`. The emulator then asks for the request,
//! which `roce::data::send` decodes. Once the bytes have moved, `roce::data::completion` makes a
//! CQE, `roce::objects::cqs` writes it, and `roce::objects::eqs` raises the event. A queue pair's
//! congestion control is read from its context in `roce::objects::congestion`.
//!
//! The crate `hns-layout` says where each field lies, and `firmware` has what all vendors share.
//!
//! The guest is untrusted. A bad command is refused with a status, a bad entry completes with an
//! error, and neither can make the plugin panic, loop or outgrow its limits. Long work is done in
//! steps, which the timer carries on.
//!
//! # Not implemented
//!
//! No capability advertises these: virtual functions, memory windows, pushed entries, inline
//! receives, bonding, flow director, hardware GRO and PTP. The driver takes for granted, and the
//! device lacks: loopback tests, pause frames, traffic classes, the segmentation of tunnels and
//! SCTP's CRC.

#![forbid(unsafe_code)]

mod bar;
mod base;
mod ethernet;
mod function;
mod roce;

use firmware::fault::Faults;
use firmware::timer::{AT_ONCE, Timer, earlier};
use wasmnic_plugin::device::{
    Completion, Demand, Device, Event, Host, Object, PciFunction, Receives, Requests, Timing,
};
use wasmnic_plugin::types;
use wasmnic_plugin::types::{Boot, Parameter, Service, Status};

use crate::bar::map::{Bar, DOORBELL};
use crate::bar::pci;
use crate::base::config::Config;
use crate::base::number::Qpn;
use crate::function::Function;

pub struct Hns {
    bar: Bar,
    faults: Faults,
    function: Function,
    timer: Timer,
}

impl Hns {
    /// Ends each call: one interrupt covers all its events, and one timer all that waits.
    fn settle(&mut self, host: &mut impl Host) {
        while let Some(vector) = self.function.next_interrupt() {
            if !self.faults.loses_interrupt(&mut self.function, host, vector) {
                host.interrupt(vector);
            }
        }
        let end = self.faults.is_end_due().then_some(AT_ONCE);
        let waits = earlier(self.function.roce.deadline(), self.bar.deadline());
        self.timer.request(host, end.or(waits));
    }

    fn wake(&mut self, host: &mut impl Host) {
        self.faults.end_if_due(host);
        self.timer.expire();
        self.function.roce.wake(host);
        self.bar.step(&mut self.function, &self.faults, host);
    }
}

impl Device for Hns {
    const SERVICES: &[Service] = &[Service::Reliable, Service::Datagram, Service::Management];

    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let function = Function::new(Config::new(boot, &host.algorithms())?);
        let (bar, faults, timer) = Default::default();
        let mut device = Self { bar, faults, function, timer };
        if boot.after_crash {
            device.bar.announce_restart(&mut device.function);
            // The vectors do not exist until this call returns.
            device.timer.request(host, Some(AT_ONCE));
        }
        Ok((device, pci::function()))
    }

    fn read(&mut self, _: &mut impl Host, bar: u8, offset: u64, size: u8) -> u64 {
        match (bar, size) {
            (pci::REGISTERS, 4) => self.bar.read(&self.function, offset as u32).into(),
            _ => 0,
        }
    }

    fn write(&mut self, host: &mut impl Host, bar: u8, offset: u64, size: u8, value: u64) {
        let (function, offset) = (&mut self.function, offset as u32);
        match (bar, size) {
            (pci::REGISTERS, 8) => self.bar.ring(function, host, offset, value),
            (pci::SEND_DOORBELLS, 8) if u64::from(offset) % pci::DOORBELL_PAGE == 0 => {
                self.bar.ring(function, host, DOORBELL, value);
            }
            (pci::REGISTERS, 4) => {
                self.bar.write(function, &self.faults, host, offset, value as u32)
            }
            _ => {}
        }
        self.settle(host);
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
        self.function.roce.register(host, Qpn(qp), tag)
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        self.function.complete(host, completions);
        self.settle(host);
    }

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        let function = &mut self.function;
        match event {
            Event::Timer => self.wake(host),
            Event::Alarm((qp, alarm)) => function.roce.alarm(host, Qpn(qp), alarm),
            Event::Progress((qp, progress)) => self.bar.progress(function, host, Qpn(qp), progress),
            // The driver polls the link, and no key takes faults.
            Event::Link(_)
            | Event::PageFault(_)
            | Event::Function(_)
            | Event::Subnet(_)
            | Event::Drained(_) => {}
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
        self.function.kinds()
    }

    fn objects(&mut self, kind: &str, first: u32, most: u32) -> Vec<Object> {
        self.function.objects(kind, first, most)
    }
}

wasmnic_plugin::default_plugins!(congestion = ["dcqcn", "ldcp", "dip"]);
wasmnic_plugin::export_device!(Hns);
