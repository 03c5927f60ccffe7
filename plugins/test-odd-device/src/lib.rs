//! A device that calls its imports with anything, and asks for any work.
//!
//! A write to its BAR gives the number of its dice, which lie at bus address 0. Each read makes one
//! call.

mod calls;
mod scenery;

use test_mischief::Dice;
use wasmnic_plugin::device::{
    Completion, Demand, Device, Event, Host, PciFunction, Receive, Receives, Requests,
};
use wasmnic_plugin::types::{Boot, Qpn, Status};

pub struct OddDevice(Dice);

impl OddDevice {
    fn maybe_call(&mut self, host: &mut dyn Host) {
        if self.0.below(4) == 3 {
            calls::make_one(host, &mut self.0);
        }
    }
}

impl Device for OddDevice {
    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        if !boot.after_crash {
            scenery::set_up(host);
        }
        Ok((Self(Dice::default()), test_mischief::pci_function()))
    }

    fn read(&mut self, host: &mut impl Host, _: u8, _: u64, _: u8) -> u64 {
        calls::make_one(host, &mut self.0);
        self.0.0.len() as u64
    }

    fn write(&mut self, host: &mut impl Host, _: u8, _: u64, _: u8, count: u64) {
        self.0 = Dice(host.read(0, count as u32).unwrap_or_default().into());
    }

    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests {
        self.maybe_call(host);
        if !self.0.draw::<bool>() {
            return Requests::default();
        }
        let sound = scenery::request(demands[0].queue, &mut self.0);
        self.0.spoilt(sound)
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        self.maybe_call(host);
        let receives = vec![Receive { queue: demands[0].queue, tag: 0, segments: 1 }];
        let sound = Receives { receives, segments: vec![scenery::segment(&mut self.0)] };
        self.0.spoilt(sound)
    }

    fn execute(&mut self, host: &mut impl Host, _: Qpn, _: u32) -> Status {
        self.maybe_call(host);
        self.0.draw()
    }

    fn complete(&mut self, host: &mut impl Host, _: &[Completion]) {
        self.maybe_call(host);
    }

    fn notify(&mut self, host: &mut impl Host, _: Event) {
        self.maybe_call(host);
    }
}

wasmnic_plugin::export_device!(OddDevice);
