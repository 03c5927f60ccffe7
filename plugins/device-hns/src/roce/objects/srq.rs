//! A shared receive queue: its entries in any order, and a ring that names those that are posted.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::quota::Quota;
use firmware::ring::Ring;
use hns_layout::{srqc, wqe_data_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Field;

use crate::base::limits;
use crate::base::number::Cqn;
use crate::roce::ring::cursor::{Broken, Cursor, UNMAPPED, record};
use crate::roce::ring::page_table::PageTable;

const LOG_INDEX_SIZE: u8 = 2;

pub struct Srq {
    pub cursor: Cursor,
    entries: Ring,
    indices: Ring,
    log_stride: u8,
    /// One event is due when fewer entries than this remain.
    pub limit: u16,
    /// An XRC queue has a CQ of its own. Any other reports through the queue pair that received.
    pub xrc_cq: Option<Cqn>,
}

/// Of a receive entry with `2^log_segments` segments.
pub fn log_stride(log_segments: u8) -> Result<u8> {
    ensure!(log_segments <= limits::LOG_SEGMENTS, LimitExceeded, "2^{log_segments} segments");
    Ok(log_segments + wqe_data_seg::SIZE.ilog2() as u8)
}

impl Srq {
    pub fn new(
        host: &mut dyn Host,
        quota: &Quota,
        context: &[u8],
        xrc_cq: Option<Cqn>,
    ) -> Result<Self> {
        let (log_entries, log_stride) =
            (srqc::SHIFT.get(context), log_stride(srqc::RQWS.get(context))?);
        let entries = PageTable::new(
            srqc::WQE_BT_BA.get(context),
            srqc::WQE_HOP_NUM.get(context),
            srqc::WQE_BA_PG_SZ.get(context),
            srqc::WQE_BUF_PG_SZ.get(context),
        );
        let indices = PageTable::new(
            srqc::IDX_BT_BA.get(context),
            srqc::IDX_HOP_NUM.get(context),
            srqc::IDX_BA_PG_SZ.get(context),
            srqc::IDX_BUF_PG_SZ.get(context),
        );
        let record = record(srqc::DB_RECORD_EN.get(context), srqc::DB_RECORD_ADDR.get(context));
        Ok(Self {
            cursor: Cursor::new(log_entries, record),
            entries: entries.ring(host, quota, log_entries + log_stride)?,
            indices: indices.ring(host, quota, log_entries + LOG_INDEX_SIZE)?,
            log_stride,
            limit: srqc::LIMIT_WL.get(context),
            xrc_cq,
        })
    }

    /// Gives `add` the index and the segments of at most `most` posted entries.
    pub fn take(
        &mut self,
        host: &mut dyn Host,
        most: u32,
        mut add: impl FnMut(u16, &[u8]),
    ) -> std::result::Result<(), Broken> {
        self.cursor.read_record(host)?;
        let (first, count) = self.cursor.take(most);
        if count == 0 {
            return Ok(());
        }
        let [offset, length] = [first, count].map(|it| u32::from(it) << LOG_INDEX_SIZE);
        for index in self.indices.read(host, offset, length).ok_or(UNMAPPED)?.as_chunks().0 {
            // Linux indexes its own array with what the completion says, unchecked.
            let index = u32::from_le_bytes(*index) % (1 << self.cursor.log_entries());
            let entry = self.entries.read(host, index << self.log_stride, 1 << self.log_stride);
            add(index as u16, &entry.ok_or(UNMAPPED)?);
        }
        Ok(())
    }

    /// Says so once for each time that the limit is set.
    pub fn falls_below_limit(&mut self) -> bool {
        let is_below = self.cursor.posted() < self.limit;
        if is_below {
            self.limit = 0;
        }
        is_below
    }

    /// For a listing.
    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::number("entries", 1u32 << self.cursor.log_entries()),
            Field::number("limit", self.limit),
            Field::number("xrc", self.xrc_cq.is_some()),
        ]
    }
}
