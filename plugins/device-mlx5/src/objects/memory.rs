//! The guest memory that rings and raw keys lie on.
//!
//! With DEVX, user space sends raw commands. The kernel sets a bit in each that makes it name a
//! umem, which the kernel has pinned, in place of bus addresses.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use firmware::quota::{Lease, Quota};
use firmware::table::{Holds, Kept, Table};
use mlx5_layout::{mtt, wq};

use crate::base::limits;
use crate::base::number::UmemId;
use crate::ring::buffer::Buffer;

pub struct Umem {
    page_list: Vec<u8>,
    log_page: u8,
    /// Where it starts in its first page.
    start: u64,
    is_writable: bool,
    _lease: Lease,
}

pub struct Memory {
    umems: Table<UmemId, Umem>,
    pages: Quota,
}

impl Memory {
    pub fn new(bytes: &Quota) -> Self {
        let pages = Quota::new(limits::RING_PAGES, "pages of rings and umems");
        Self { umems: Table::new(bytes), pages }
    }

    pub fn umems(&self) -> &Table<UmemId, Umem> {
        &self.umems
    }

    /// What each ring takes its pages from.
    pub fn pages(&self) -> &Quota {
        &self.pages
    }

    pub fn add_umem(
        &mut self,
        entries: &[[u8; mtt::SIZE]],
        log_page: u8,
        start: u64,
    ) -> Result<UmemId> {
        let address = |&(mut entry): &[u8; mtt::SIZE]| {
            mtt::RD_EN.set(&mut entry, false);
            mtt::WR_EN.set(&mut entry, false);
            entry
        };
        let umem = Umem {
            _lease: self.pages.lease(entries.len())?,
            page_list: Vec::from_iter(entries.iter().map(address)).into_flattened(),
            log_page,
            start,
            is_writable: entries.iter().all(|entry| mtt::WR_EN.get(entry)),
        };
        self.umems.insert(umem, Kept::default())
    }

    pub fn remove_umem(&mut self, id: UmemId) -> Result {
        self.umems.remove(id).map(drop)
    }

    pub fn shed(&mut self) -> bool {
        self.umems.shed().is_some()
    }

    /// A umem from an offset on, as a raw command names it.
    pub fn umem(&self, holds: &mut Holds, id: u32, offset: u64) -> Result<Buffer<'_>> {
        let umem = self.umems.get(holds.add(&self.umems, id)?)?;
        let Umem { page_list, log_page, is_writable, .. } = umem;
        let start = umem.start.saturating_add(offset);
        Ok(Buffer { page_list, log_page: *log_page, start, is_writable: *is_writable })
    }

    /// The bus address of a doorbell record. With a umem, `address` is an offset into that.
    pub fn record(&self, holds: &mut Holds, umem: Option<u32>, address: u64) -> Result<u64> {
        let Some(id) = umem else { return Ok(address) };
        let ring = self.umem(holds, id, address)?.ring(&self.pages, 0, 3)?;
        match ring.runs(0, ring.size()).next() {
            Some((address, length)) if length == ring.size() => Ok(address),
            _ => bail!(BadParameter, "its doorbell record lies across two pages"),
        }
    }

    /// The ring's memory and the doorbell record of a `wq` context.
    pub fn work_queue<'a>(
        &'a self,
        holds: &mut Holds,
        context: &'a [u8],
    ) -> Result<(Buffer<'a>, u64)> {
        let buffer = if wq::WQ_UMEM_VALID.get(context) {
            let (id, offset) = (wq::WQ_UMEM_ID.get(context), wq::WQ_UMEM_OFFSET.get(context));
            self.umem(holds, id, offset)?
        } else {
            let pages = wq::PAS.onwards(context);
            Buffer::listed(pages, wq::LOG_WQ_PG_SZ.get(context), wq::PAGE_OFFSET.get(context))
        };
        let umem = wq::DBR_UMEM_VALID.get(context).then(|| wq::DBR_UMEM_ID.get(context));
        Ok((buffer, self.record(holds, umem, wq::DBR_ADDR.get(context))?))
    }
}
