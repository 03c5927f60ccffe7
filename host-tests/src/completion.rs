//! Completion queues.

use std::time::{Duration, Instant};

use mlx5_layout::{cqc, cqe64, create_cq_in, err_cqe};

use crate::command::Refused;
use crate::driver::Driver;
use crate::function::Bus;
use crate::opcode::CREATE_CQ;
use crate::ram::page_list;
use crate::ring::{ENTRY, Ring};

const CQ_ARM: u64 = 0x20;

pub mod syndrome {
    pub const LOCAL_LENGTH: u8 = 0x01;
    pub const LOCAL_OPERATION: u8 = 0x02;
    pub const LOCAL_PROTECTION: u8 = 0x04;
    pub const FLUSHED: u8 = 0x05;
    pub const BIND_FAILED: u8 = 0x06;
    pub const LOCAL_ACCESS: u8 = 0x11;
    pub const REMOTE_INVALID_REQUEST: u8 = 0x12;
    pub const REMOTE_ACCESS: u8 = 0x13;
    pub const RETRIES_EXCEEDED: u8 = 0x15;
    pub const RNR_RETRIES_EXCEEDED: u8 = 0x16;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Completion {
    pub qp: u32,
    pub is_receive: bool,
    /// Of the work entry.
    pub counter: u16,
    /// 0 for success.
    pub syndrome: u8,
    pub vendor_code: u8,
    pub length: u32,
    pub immediate: u32,
}

pub struct Cq {
    driver: Driver,
    pub number: u32,
    ring: Ring,
    record: u64,
}

impl Cq {
    /// Asks for an event about whatever has not been polled.
    pub fn arm(&self) {
        let words = [self.ring.consumer.get(), self.number].map(u32::to_be_bytes);
        self.driver.write_uar(CQ_ARM, words.as_flattened());
    }

    /// The next completion, unless `patience` runs out. At a socket this sleeps until an interrupt,
    /// and takes all events.
    pub fn wait(&self, patience: Duration) -> Option<Completion> {
        let socket = match &self.driver.0.function.bus {
            Bus::Engine(network, _) => return network.run_until(patience, || self.poll()),
            Bus::Socket(socket) => socket,
        };
        let start = Instant::now();
        loop {
            if let found @ Some(_) = self.poll() {
                return found;
            }
            self.arm();
            socket.await_interrupt(patience.checked_sub(start.elapsed())?);
            while self.driver.event().is_some() {}
        }
    }

    /// As it lies in the ring, new or not.
    pub fn entry(&self, index: u64) -> [u8; cqe64::SIZE] {
        self.driver.ram().read(self.ring.address + index * ENTRY)
    }

    #[inline]
    pub fn poll(&self) -> Option<Completion> {
        let cqe = self.ring.take(self.driver.ram())?;
        self.driver.ram().write(self.record, &(self.ring.consumer.get() % (1 << 24)).to_be_bytes());
        let opcode = cqe64::OPCODE.get(&cqe);
        Some(Completion {
            qp: cqe64::QPN.get(&cqe),
            is_receive: !matches!(opcode, 0 | 13),
            counter: cqe64::WQE_COUNTER.get(&cqe),
            syndrome: if opcode >= 13 { err_cqe::SYNDROME.get(&cqe) } else { 0 },
            vendor_code: if opcode >= 13 { err_cqe::VENDOR_ERR_SYND.get(&cqe) } else { 0 },
            length: cqe64::BYTE_CNT.get(&cqe),
            immediate: cqe64::IMMEDIATE.get(&cqe),
        })
    }
}

impl Driver {
    pub fn create_cq(&self, log_size: u8) -> Cq {
        self.try_create_cq(log_size, |_| {}).unwrap()
    }

    /// `change` gets the context.
    pub fn try_create_cq(&self, log_size: u8, change: impl Fn(&mut [u8])) -> Result<Cq, Refused> {
        let (address, record) = self.ram().allocate_with_record(ENTRY << log_size);
        let ring = Ring::new(address, log_size);
        ring.clear(self.ram());
        let mut input = vec![0; create_cq_in::SIZE];
        let context = create_cq_in::CQ_CONTEXT.of_mut(&mut input);
        cqc::LOG_CQ_SIZE.set(context, log_size);
        cqc::UAR_PAGE.set(context, self.0.uar.get());
        cqc::C_EQN_OR_APU_ELEMENT.set(context, self.0.event_queue.get());
        cqc::DBR_ADDR.set(context, record);
        change(context);
        input.extend(page_list(address, ring.size()));
        let number = self.try_create(CREATE_CQ, &input)?;
        Ok(Cq { driver: self.clone(), number, ring, record })
    }
}
