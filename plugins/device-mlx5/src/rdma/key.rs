//! Memory keys. The device keeps each one's context, and the emulator its translations.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey, Paging, Piece, SlotRun};

use crate::command::Command;
use crate::config::Feature;
use crate::devx::InUmem;
use crate::error::{Refusal::*, Result, bail, ensure, error, granted};
use crate::layout::{
    create_mkey_in, klm, mkc, mtt, query_mkey_out, query_special_contexts_out,
    wqe_umr_repeat_block_seg as repeat_block, wqe_umr_repeat_ent_seg as repeated,
};
use crate::limits;
use crate::nic::Nic;
use crate::number::KeyIndex;

/// Translation lists are measured in these.
pub const OCTOWORD: usize = 16;
/// A UMR pads its list to this many, so a key must have room for the padding.
const OCTOWORD_ALIGNMENT: u64 = 4;
const LOG_SMALLEST_PAGE: u8 = 12;
const LOG_LARGEST_PAGE: u8 = 63;
const UNBOUND: u32 = 0xff_ffff;
/// Linux wants one named before it offers implicit paging, and then uses a key of its own.
const NULL_KEY: u32 = 0x200;
/// What `ibv_alloc_null_mr` gives: it reads as zeros, and writes vanish.
const DISCARDING_KEY: u32 = 0x700;
/// In place of a list's first key, it announces an interleaved list.
const REPEAT_KEY: u32 = 0x400;
const ABSENT_PAGE: u64 = u64::MAX;
const READ_ONLY_PAGE: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Addresses are bus addresses.
    Physical,
    /// A list of pages.
    Mtt,
    /// A list of pieces of other keys.
    Klm,
    /// The same, repeated with strides. A UMR turns one into the other.
    Interleaved,
    /// A list of pieces that are all one page long.
    Ksm,
    /// A range of device memory, addressed from zero.
    Memic,
}

impl Mode {
    pub fn is_indirect(self) -> bool {
        matches!(self, Self::Klm | Self::Interleaved | Self::Ksm)
    }
}

#[derive(Clone, Copy)]
pub struct Key {
    pub mode: Mode,
    pub context: [u8; mkc::SIZE],
    /// User space made it with a raw command.
    is_raw: bool,
    /// Where it starts in its first page, if a umem says so and not its address.
    umem_offset: Option<u64>,
}

impl Key {
    fn new(context: &[u8; mkc::SIZE], is_raw: bool) -> Result<Self> {
        let mode = match (mkc::ACCESS_MODE_4_2.get(context), mkc::ACCESS_MODE_1_0.get(context)) {
            (0, 0) => Mode::Physical,
            (0, 1) => Mode::Mtt,
            (0, 2) => Mode::Klm,
            (0, 3) => Mode::Ksm,
            (1, 1) => Mode::Memic,
            (high, low) => bail!(BadParameter, "access mode {high:b}{low:02b} is not supported"),
        };
        ensure!(!mkc::BSF_EN.get(context), BadParameter, "signature keys are not supported");
        let pieces = mkc::TRANSLATIONS_OCTWORD_SIZE.get(context);
        let fits = mode != Mode::Klm || pieces <= 1 << limits::LOG_KEY_LIST_SIZE;
        ensure!(fits, BadParameter, "an indirect key of {pieces} entries");
        Ok(Self { mode, context: *context, is_raw, umem_offset: None })
    }

    /// A peer can free a key, which only the emulator sees.
    pub fn current(nic: &Nic, host: &mut dyn Host, index: KeyIndex) -> Result<Self> {
        let mut key = *nic.keys.get(index)?;
        mkc::FREE.set(&mut key.context, !host.key_is_valid(index.0));
        Ok(key)
    }

