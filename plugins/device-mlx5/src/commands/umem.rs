//! The memory that the kernel has pinned for a user context's raw commands.

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use mlx5_layout::{create_umem_in, mtt, umem};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::objects::memory::Memory;
use crate::ring::buffer::LOG_BASE_PAGE;

pub fn create(memory: &mut Memory, _: &mut dyn Host, command: &mut Command) -> Result {
    ensure!(command.uid().is_user(), BadParameter, "only a user context has umems");
    let context = create_umem_in::UMEM.onwards(&command.input);
    let (entries, _) = umem::MTT.onwards(context).as_chunks::<{ mtt::SIZE }>();
    let count = usize::try_from(umem::NUM_OF_MTT.get(context)).unwrap_or(usize::MAX);
    let Some(entries) = entries.get(..count) else {
        bail!(BadInputLength, "no room for {count} pages");
    };
    let log_page = umem::LOG_PAGE_SIZE.get(context) + LOG_BASE_PAGE;
    let id = memory.add_umem(entries, log_page, umem::PAGE_OFFSET.get(context).into())?;
    command.created(id);
    Ok(())
}

pub fn destroy(memory: &mut Memory, _: &mut dyn Host, command: &mut Command) -> Result {
    memory.remove_umem(command.object())
}
