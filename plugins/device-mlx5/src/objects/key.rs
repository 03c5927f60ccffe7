//! A memory key. The device keeps its context, and the emulator its translations.

use firmware::error::{Refusal::*, Result, granted};
use firmware::{bail, ensure};
use mlx5_layout::{klm, mkc, mkey_mask, mtt, wqe_umr_repeat_block_seg as repeat_block};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey, Paging};

use super::translation::{OCTOWORD, page, piece, repeated_piece, slot_runs};
use crate::base::limits;
use crate::base::number::KeyIndex;

/// A UMR pads its list to this many, so a key must have room for the padding.
const OCTOWORD_ALIGNMENT: u64 = 4;
/// AF_XDP's smallest chunk.
pub const LOG_SMALLEST_PAGE: u8 = 11;
pub const LOG_SMALLEST_SLOT: u8 = 6;
const LOG_LARGEST_PAGE: u8 = 63;
const UNBOUND: u32 = 0xff_ffff;
/// In place of a list's first key, it announces an interleaved list.
const REPEAT_KEY: u32 = 0x400;

/// The bit of `log_page_size` that has a mask bit of its own.
const SIXTH_BIT: u8 = 1 << 5;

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
    mode: Mode,
    context: [u8; mkc::SIZE],
    /// User space made it with a raw command.
    is_raw: bool,
    /// Where it starts in its first page, if a umem says so and not its address.
    umem_offset: Option<u64>,
    /// The lowest bit of the number of wrong signatures that have been reported.
    errors: bool,
}

impl Key {
    pub fn new(context: &[u8; mkc::SIZE], is_raw: bool) -> Result<Self> {
        let mode = match (mkc::ACCESS_MODE_4_2.get(context), mkc::ACCESS_MODE_1_0.get(context)) {
            (0, 0) => Mode::Physical,
            (0, 1) => Mode::Mtt,
            (0, 2) => Mode::Klm,
            (0, 3) => Mode::Ksm,
            (1, 1) => Mode::Memic,
            (high, low) => bail!(BadParameter, "access mode {high:b}{low:02b} is not supported"),
        };
        let converts = mkc::BSF_EN.get(context) || mkc::BSF_OCTWORD_SIZE.get(context) > 0;
        ensure!(!converts || mode == Mode::Klm, BadParameter, "only an indirect key has a BSF");
        let pieces = mkc::TRANSLATIONS_OCTWORD_SIZE.get(context);
        let fits = mode != Mode::Klm || pieces <= 1 << limits::LOG_KEY_LIST_SIZE;
        ensure!(fits, BadParameter, "an indirect key of {pieces} entries");
        Ok(Self { mode, context: *context, is_raw, umem_offset: None, errors: false })
    }

    /// Takes its page size and its start from a umem.
    pub fn lay_over(&mut self, log_page: u8, in_page: u64) {
        self.umem_offset = Some(in_page);
        mkc::LOG_PAGE_SIZE.set(&mut self.context, log_page);
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn context(&self) -> &[u8; mkc::SIZE] {
        &self.context
    }

    pub fn bound_to(&self) -> Option<u32> {
        Some(mkc::QPN.get(&self.context)).filter(|&qpn| qpn != UNBOUND)
    }

    /// The bytes of BSF that it has room for.
    pub fn format_room(&self) -> usize {
        (mkc::BSF_OCTWORD_SIZE.get(&self.context) as usize).saturating_mul(OCTOWORD)
    }

    /// Returns whether a wrong signature is to be reported. After one, the driver must ask again.
    pub(super) fn count_error(&mut self) -> bool {
        let expected = mkc::EXPECTED_SIGERR_COUNT.get(&self.context);
        std::mem::replace(&mut self.errors, expected) != expected
    }

    /// A peer can free a key, which only the emulator sees.
    pub(super) fn refreshed(mut self, host: &mut dyn Host, index: KeyIndex) -> Self {
        mkc::FREE.set(&mut self.context, !host.key_is_valid(index.0));
        self
    }

    /// Copies the masked fields only: libmlx5 leaves old ring contents in the others.
    pub fn edit(&mut self, mask: &[u8], wanted: &[u8]) {
        let context = &mut self.context;
        macro_rules! copy {
        ($($bit:ident => $field:ident),*) => {$(
            if mkey_mask::$bit.get(mask) {
                mkc::$field.copy(wanted, context);
            }
        )*};
    }
        copy!(FREE => FREE, KEY => MKEY_7_0, PD => PD, QPN => QPN, EN_RINVAL => EN_RINVAL);
        copy!(START_ADDR => START_ADDR, LEN => LEN, LEN => LENGTH64);
        copy!(BSF_EN => BSF_EN, EN_SIGERR => EXPECTED_SIGERR_COUNT);
        copy!(LR => LR, LW => LW, RR => RR, RW => RW, A => A);

        let (old, new) = (mkc::LOG_PAGE_SIZE.get(context), mkc::LOG_PAGE_SIZE.get(wanted));
        let low = if mkey_mask::PAGE_SIZE.get(mask) { new } else { old } & !SIXTH_BIT;
        let high = if mkey_mask::PAGE_SIZE_5.get(mask) { new } else { old } & SIXTH_BIT;
        mkc::LOG_PAGE_SIZE.set(context, high | low);
    }

    pub(super) fn put(&self, host: &mut dyn Host, index: KeyIndex) -> Result {
        let context = &self.context;
        let valid = !mkc::FREE.get(context);
        let log_page_size = mkc::LOG_PAGE_SIZE.get(context);
        let layout = match self.mode {
            Mode::Physical => Layout::Direct,
            Mode::Klm => Layout::Indirect,
            Mode::Interleaved => Layout::Interleaved,
            Mode::Memic => Layout::Paged(Paging { shift: LOG_LARGEST_PAGE, offset: 0 }),
            Mode::Ksm if log_page_size >= LOG_SMALLEST_SLOT => Layout::Slots(log_page_size),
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
    pub(super) fn put_translations(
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