    /// Whether this names a valid key for all bus addresses.
    pub fn spans_the_bus(nic: &Nic, host: &mut dyn Host, name: u32) -> bool {
        Self::current(nic, host, KeyIndex::of(name)).is_ok_and(|Self { mode, context, .. }| {
            let is_valid = !mkc::FREE.get(&context) && mkc::MKEY_7_0.get(&context) == name as u8;
            is_valid && mode == Mode::Physical && mkc::LENGTH64.get(&context)
        })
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
            Mode::Interleaved => Layout::Interleaved,
            Mode::Memic => Layout::Paged(Paging { shift: LOG_LARGEST_PAGE, offset: 0 }),
            _ if valid && log_page_size < LOG_SMALLEST_PAGE => {
                bail!(BadParameter, "pages of 2^{log_page_size} bytes")
            }
            Mode::Mtt => {
                let in_page = mkc::START_ADDR.get(context) % (1 << log_page_size);
                Layout::Paged(Paging {
                    shift: log_page_size,
                    offset: self.umem_offset.unwrap_or(in_page),
                })
            }
            Mode::Ksm => Layout::Slots(log_page_size),
        };
        let mut access = Access::empty();
        access.set(Access::LOCAL_WRITE, mkc::LW.get(context));
        access.set(Access::REMOTE_READ, mkc::RR.get(context));
        access.set(Access::REMOTE_WRITE, mkc::RW.get(context));
        access.set(Access::REMOTE_ATOMIC, mkc::A.get(context));
        access.set(Access::REMOTE_INVALIDATE, mkc::EN_RINVAL.get(context));
        let (start, length) = if mkc::LENGTH64.get(context) {
            (mkc::START_ADDR.get(context), u64::MAX)
        } else if self.mode == Mode::Memic {
            (0, mkc::LEN.get(context))
        } else {
            (mkc::START_ADDR.get(context), mkc::LEN.get(context))
        };
        granted(host.put_key(MemoryKey {
            key: index.key(mkc::MKEY_7_0.get(context)),
            valid,
            protection_domain: Some(mkc::PD.get(context)),
            access,
            bound_to: self.bound_to(),
            start,
            length,
            layout,
            // The driver takes the key in a fault for a memory region, and a window or a raw key
            // is none. An implicit region answers for its parts, which it may have forgotten.
            takes_faults: matches!(self.mode, Mode::Mtt | Mode::Ksm) && !self.is_raw,
        }))
    }

    /// Stores a part of the key's list, which starts `offset` octowords into it.
    pub fn put_translations(
        &mut self,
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
            Mode::Physical | Mode::Memic => bail!(BadParameter, "this key has no translations"),
            Mode::Mtt => {
                let pages: Vec<_> = list.as_chunks().0.iter().copied().map(page).collect();
                host.put_pages(index.0, first(mtt::SIZE), &pages)
            }
            Mode::Ksm => host.put_slots(index.0, first(klm::SIZE), &slot_runs(list.as_chunks().0)),
            Mode::Klm | Mode::Interleaved
                if offset == 0 && repeat_block::OP.get(list) == REPEAT_KEY =>
            {
                let entries =
                    list.as_chunks().0[1..].iter().take(repeat_block::NUM_ENT.get(list).into());
                // All pieces repeat, so none of an earlier, longer list may stay.
                self.mode = Mode::Interleaved;
                host.remove_key(index.0);
                self.put(host, index)?;
                host.put_pieces(index.0, 0, &Vec::from_iter(entries.map(repeated_piece)))
            }
            Mode::Klm | Mode::Interleaved => {
                self.mode = Mode::Klm;
                let pieces: Vec<_> = list.as_chunks().0.iter().map(piece).collect();
                host.put_pieces(index.0, first(klm::SIZE), &pieces)
            }
        })
    }
}

/// A driver that knows nothing of on-demand paging may leave both flags clear.
fn page(mut entry: [u8; mtt::SIZE]) -> u64 {
    if entry == [0; mtt::SIZE] {
        return ABSENT_PAGE;
    }
    let is_read_only = mtt::RD_EN.get(&entry) && !mtt::WR_EN.get(&entry);
    mtt::RD_EN.set(&mut entry, false);
    mtt::WR_EN.set(&mut entry, false);
    u64::from_be_bytes(entry) | if is_read_only { READ_ONLY_PAGE } else { 0 }
}

fn slot_runs(mut slots: &[[u8; klm::SIZE]]) -> Vec<SlotRun> {
    let mut runs = Vec::new();
    while let [first, later @ ..] = slots {
        let (key, address) = (klm::KEY.get(first), klm::VA.get(first));
        let step = later.first().map_or(0, |next| klm::VA.get(next).wrapping_sub(address));
        let mut expected = address;
        let follows = |slot: &&[u8; klm::SIZE]| {
            expected = expected.wrapping_add(step);
            (klm::KEY.get(*slot), klm::VA.get(*slot)) == (key, expected)
        };
        let count = 1 + later.iter().take_while(follows).count();
        runs.push(SlotRun { count: count as u32, key, address, step });
        slots = &slots[count..];
    }
    runs
}

