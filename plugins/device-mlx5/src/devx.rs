//! DEVX: user space sends raw commands, and the device must keep each context to its own.
//!
//! `table` hides other contexts' objects. For memory, the kernel sets a bit in each raw command
//! that makes it name a umem, which the kernel has pinned, in place of bus addresses.

use wasmnic_plugin::device::Host;

use crate::command::Command;
use crate::config::Feature;
use crate::error::{Refusal::*, Result, bail, ensure};
use crate::layout::{create_uctx_out, create_umem_in, destroy_uctx_in, mtt, umem, wq};
use crate::nic::Nic;
use crate::number::Uid;
use crate::queue::ring::{Buffer, LOG_BASE_PAGE, Lease};
use crate::table::Holds;

pub struct Umem {
    page_list: Vec<u8>,
    log_page: u8,
    /// Where it starts in its first page.
    start: u64,
    is_writable: bool,
    _lease: Lease,
}

/// A place in a umem, as a raw command gives it.
#[derive(Clone, Copy)]
pub struct InUmem {
    pub id: u32,
    pub offset: u64,
}

impl InUmem {
    pub fn buffer<'a>(self, nic: &'a Nic, holds: &mut Holds) -> Result<Buffer<'a>> {
        let umem = nic.umems.get(holds.add(&nic.umems, self.id)?)?;
        let Umem { page_list, log_page, is_writable, .. } = umem;
        let start = umem.start.saturating_add(self.offset);
        Ok(Buffer { page_list, log_page: *log_page, start, is_writable: *is_writable })
    }
}

/// The bus address of a doorbell record. With a umem, `address` is an offset into that.
pub fn record(nic: &Nic, holds: &mut Holds, umem: Option<u32>, address: u64) -> Result<u64> {
    let Some(id) = umem else { return Ok(address) };
    let ring = InUmem { id, offset: address }.buffer(nic, holds)?.ring(&nic.ring_pages, 0, 3)?;
    match ring.runs(0, ring.size()).next() {
        Some((address, length)) if length == ring.size() => Ok(address),
        _ => bail!(BadParameter, "its doorbell record lies across two pages"),
    }
}

/// The ring's memory and the doorbell record of a `wq` context.
pub fn work_queue<'a>(
    nic: &'a Nic,
    holds: &mut Holds,
    context: &'a [u8],
) -> Result<(Buffer<'a>, u64)> {
    let buffer = if wq::WQ_UMEM_VALID.get(context) {
        let (id, offset) = (wq::WQ_UMEM_ID.get(context), wq::WQ_UMEM_OFFSET.get(context));
        InUmem { id, offset }.buffer(nic, holds)?
    } else {
        let pages = wq::PAS.onwards(context);
        Buffer::listed(pages, wq::LOG_WQ_PG_SZ.get(context), wq::PAGE_OFFSET.get(context))
    };
    let umem = wq::DBR_UMEM_VALID.get(context).then(|| wq::DBR_UMEM_ID.get(context));
    Ok((buffer, record(nic, holds, umem, wq::DBR_ADDR.get(context))?))
}

pub fn create_context(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.config.require(Feature::Devx)?;
    create_uctx_out::UID.set(&mut command.output, nic.user_contexts.insert(())?.0 as u16);
    Ok(())
}

pub fn destroy_context(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.user_contexts.remove(Uid(destroy_uctx_in::UID.get(&command.input).into()))
}

pub fn create_umem(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    ensure!(command.uid().is_user(), BadParameter, "only a user context has umems");
    let context = create_umem_in::UMEM.onwards(&command.input);
    let (entries, _) = umem::MTT.onwards(context).as_chunks::<{ mtt::SIZE }>();
    let count = usize::try_from(umem::NUM_OF_MTT.get(context)).unwrap_or(usize::MAX);
    let Some(entries) = entries.get(..count) else {
        bail!(BadInputLength, "no room for {count} pages");
    };
    let address = |&(mut entry): &[u8; mtt::SIZE]| {
        mtt::RD_EN.set(&mut entry, false);
        mtt::WR_EN.set(&mut entry, false);
        entry
    };
    let umem = Umem {
        _lease: nic.ring_pages.lease(count)?,
        page_list: entries.iter().flat_map(address).collect(),
        log_page: umem::LOG_PAGE_SIZE.get(context) + LOG_BASE_PAGE,
        start: umem::PAGE_OFFSET.get(context).into(),
        is_writable: entries.iter().all(|entry| mtt::WR_EN.get(entry)),
    };
    command.created(nic.umems.insert(umem)?);
    Ok(())
}

pub fn destroy_umem(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.umems.remove(command.object()).map(drop)
}
