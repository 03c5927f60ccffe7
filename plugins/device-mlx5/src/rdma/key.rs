//! Memory keys. The device keeps each one's context, and the emulator its translations.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey, Piece};

use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, ensure, granted};
use crate::layout::{create_mkey_in, klm, mkc, mtt, query_mkey_out};
use crate::nic::Nic;
use crate::number::KeyIndex;

/// Translation lists are measured in these.
pub const OCTOWORD: usize = 16;
/// A UMR pads its list to this many, so a key must have room for the padding.
const OCTOWORD_ALIGNMENT: u64 = 4;
const LOG_SMALLEST_PAGE: u8 = 12;
const UNBOUND: u32 = 0xff_ffff;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Addresses are bus addresses.
    Physical,
    /// A list of pages.
    Mtt,
    /// A list of pieces of other keys.
    Klm,
}

#[derive(Clone, Copy)]
pub struct Key {
    pub mode: Mode,
    pub context: [u8; mkc::SIZE],
}

impl Key {
    fn new(context: &[u8; mkc::SIZE]) -> Result<Self> {
        let mode = match (mkc::ACCESS_MODE_4_2.get(context), mkc::ACCESS_MODE_1_0.get(context)) {
            (0, 0) => Mode::Physical,
            (0, 1) => Mode::Mtt,
            (0, 2) => Mode::Klm,
            (high, low) => bail!(BadParameter, "access mode {high:b}{low:02b} is not supported"),
        };
        ensure!(!mkc::BSF_EN.get(context), BadParameter, "signature keys are not supported");
        Ok(Self { mode, context: *context })
    }

    /// A peer can free a key, which only the emulator sees.
    pub fn current(nic: &Nic, host: &mut dyn Host, index: KeyIndex) -> Result<Self> {
        let mut key = *nic.keys.get(index)?;
        mkc::FREE.set(&mut key.context, !host.key_is_valid(index.0));
        Ok(key)
    }

    pub fn bound_to(&self) -> Option<u32> {
        Some(mkc::QPN.get(&self.context)).filter(|&qpn| qpn != UNBOUND)
    }

    pub fn put(&self, host: &mut dyn Host, index: KeyIndex) -> Result {
        let context = &self.context;
        let valid = !mkc::FREE.get(context);
        let log_page_size = mkc::LOG_PAGE_SIZE.get(context);
        let layout = match self.mode {
            Mode::Physical => Layout::Direct,
            Mode::Klm => Layout::Indirect,
            Mode::Mtt if log_page_size >= LOG_SMALLEST_PAGE => Layout::Paged(log_page_size),
            Mode::Mtt if !valid => Layout::Paged(LOG_SMALLEST_PAGE),
            Mode::Mtt => bail!(BadParameter, "pages of 2^{log_page_size} bytes"),
        };
        let mut access = Access::empty();
        access.set(Access::LOCAL_WRITE, mkc::LW.get(context));
        access.set(Access::REMOTE_READ, mkc::RR.get(context));
        access.set(Access::REMOTE_WRITE, mkc::RW.get(context));
        access.set(Access::REMOTE_ATOMIC, mkc::A.get(context));
        access.set(Access::REMOTE_INVALIDATE, mkc::EN_RINVAL.get(context));
        let (start, length) = if mkc::LENGTH64.get(context) {
            (0, u64::MAX)
        } else {
            (mkc::START_ADDR.get(context), mkc::LEN.get(context))
        };
        granted(host.put_key(MemoryKey {
            key: index.key(mkc::MKEY_7_0.get(context)),
            valid,
            protection_domain: mkc::PD.get(context),
            access,
            bound_to: self.bound_to(),
            start,
            length,
            layout,
        }))
    }

    /// Stores a part of the key's list, which starts `offset` octowords into it.
    pub fn put_translations(
        &self,
        host: &mut dyn Host,
        index: KeyIndex,
        offset: u64,
        list: &[u8],
    ) -> Result {
        if list.is_empty() {
            return Ok(());
        }
        let room = u64::from(mkc::TRANSLATIONS_OCTWORD_SIZE.get(&self.context));
        let end = offset + (list.len() / OCTOWORD) as u64;
        let fits = end <= room.next_multiple_of(OCTOWORD_ALIGNMENT).min(i32::MAX as u64);
        ensure!(fits, BadParameter, "{end} octowords of translations in a key for {room}");
        let first = |entry_size| offset as u32 * (OCTOWORD / entry_size) as u32;
        granted(match self.mode {
            Mode::Physical => bail!(BadParameter, "a physical key has no translations"),
            Mode::Mtt => {
                let pages: Vec<_> = list.as_chunks().0.iter().copied().map(page).collect();
                host.put_pages(index.0, first(mtt::SIZE), &pages)
            }
            Mode::Klm => {
                let pieces: Vec<_> = list.as_chunks().0.iter().map(piece).collect();
                host.put_pieces(index.0, first(klm::SIZE), &pieces)
            }
        })
    }
}

fn page(mut entry: [u8; mtt::SIZE]) -> u64 {
    mtt::RD_EN.set(&mut entry, false);
    mtt::WR_EN.set(&mut entry, false);
    u64::from_be_bytes(entry)
}

fn piece(entry: &[u8; klm::SIZE]) -> Piece {
    Piece { key: klm::KEY.get(entry), address: klm::VA.get(entry), length: klm::BCOUNT.get(entry) }
}

pub fn create(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let key = Key::new(create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of(&command.input))?;
    nic.pds.known(mkc::PD.get(&key.context))?;
    let octowords = create_mkey_in::TRANSLATIONS_OCTWORD_ACTUAL_SIZE.get(&command.input) as usize;
    let listed = create_mkey_in::KLM_PAS_MTT.onwards(&command.input);
    let Some(list) = listed.get(..octowords.saturating_mul(OCTOWORD)) else {
        bail!(BadInputLength, "no room for {octowords} octowords of translations");
    };
    let index = nic.keys.insert_with(|index| {
        key.put(host, index)?;
        key.put_translations(host, index, 0, list).inspect_err(|_| host.remove_key(index.0))?;
        Ok(key)
    })?;
    command.created(index);
    Ok(())
}

pub fn query(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let key = Key::current(nic, host, command.object())?;
    *query_mkey_out::MEMORY_KEY_MKEY_ENTRY.of_mut(&mut command.output) = key.context;
    Ok(())
}

pub fn destroy(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let index = command.object();
    nic.keys.remove(index)?;
    host.remove_key(index.0);
    Ok(())
}
