//! Memory keys. The device keeps their contexts, and the emulator their pages.

use std::ops::Range;

use firmware::error::{Refusal::*, Result, granted};
use firmware::quota::Quota;
use firmware::table::{Holds, Kept, Table};
use firmware::{bail, ensure};
use hns_layout::{frmr, frmr_wqe, mpt, rc_send_wqe};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey, Paging};

use crate::base::limits;
use crate::base::number::KeyIndex;
use crate::roce::ring::page_table::{LOG_SMALLEST_PAGE, PageTable};

const VALID: u8 = 1;
const FREE: u8 = 2;
/// The pages that a context holds itself are in units of 64 bytes.
const LOG_INNER_UNIT: u8 = 6;

/// A new key whose pages are being stored.
struct Loading {
    index: KeyIndex,
    table: PageTable,
    pages: Range<u32>,
}

pub struct Keys {
    table: Table<KeyIndex, ()>,
    loading: Option<Loading>,
}

impl Keys {
    pub fn new(bytes: &Quota) -> Self {
        Self { table: Table::new(bytes), loading: None }
    }

    pub fn table(&self) -> &Table<KeyIndex, ()> {
        &self.table
    }

    /// [`Self::load`] does the rest.
    pub fn add(&mut self, host: &mut dyn Host, index: KeyIndex, context: &[u8]) -> Result {
        match mpt::ST.get(context) {
            VALID => ensure!(
                KeyIndex::of(mpt::LKEY.get(context)) == index,
                BadParameter,
                "its key is not of {index}"
            ),
            FREE if mpt::FRE.get(context) => {}
            state => bail!(BadParameter, "a key in state {state} that takes no fast registration"),
        }
        check_pages(context)?;
        self.table.insert_at(index, (), Kept::new(Holds::default(), context))?;
        self.begin(host, index, context).inspect_err(|_| _ = self.remove(host, index))
    }

    fn begin(&mut self, host: &mut dyn Host, index: KeyIndex, context: &[u8]) -> Result {
        granted(host.put_key(describe(index, context)))?;
        let count = mpt::PBL_SIZE.get(context);
        let inner = [mpt::PA0.get(context), mpt::PA1.get(context)].map(|it| it << LOG_INNER_UNIT);
        match inner.get(..count as usize) {
            _ if !is_paged(context) => {}
            Some(pages) if mpt::INNER_PA_VLD.get(context) => {
                granted(host.put_pages(index.0, 0, pages))?
            }
            _ => {
                let table = PageTable::new(
                    mpt::PBL_BA.get(context),
                    mpt::PBL_HOP_NUM.get(context),
                    mpt::PBL_BA_PG_SZ.get(context),
                    mpt::PBL_BUF_PG_SZ.get(context),
                );
                self.loading = Some(Loading { index, table, pages: 0..count });
            }
        }
        Ok(())
    }

    #[inline]
    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    /// Stores a step's worth of a new key's pages. After an error the key is gone.
    pub fn load(&mut self, host: &mut dyn Host) -> Result {
        let Some(Loading { index, table, pages }) = self.loading.take() else { return Ok(()) };
        let end = pages.end.min(pages.start.saturating_add(limits::step::PAGES));
        store(host, index, &table, pages.start..end)
            .inspect_err(|_| _ = self.remove(host, index))?;
        self.loading = (end < pages.end).then_some(Loading { index, table, pages: end..pages.end });
        Ok(())
    }

