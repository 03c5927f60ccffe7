//! A PCI function with one register. Writing it raises an interrupt.

use wasmnic_plugin::device::{
    Bar, Completion, Demand, Device, Event, Host, PciFunction, Receives, Requests,
};
use wasmnic_plugin::types::{Boot, Qpn, Status};

pub struct OneRegister(u64);

impl Device for OneRegister {
    fn start(_: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        boot.refuse_parameters()?;
        let function = PciFunction {
            vendor_id: 0x1234,
            device_id: 0x0001,
            subsystem_vendor_id: 0,
            subsystem_id: 0,
            class_code: 0x02_0000,
            revision: 0,
            bars: vec![Bar { index: 0, size: 4096, prefetchable: false }],
            vectors: 1,
            vendor_capabilities: Vec::new(),
        };
        Ok((Self(0), function))
    }

    fn read(&mut self, _: &mut impl Host, _bar: u8, _offset: u64, _size: u8) -> u64 {
        self.0
    }

    fn write(&mut self, host: &mut impl Host, _bar: u8, offset: u64, _size: u8, value: u64) {
        log::info!("{value:#x} was written at {offset:#x}");
        self.0 = value;
        host.interrupt(0);
    }

    fn fetch_requests(&mut self, _: &mut impl Host, _: &[Demand]) -> Requests {
        Requests::default()
    }

    fn fetch_receives(&mut self, _: &mut impl Host, _: &[Demand]) -> Receives {
        Receives::default()
    }

    fn execute(&mut self, _: &mut impl Host, _: Qpn, _tag: u32) -> Status {
        Status::LocalOperation
    }

    fn complete(&mut self, _: &mut impl Host, _: &[Completion]) {}

    fn notify(&mut self, _: &mut impl Host, _: Event) {}
}

wasmnic_plugin::export_device!(OneRegister);
