//! Send and receive rings.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::quota::Quota;
use firmware::ring::Ring;
use mlx5_layout::wq;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use super::buffer::Buffer;
use super::record::Record;
use crate::base::limits;

/// A send or receive ring: the driver produces entries, and the device consumes them.
pub struct WorkRing {
    bytes: Ring,
    /// A send ring may do without, and then its doorbells say what is posted.
    record: Option<Record>,
    log_stride: u8,
    consumer: u16,
    /// Where the WQE of the latest doorbell ends.
    rung: u16,
}

/// Why a work ring cannot be used.
pub type Broken = (Rule, &'static str);

impl WorkRing {
    pub fn new(
        quota: &Quota,
        buffer: &Buffer,
        shape: Shape,
        record: Option<Record>,
    ) -> Result<Self> {
        let Shape { offset, log_entries, log_stride } = shape;
        let fits = log_entries <= limits::LOG_WORK_QUEUE_SIZE;
        ensure!(fits, LimitExceeded, "a ring of 2^{log_entries} entries");
        let bytes = buffer.ring(quota, offset, log_entries + log_stride)?;
        Ok(Self { bytes, record, log_stride, consumer: 0, rung: 0 })
    }

    pub fn bytes(&self) -> &Ring {
        &self.bytes
    }

    pub fn stride(&self) -> usize {
        1 << self.log_stride
    }

    /// The counter of the next entry to take.
    pub fn consumer(&self) -> u16 {
        self.consumer
    }

    pub fn consume(&mut self, entries: u16) {
        self.consumer = self.consumer.wrapping_add(entries);
    }

    /// After a reset the driver counts from zero again.
    pub fn rewind(&mut self) {
        (self.consumer, self.rung) = (0, 0);
    }

    pub fn go_back_to(&mut self, entry: u16) {
        self.consumer = entry;
    }

    pub fn note_doorbell(&mut self, end: u16) {
        self.rung = end;
    }

    /// Of the posted entries, those whose doorbell has arrived.
    pub fn announced(&self, posted: u16) -> u16 {
        let announced = self.rung.wrapping_sub(self.consumer);
        if announced > 1 << self.log_entries() { 0 } else { announced.min(posted) }
    }

    pub fn has_record(&self) -> bool {
        self.record.is_some()
    }

    fn read_counter(&self, host: &mut dyn Host) -> Option<u16> {
        self.record.map_or(Some(self.rung), |record| Some(record.read(host)? as u16))
    }

    pub fn log_entries(&self) -> u8 {
        self.bytes.size().ilog2() as u8 - self.log_stride
    }

    /// For a query.
    pub fn producer(&self, host: &mut dyn Host) -> u16 {
        self.read_counter(host).unwrap_or(0)
    }

    /// Brings the `wq` part of a query's answer up to date.
    pub fn describe(&self, host: &mut dyn Host, context: &mut [u8]) {
        wq::SW_COUNTER.set(context, self.producer(host).into());
        wq::HW_COUNTER.set(context, self.consumer.into());
    }

    /// How many entries the driver has posted that the device has not yet taken.
    pub fn posted(&self, host: &mut dyn Host) -> std::result::Result<u16, Broken> {
        let producer = self
            .read_counter(host)
            .ok_or((Rule::UnmappedDma, "its doorbell record is not mapped"))?;
        let posted = producer.wrapping_sub(self.consumer);
        if posted > 1 << self.log_entries() {
            return Err((Rule::QueueOverrun, "more entries are posted than its ring holds"));
        }
        Ok(posted)
    }

    pub fn offset(&self, entry: u16) -> u32 {
        u32::from(entry) << self.log_stride
    }

    pub fn read(
        &self,
        host: &mut dyn Host,
        first: u16,
        count: u16,
    ) -> std::result::Result<Vec<u8>, Broken> {
        self.bytes
            .read(host, self.offset(first), self.offset(count))
            .ok_or((Rule::UnmappedDma, "its ring is not mapped"))
    }
}

/// Where a work ring lies in its buffer, and how large it is.
#[derive(Clone, Copy)]
pub struct Shape {
    pub offset: u32,
    pub log_entries: u8,
    pub log_stride: u8,
}

impl Shape {
    pub fn of_work_queue(context: &[u8]) -> Self {
        Self {
            offset: 0,
            log_entries: wq::LOG_WQ_SZ.get(context),
            log_stride: wq::LOG_WQ_STRIDE.get(context),
        }
    }
}