fn piece(entry: &[u8; klm::SIZE]) -> Piece {
    let (key, address) = (klm::KEY.get(entry), klm::VA.get(entry));
    Piece { key, address, length: klm::BCOUNT.get(entry), stride: 0 }
}

fn repeated_piece(entry: &[u8; klm::SIZE]) -> Piece {
    let (length, stride) = (repeated::BYTE_COUNT.get(entry), repeated::STRIDE.get(entry));
    Piece { length: length.into(), stride: stride.into(), ..piece(entry) }
}

pub fn create(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let mut key = Key::new(
        create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of(&command.input),
        command.uid().is_user(),
    )?;
    command.holds.add(&nic.pds, mkc::PD.get(&key.context))?;
    if matches!(key.mode, Mode::Klm) {
        nic.config.require(Feature::IndirectKeys)?;
    }
    let pages = implied_pages(nic, &mut key, command)?;
    let octowords = create_mkey_in::TRANSLATIONS_OCTWORD_ACTUAL_SIZE.get(&command.input) as usize;
    let octowords = if pages.is_some() { 0 } else { octowords };
    let listed = create_mkey_in::KLM_PAS_MTT.onwards(&command.input);
    let Some(list) = listed.get(..octowords.saturating_mul(OCTOWORD)) else {
        bail!(BadInputLength, "no room for {octowords} octowords of translations");
    };
    let index = nic.keys.insert_with(|index| {
        key.put(host, index)?;
        let stored = match &pages {
            Some(pages) => granted(host.put_pages(index.0, 0, pages)),
            None => key.put_translations(host, index, 0, list),
        };
        stored.inspect_err(|_| host.remove_key(index.0)).map(|()| key)
    })?;
    command.created_in(&mut nic.keys, index)
}

/// The pages of a key over a umem or over device memory, which the command does not list.
fn implied_pages(nic: &Nic, key: &mut Key, command: &mut Command) -> Result<Option<Vec<u64>>> {
    let (input, context) = (&command.input, &mut key.context);
    let (start, length) = (mkc::START_ADDR.get(context), mkc::LEN.get(context));
    let is_raw = create_mkey_in::MKEY_UMEM_VALID.get(input);
    if !is_raw && key.mode != Mode::Memic {
        return Ok(None);
    }
    let is_fixed = !mkc::UMR_EN.get(context) && !mkc::LENGTH64.get(context);
    ensure!(is_fixed, BadParameter, "a key over a umem or device memory has a fixed range");
    if !is_raw {
        let address =
            nic.device_memory.bus_address(start, length).filter(|it| it.is_multiple_of(2));
        let address =
            address.ok_or_else(|| error!(BadParameter, "no device memory at {start:#x}"))?;
        return Ok(Some(vec![address]));
    }
    ensure!(key.mode == Mode::Mtt, BadParameter, "a raw key is either indirect or over a umem");
    let (id, offset) =
        (create_mkey_in::MKEY_UMEM_ID.get(input), create_mkey_in::MKEY_UMEM_OFFSET.get(input));
    let buffer = InUmem { id, offset }.buffer(nic, &mut command.holds)?;
    let (pages, in_page) = buffer.pages(0, length)?;
    key.umem_offset = Some(in_page);
    mkc::LOG_PAGE_SIZE.set(context, buffer.log_page);
    Ok(Some(pages.map(|page| page | if buffer.is_writable { 0 } else { READ_ONLY_PAGE }).collect()))
}

pub fn query_special(_: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    granted(host.put_key(MemoryKey {
        key: DISCARDING_KEY,
        valid: true,
        protection_domain: None,
        access: Access::LOCAL_WRITE,
        bound_to: None,
        start: 0,
        length: u64::MAX,
        layout: Layout::Null,
        takes_faults: false,
    }))?;
    query_special_contexts_out::DUMP_FILL_MKEY.set(&mut command.output, DISCARDING_KEY);
    query_special_contexts_out::NULL_MKEY.set(&mut command.output, NULL_KEY);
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
