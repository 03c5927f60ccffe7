//! The one event queue.

use mlx5_layout::{create_eq_in, eqc, eqe, eqe_page_req, eqe_qp_srq};

use crate::driver::Driver;
use crate::opcode::CREATE_EQ;
use crate::ram::page_list;

const EQ_ARM: u64 = 0x40;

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

impl Driver {
    pub(crate) fn create_event_queue(&self) {
        const PORT_AND_COMMANDS: u64 = 1 << 0x09 | 1 << 0x0a;
        let ring = &self.0.events;
        ring.clear(self.ram());
        let mut input = vec![0; create_eq_in::SIZE];
        create_eq_in::EVENT_BITMASK.set(&mut input, !PORT_AND_COMMANDS);
        let context = create_eq_in::EQ_CONTEXT_ENTRY.of_mut(&mut input);
        eqc::LOG_EQ_SIZE.set(context, Self::LOG_EVENTS);
        eqc::UAR_PAGE.set(context, self.0.uar.get());
        input.extend(page_list(ring.address, ring.size()));
        self.0.event_queue.set(self.try_create(CREATE_EQ, &input).unwrap());
        self.arm_event_queue();
    }

    fn arm_event_queue(&self) {
        let (number, consumer) =
            (self.0.event_queue.get(), self.0.events.consumer.get() % (1 << 24));
        self.write_uar(EQ_ARM, &(number << 24 | consumer).to_be_bytes());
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
        let entry = self.0.events.take(self.ram())?;
        self.arm_event_queue();
        let queue = eqe_qp_srq::QP_SRQ_N.get(eqe::EVENT_DATA.of(&entry));
        Some(Event { kind: eqe::EVENT_TYPE.get(&entry), queue, entry })
    }
}
