//! Memory keys, and the answer to their page faults.

use firmware::error::{Refusal::*, Result};
use firmware::{ensure, error};
use mlx5_layout::{
    create_mkey_in, mem_page_fault_info, mkc, page_fault_resume_in, query_mkey_out,
    query_special_contexts_out,
};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::objects::device_memory::DeviceMemory;
use crate::objects::key::{Key, Mode};
use crate::objects::keys::{Keys, Translations, discarding_key};
use crate::objects::memory::Memory;
use crate::objects::plain::Pds;
use crate::objects::translation::{OCTOWORD, READ_ONLY_PAGE};

/// Linux wants one named before it offers implicit paging, and then uses a key of its own.
const NULL_KEY: u32 = 0x200;

pub fn create(
    config: &Config,
    memory: &Memory,
    device_memory: &DeviceMemory,
    pds: &Pds,
    keys: &mut Keys,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let context = create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of(&command.input);
    let mut key = Key::new(context, command.uid().is_user())?;
    command.holds.add(pds, mkc::PD.get(context))?;
    if key.mode() == Mode::Klm {
        config.require(Feature::IndirectKeys)?;
    }
    if mkc::CRYPTO_EN.get(context) != 0 {
        config.require(Feature::Crypto)?;
    } else if key.format_room() > 0 {
        config.require(Feature::Signatures)?;
    }
    let pages = implied_pages(memory, device_memory, &mut key, command)?;

    let translations = match pages {
        Some(pages) => Translations::Pages(pages),
        None => Translations::Listed(list(&command.input)?.to_vec()),
    };
    let index = keys.add(host, key, translations, command.keep_holds())?;
    command.created(index);
    Ok(())
}

fn list(input: &[u8]) -> Result<&[u8]> {
    let octowords = create_mkey_in::TRANSLATIONS_OCTWORD_ACTUAL_SIZE.get(input) as usize;
    let list = create_mkey_in::KLM_PAS_MTT.onwards(input).get(..octowords.saturating_mul(OCTOWORD));
    list.ok_or_else(|| error!(BadInputLength, "no room for {octowords} octowords of translations"))
}

/// The pages of a key over a umem or over device memory, which the command does not list.
fn implied_pages(
    memory: &Memory,
    device_memory: &DeviceMemory,
    key: &mut Key,
    command: &mut Command,
) -> Result<Option<Vec<u64>>> {
    let (input, context) = (&command.input, key.context());
    let (start, length) = (mkc::START_ADDR.get(context), mkc::LEN.get(context));
    let is_raw = create_mkey_in::MKEY_UMEM_VALID.get(input);
    if !is_raw && key.mode() != Mode::Memic {
        return Ok(None);
    }
    let is_fixed = !mkc::UMR_EN.get(context) && !mkc::LENGTH64.get(context);
    ensure!(is_fixed, BadParameter, "a key over a umem or device memory has a fixed range");
    if !is_raw {
        let address = device_memory.bus_address(start, length).filter(|it| it.is_multiple_of(2));
        let address =
            address.ok_or_else(|| error!(BadParameter, "no device memory at {start:#x}"))?;
        return Ok(Some(vec![address]));
    }
    ensure!(key.mode() == Mode::Mtt, BadParameter, "a raw key is either indirect or over a umem");
    let (id, offset) =
        (create_mkey_in::MKEY_UMEM_ID.get(input), create_mkey_in::MKEY_UMEM_OFFSET.get(input));
    let buffer = memory.umem(&mut command.holds, id, offset)?;
    let (pages, in_page) = buffer.pages(0, length)?;
    key.lay_over(buffer.log_page, in_page);
    Ok(Some(pages.map(|page| page | if buffer.is_writable { 0 } else { READ_ONLY_PAGE }).collect()))
}

pub fn query_special(host: &mut dyn Host, command: &mut Command) -> Result {
    query_special_contexts_out::DUMP_FILL_MKEY.set(&mut command.output, discarding_key(host)?);
    query_special_contexts_out::NULL_MKEY.set(&mut command.output, NULL_KEY);
    Ok(())
}

pub fn query(keys: &Keys, host: &mut dyn Host, command: &mut Command) -> Result {
    let key = keys.current(host, command.object())?;
    *query_mkey_out::MEMORY_KEY_MKEY_ENTRY.of_mut(&mut command.output) = *key.context();
    Ok(())
}

pub fn destroy(keys: &mut Keys, host: &mut dyn Host, command: &mut Command) -> Result {
    keys.remove(host, command.object())
}

pub fn resume(host: &mut dyn Host, command: &mut Command) -> Result {
    let info = page_fault_resume_in::PAGE_FAULT_INFO.of(&command.input);
    host.resume(mem_page_fault_info::FAULT_TOKEN.get(info), !mem_page_fault_info::ERROR.get(info));
    Ok(())
}
