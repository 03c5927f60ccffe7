//! A device of a few registers, with which the emulator's tests reach interrupts, timers, DMA and
//! the wire without a driver. It is not built in.

pub mod registers;

use wasmnic_plugin::device::{
    Bar, Completion, Demand, Device, Event, Host, Offloads, Operation, PciFunction, Receives,
    Request, RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::{Boot, QpState, Qpn, Service, Status};

const SEND_QUEUE: Qpn = 2;

#[derive(Default)]
pub struct TestDevice {
    scratch: u64,
    frames_to_send: u64,
}

impl Device for TestDevice {
    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        boot.refuse_parameters()?;
        host.set_max_frame(1514);
        host.set_port_enabled(true);
        host.create_qp(SEND_QUEUE, Service::Ethernet);
        host.set_qp_state(SEND_QUEUE, QpState::ReadyToSend);
        let function = PciFunction {
            vendor_id: 0x1234,
            device_id: 0x5678,
            subsystem_vendor_id: 0x9abc,
            subsystem_id: 0xdef0,
            class_code: 0x02_00_00,
            revision: 7,
            bars: vec![
                Bar { index: 0, size: 0x1000, prefetchable: false },
                Bar { index: 2, size: 8 << 30, prefetchable: true },
            ],
            vectors: 70,
            vendor_capabilities: vec![vec![5, 0xaa, 0xbb], vec![4, 0xcc]],
        };
        Ok((Self::default(), function))
    }

    fn read(&mut self, host: &mut impl Host, _: u8, offset: u64, _: u8) -> u64 {
        match offset {
            registers::SCRATCH => self.scratch,
            registers::PEEK => host.read_word(self.scratch).map_or(u64::MAX, u64::from),
            _ => 0,
        }
    }

    fn write(&mut self, host: &mut impl Host, _: u8, offset: u64, _: u8, value: u64) {
        match offset {
            registers::SCRATCH => self.scratch = value,
            registers::PANIC => panic!("as told"),
            registers::WAIT => {
                host.interrupt(0);
                while host.read_word(value) == Some(0) {}
            }
            registers::RAISE => host.interrupt(value as u16),
            registers::RAISE_LATER => {
                let now = host.now();
                host.wake_at(now + value);
            }
            registers::SEND => {
                self.frames_to_send += value;
                host.ring(SEND_QUEUE);
            }
            _ => {}
        }
    }

    fn fetch_requests(&mut self, _: &mut impl Host, demands: &[Demand]) -> Requests {
        let count = self.frames_to_send.min(demands[0].count.into());
        self.frames_to_send -= count;
        let request = Request {
            qp: SEND_QUEUE,
            tag: 0,
            flags: RequestFlags::empty(),
            segments: 1,
            target: Target::Peer,
            operation: Operation::Frame(Offloads::NONE),
        };
        let segment = Segment { key: None, address: self.scratch, length: registers::FRAME_LENGTH };
        Requests {
            requests: vec![request; count as usize],
            segments: vec![segment; count as usize],
            destinations: Vec::new(),
        }
    }

    fn fetch_receives(&mut self, _: &mut impl Host, _: &[Demand]) -> Receives {
        Receives::default()
    }

    fn execute(&mut self, _: &mut impl Host, _: Qpn, _: u32) -> Status {
        unreachable!("it makes no local requests")
    }

    fn complete(&mut self, _: &mut impl Host, _: &[Completion]) {}

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        if matches!(event, Event::Timer) {
            host.interrupt(0);
        }
    }
}

wasmnic_plugin::export_device!(TestDevice);
