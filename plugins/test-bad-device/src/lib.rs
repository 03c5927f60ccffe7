//! A device that sends messages to itself, with the mischief that `test-mischief` describes.
//!
//! Any write to its BAR sends one, and any read gives the number that have arrived whole.

mod mischief;

use test_mischief::{Plan, loopback};
use wasmnic_plugin::device::{
    Completion, Demand, Device, Event, Host, Object, Operation, PciFunction, Receive, Receives,
    Request, RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::{Boot, Message, Qpn, Status, Trailer};

use crate::mischief::{MISCHIEF, Mischief};
use test_mischief::loopback::{QP, RECEIVE_QUEUE};

/// More than the emulator sends in a round.
const MESSAGE_BYTES: u32 = 2 << 20;

pub struct BadDevice {
    plan: Plan<Mischief>,
    buffer: Segment,
    arrived: u64,
}

impl Device for BadDevice {
    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let plan = Plan::new(boot, MISCHIEF)?;
        let mut function = test_mischief::pci_function();
        if let Some(Mischief::Function(spoil)) = plan.mischief {
            spoil(&mut function);
        }
        loopback::connect(host);
        let address = host.own_memory(MESSAGE_BYTES);
        let buffer = Segment { key: None, address, length: MESSAGE_BYTES };
        Ok((Self { plan, buffer, arrived: 0 }, function))
    }

    fn read(&mut self, _: &mut impl Host, _: u8, _: u64, _: u8) -> u64 {
        self.arrived
    }

    fn write(&mut self, host: &mut impl Host, _: u8, _: u64, _: u8, _: u64) {
        host.ring(QP);
    }

    fn fetch_requests(&mut self, _: &mut impl Host, _: &[Demand]) -> Requests {
        self.plan.dawdle();
        let request = Request {
            qp: QP,
            tag: 0,
            flags: RequestFlags::SIGNALLED,
            segments: 1,
            target: Target::Peer,
            operation: Operation::Message(Message::Send(Trailer::None)),
        };
        let mut batch = Requests {
            requests: vec![request],
            segments: vec![self.buffer],
            destinations: Vec::new(),
        };
        if let Some(Mischief::Requests(spoil)) = self.plan.mischief {
            self.plan.mischief = None;
            spoil(&mut batch);
        }
        batch
    }

    fn fetch_receives(&mut self, host: &mut impl Host, _: &[Demand]) -> Receives {
        let receive = Receive { queue: RECEIVE_QUEUE, tag: 0, segments: 1 };
        let mut batch = Receives { receives: vec![receive], segments: vec![self.buffer] };
        match self.plan.mischief {
            Some(Mischief::Receives(spoil)) => spoil(&mut batch),
            Some(Mischief::MidBurst(misuse)) => misuse(host),
            _ => return batch,
        }
        self.plan.mischief = None;
        batch
    }

    fn execute(&mut self, _: &mut impl Host, _: Qpn, _: u32) -> Status {
        unreachable!("it makes no local requests")
    }

    fn complete(&mut self, _: &mut impl Host, completions: &[Completion]) {
        for completion in completions {
            if let Completion::Message(message) = completion {
                self.arrived += u64::from(message.arrival.length == MESSAGE_BYTES);
            }
        }
    }

    fn notify(&mut self, _: &mut impl Host, _: Event) {}

    fn objects(&mut self, _: &str, first: u32, most: u32) -> Vec<Object> {
        let Some(Mischief::Listing(numbers)) = self.plan.mischief else { return Vec::new() };
        numbers(first, most).map(|number| Object { number, fields: Vec::new() }).collect()
    }
}

wasmnic_plugin::export_device!(BadDevice);
