//! The firmware of an AWS Elastic Fabric Adapter: UD, and reliable datagrams in any order.
//!
//! # Architecture
//!
//! Each folder may import those below it.
//!
//! | Folder | What it owns |
//! |---|---|
//! | `bar` | What the driver touches: registers, doorbells and the admin queues |
//! | `commands` | The table of commands, and a handler for each |
//! | `data` | Work entries into the emulator's requests, and its results into CQEs |
//! | `objects` | All that the driver has made, kept in step with the emulator's neutral objects |
//! | `base` | Limits, numbers, addresses, and where things lie in the BARs |
//!
//! A program writes a send into BAR 2, which is the NIC's own memory, and rings in `bar::doorbells`.
//! The emulator then asks for the request, which `data::send` decodes. Once it has been
//! acknowledged, `data::completion` makes a CQE and `objects::cq` writes it.
//!
//! The crate `efa-layout` says where each field lies, and `firmware` has what all vendors share.
//!
//! The guest is untrusted. A bad command is refused with a status, a bad work entry completes with
//! an error, and neither can make the plugin panic, loop or outgrow its limits.
//!
//! # Not implemented
//!
//! No capability advertises these, and their commands are refused: the SQD state, writes whose
//! immediate takes no receive entry, 128-byte work entries, completion counters, fast registration,
//! and guests whose pages are larger than 4 KiB.

#![forbid(unsafe_code)]

mod bar;
mod base;
mod commands;
mod data;
mod faults;
mod objects;

use firmware::fault::Faults;
use firmware::timer::{AT_ONCE, Timer};
use wasmnic_plugin::device::{
    Completion, Demand, Device, Event, Host, Object, PciFunction, Receives, Requests, Timing,
};
use wasmnic_plugin::types::{Boot, Parameter, Qpn, Service, Status};

use crate::bar::{Registers, doorbells, pci};
use crate::base::identity::Identity;
use crate::base::map;
use crate::faults::FaultTarget;
use crate::objects::{Function, listing};

/// The device: what outlives a driver.
pub struct Efa {
    registers: Registers,
    function: Function,
    faults: Faults,
    timer: Timer,
}

impl Efa {
    /// Ends each call that can cause an interrupt, or leave work for later.
    fn settle(&mut self, host: &mut impl Host) {
        while let Some(vector) = self.function.interrupts.pop() {
            if !self.faults.loses_interrupt(&mut FaultTarget, host, vector) {
                host.interrupt(vector);
            }
        }
        let end = self.faults.is_end_due().then_some(AT_ONCE);
        self.timer.request(host, end.or(self.registers.deadline()));
    }

    fn work(&mut self, host: &mut impl Host) {
        let faults = &self.faults;
        self.registers.work(&mut self.function, host, |host, opcode| {
            faults.on_command(&mut FaultTarget, host, opcode.into(), |_| None)
        });
        self.settle(host);
    }
}

impl Device for Efa {
    const SERVICES: &[Service] = &[Service::Datagram, Service::ReliableDatagram];

    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        boot.refuse_parameters()?;
        let own_memory = host.own_memory(map::OWN_MEMORY_SIZE);
        host.back_bar(map::SEND_QUEUE_BAR, 0, map::SEND_QUEUE_BAR_SIZE, own_memory);
        let function = Function::new(host, Identity::new(boot), own_memory);
        let (registers, faults, timer) = Default::default();
        Ok((Self { registers, function, faults, timer }, pci::function()))
    }

    fn read(&mut self, _: &mut impl Host, bar: u8, offset: u64, size: u8) -> u64 {
        if map::is_register(bar, size) { self.registers.read(offset).into() } else { 0 }
    }

    fn write(&mut self, host: &mut impl Host, bar: u8, offset: u64, size: u8, value: u64) {
        if !map::is_register(bar, size) {
            return log::warn!("ignored {size} bytes at {offset:#x} in BAR {bar}");
        }
        if let Some((uar, doorbell)) = map::doorbell_at(offset) {
            doorbells::ring(&mut self.function, host, uar, doorbell, value as u32);
            return self.settle(host);
        }
        self.registers.write(&mut self.function, host, offset, value as u32);
        self.work(host);
    }

    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests {
        let mut requests = data::send::fetch(&mut self.function, host, demands);
        self.faults.on_requests(&mut FaultTarget, host, &mut requests);
        requests
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        data::receive::fetch(&mut self.function, host, demands)
    }

    /// It gives the emulator no local requests.
    fn execute(&mut self, _: &mut impl Host, _: Qpn, _: u32) -> Status {
        Status::LocalOperation
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        data::completion::write(&mut self.function, host, completions);
        self.settle(host);
    }

    /// The driver has no way to hear of the link, or of a queue pair's alarms.
    fn notify(&mut self, host: &mut impl Host, event: Event) {
        if let Event::Timer = event {
            self.faults.end_if_due(host);
            self.timer.expire();
            self.work(host);
        }
    }

    fn add_fault(
        &mut self,
        host: &mut impl Host,
        fault: u32,
        keys: &[Parameter],
        at_once: bool,
    ) -> Result<Timing, String> {
        self.faults.add(&mut FaultTarget, host, fault, keys, at_once).inspect(|_| self.settle(host))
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

wasmnic_plugin::default_plugins!(transport = ["srd"]);
wasmnic_plugin::export_device!(Efa);