    pub fn remove(&mut self, host: &mut dyn Host, index: KeyIndex) -> Result {
        self.table.remove(index).map(|()| host.remove_key(index.0))
    }

    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.table.shed().map(|index| host.remove_key(index.0)).is_some()
    }

    /// A peer can invalidate a key, which only the emulator sees.
    pub fn query(&self, host: &mut dyn Host, index: KeyIndex) -> Result<Vec<u8>> {
        let mut context = self.table.context(index)?.to_vec();
        mpt::ST.set(&mut context, if host.key_is_valid(index.0) { VALID } else { FREE });
        Ok(context)
    }

    /// Carries out a send queue's fast registration. The key may still be valid, since the driver
    /// has no way to invalidate it.
    pub fn register(
        &mut self,
        host: &mut dyn Host,
        protection_domain: u32,
        entry: &[u8],
    ) -> Result {
        let (key, tail) = (rc_send_wqe::RKEY.get(entry), rc_send_wqe::TAIL.of(entry));
        let (index, count) = (KeyIndex::of(key), frmr::PBL_SIZE.get(tail));
        let mut context: [u8; mpt::SIZE] =
            *self.table.context(index)?.first_chunk().expect("it is one");
        ensure!(mpt::FRE.get(&context), BadParameter, "{index} takes no fast registration");
        let is_its = mpt::PD.get(&context) == protection_domain;
        ensure!(is_its, BadParameter, "{index} is in another protection domain");
        ensure!(count <= limits::FAST_REGISTRATION_PAGES, LimitExceeded, "{count} pages");

        mpt::ST.set(&mut context, VALID);
        mpt::LKEY.set(&mut context, key);
        mpt::VA.set(&mut context, rc_send_wqe::VA.get(entry));
        mpt::LEN.set(&mut context, frmr_wqe::LEN.get(entry));
        mpt::PBL_SIZE.set(&mut context, count);
        mpt::PBL_BUF_PG_SZ.set(&mut context, frmr::PBL_BUF_PG_SZ.get(tail));
        mpt::ATOMIC_EN.set(&mut context, frmr::ATOMIC.get(tail));
        mpt::RR_EN.set(&mut context, frmr::RR.get(tail));
        mpt::RW_EN.set(&mut context, frmr::RW.get(tail));
        mpt::LW_EN.set(&mut context, frmr::LW.get(tail));
        check_pages(&context)?;

        let list = PageTable::list(frmr_wqe::PBL_BA.get(entry), frmr::PBL_BUF_PG_SZ.get(tail));
        store(host, index, &list, 0..count)?;
        granted(host.put_key(describe(index, &context)))?;
        self.table.context_mut(index).map(|kept| kept.copy_from_slice(&context))
    }
}

fn store(host: &mut dyn Host, index: KeyIndex, table: &PageTable, pages: Range<u32>) -> Result {
    let first = pages.start;
    let mut addresses = table.read(host, pages)?;
    // To the emulator, the low bits would be flags.
    addresses.iter_mut().for_each(|page| *page &= u64::MAX << table.log_page());
    granted(host.put_pages(index.0, first, &addresses))
}

fn is_paged(context: &[u8]) -> bool {
    mpt::ST.get(context) == VALID && !mpt::PA.get(context)
}

fn paging(context: &[u8]) -> Paging {
    let shift = mpt::PBL_BUF_PG_SZ.get(context) + LOG_SMALLEST_PAGE;
    Paging { shift, offset: mpt::VA.get(context) % (1 << shift) }
}

/// The emulator keeps the pages of an earlier registration, and none of those may be reached.
fn check_pages(context: &[u8]) -> Result {
    let (Paging { shift, offset }, count) = (paging(context), mpt::PBL_SIZE.get(context));
    let is_covered = mpt::LEN.get(context).saturating_add(offset) <= u64::from(count) << shift;
    ensure!(is_covered || !is_paged(context), BadParameter, "it is longer than its {count} pages");
    Ok(())
}

fn describe(index: KeyIndex, context: &[u8]) -> MemoryKey {
    let mut access = Access::empty();
    access.set(Access::LOCAL_WRITE, mpt::LW_EN.get(context));
    access.set(Access::REMOTE_READ, mpt::RR_EN.get(context));
    access.set(Access::REMOTE_WRITE, mpt::RW_EN.get(context));
    access.set(Access::REMOTE_ATOMIC, mpt::ATOMIC_EN.get(context));
    access.set(Access::REMOTE_INVALIDATE, mpt::R_INV_EN.get(context));
    let (start, length, layout) = match mpt::PA.get(context) {
        true => (0, u64::MAX, Layout::Direct),
        false => (mpt::VA.get(context), mpt::LEN.get(context), Layout::Paged(paging(context))),
    };
    MemoryKey {
        key: index.0 << u8::BITS | mpt::LKEY.get(context) & u32::from(u8::MAX),
        valid: mpt::ST.get(context) == VALID,
        protection_domain: Some(mpt::PD.get(context)),
        access,
        bound_to: None,
        start,
        length,
        layout,
        takes_faults: false,
    }
}
