//! Completion queues, and the one event queue.

use std::cell::Cell;

use crate::command::opcode::{CREATE_CQ, CREATE_EQ};
use crate::layout::{
    cqc, cqe64, create_cq_in, create_eq_in, eqc, eqe, eqe_page_req, eqe_qp_srq, err_cqe,
};
use crate::ram::page_list;
use crate::{Driver, Ram, Refused};

const ENTRY: u64 = 64;
const LOG_EVENTS: u8 = 10;
const CQ_ARM: u64 = 0x20;
const EQ_ARM: u64 = 0x40;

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

/// A ring that the device fills, and in which an entry's last bit tells the lap.
struct Ring {
    address: u64,
    log_size: u8,
    consumer: Cell<u32>,
}

impl Ring {
    fn size(&self) -> u64 {
        ENTRY << self.log_size
    }

    fn clear(&self, ram: &Ram) {
        self.consumer.set(0);
        (1..=1 << self.log_size).for_each(|end| ram.write(self.address + end * ENTRY - 1, &[0xf1]));
    }

    #[inline]
    fn take(&self, ram: &Ram) -> Option<[u8; ENTRY as usize]> {
        let index = self.consumer.get();
        let entry = ram.read(self.address + ((u64::from(index) * ENTRY) & (self.size() - 1)));
        let is_new = cqe64::OWNER.get(&entry) == ((index >> self.log_size) % 2 == 1);
        is_new.then(|| self.consumer.set(index.wrapping_add(1))).map(|()| entry)
    }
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub kind: u8,
    /// The queue pair or shared receive queue, for the kinds that have one.
    pub queue: u32,
    pub entry: [u8; eqe::SIZE],
}

impl Event {
    /// How many a request for pages wants, or offers if it is negative.
    pub fn pages(&self) -> Option<i32> {
        let count = eqe_page_req::NUM_PAGES.get(eqe::EVENT_DATA.of(&self.entry));
        (self.kind == 0x0b).then_some(count.cast_signed())
    }
}

pub(crate) struct EventQueue {
    ring: Ring,
    number: Cell<u32>,
}

impl EventQueue {
    pub fn new(ram: &Ram) -> Self {
        let address = ram.allocate(ENTRY << LOG_EVENTS);
        let ring = Ring { address, log_size: LOG_EVENTS, consumer: Cell::default() };
        Self { ring, number: Cell::default() }
    }

    pub fn create(&self, driver: &Driver) {
        const PORT_AND_COMMANDS: u64 = 1 << 0x09 | 1 << 0x0a;
        self.ring.clear(driver.ram());
        let mut input = vec![0; create_eq_in::SIZE];
        create_eq_in::EVENT_BITMASK.set(&mut input, !PORT_AND_COMMANDS);
        let context = create_eq_in::EQ_CONTEXT_ENTRY.of_mut(&mut input);
        eqc::LOG_EQ_SIZE.set(context, LOG_EVENTS);
        eqc::UAR_PAGE.set(context, driver.0.uar.get());
        input.extend(page_list(self.ring.address, self.ring.size()));
        self.number.set(driver.try_create(CREATE_EQ, &input).unwrap());
    }
}

impl Driver {
    pub fn create_cq(&self, log_size: u8) -> Cq {
        self.try_create_cq(log_size, |_| {}).unwrap()
    }

    /// `change` gets the context.
    pub fn try_create_cq(&self, log_size: u8, change: impl Fn(&mut [u8])) -> Result<Cq, Refused> {
        let (address, record) = self.ram().allocate_with_record(ENTRY << log_size);
        let ring = Ring { address, log_size, consumer: Cell::default() };
        ring.clear(self.ram());
        let mut input = vec![0; create_cq_in::SIZE];
        let context = create_cq_in::CQ_CONTEXT.of_mut(&mut input);
        cqc::LOG_CQ_SIZE.set(context, log_size);
        cqc::UAR_PAGE.set(context, self.0.uar.get());
        cqc::C_EQN_OR_APU_ELEMENT.set(context, self.0.events.number.get());
        cqc::DBR_ADDR.set(context, record);
        change(context);
        input.extend(page_list(address, ring.size()));
        let number = self.try_create(CREATE_CQ, &input)?;
        Ok(Cq { driver: self.clone(), number, ring, record })
    }

    /// The next asynchronous event that has arrived. It serves requests for pages on the way.
    pub fn event(&self) -> Option<Event> {
        loop {
            let event = self.any_event()?;
            let Some(count) = event.pages() else { return Some(event) };
            self.serve_page_request(count);
        }
    }

    pub fn any_event(&self) -> Option<Event> {
        let EventQueue { ring, number } = &self.0.events;
        let entry = ring.take(self.ram())?;
        self.write_uar(EQ_ARM, &(number.get() << 24 | ring.consumer.get()).to_be_bytes());
        let queue = eqe_qp_srq::QP_SRQ_N.get(eqe::EVENT_DATA.of(&entry));
        Some(Event { kind: eqe::EVENT_TYPE.get(&entry), queue, entry })
    }
}
