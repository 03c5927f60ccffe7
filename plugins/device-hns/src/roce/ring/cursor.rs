//! How far a send, receive or shared receive queue has been filled and taken.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

/// Why a queue cannot be used.
pub type Broken = (Rule, &'static str);

pub const UNMAPPED: Broken = (Rule::UnmappedDma, "its ring is not mapped");

#[derive(Clone, Copy)]
pub struct Cursor {
    log_entries: u8,
    /// Where the driver keeps its producer index, if it rings no doorbell.
    record: Option<u64>,
    producer: u16,
    consumer: u16,
}

impl Cursor {
    pub fn new(log_entries: u8, record: Option<u64>) -> Self {
        Self { log_entries, record, producer: 0, consumer: 0 }
    }

    pub fn log_entries(&self) -> u8 {
        self.log_entries
    }

    pub fn producer(&self) -> u16 {
        self.producer
    }

    #[inline]
    pub fn posted(&self) -> u16 {
        self.producer.wrapping_sub(self.consumer)
    }

    /// Takes the driver's producer index, unless a later one is known.
    #[inline]
    pub fn advance(&mut self, producer: u16) -> Result<(), Broken> {
        let posted = producer.wrapping_sub(self.consumer);
        if posted > 1 << self.log_entries {
            return Err((Rule::QueueOverrun, "more entries are posted than its ring holds"));
        }
        self.producer = self.consumer.wrapping_add(posted.max(self.posted()));
        Ok(())
    }

    /// From now on only the commands that flush say how far it is filled. A flush can be overtaken
    /// by a post, so its index may lie behind.
    pub fn flush_to(&mut self, producer: u16) {
        self.record = None;
        _ = self.advance(producer);
    }

    #[inline]
    pub fn read_record(&mut self, host: &mut dyn Host) -> Result<(), Broken> {
        let Some(record) = self.record else { return Ok(()) };
        let producer = host.read_word(record);
        self.advance(
            producer.ok_or((Rule::UnmappedDma, "its doorbell record is not mapped"))? as u16
        )
    }

    /// Takes at most so many entries. Gives the index of the first, and how many they are.
    #[inline]
    pub fn take(&mut self, most: u32) -> (u16, u16) {
        let (first, count) = (self.consumer, most.min(self.posted().into()) as u16);
        self.consumer = first.wrapping_add(count);
        (first, count)
    }
}

/// Contexts give a doorbell record's address in units of 2 bytes.
pub fn record(is_enabled: bool, address: u64) -> Option<u64> {
    is_enabled.then_some(address << 1)
}
