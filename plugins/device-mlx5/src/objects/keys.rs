//! All memory keys.

use std::collections::BTreeMap;

use firmware::error::{Result, granted};
use firmware::quota::Quota;
use firmware::table::{Holds, Kept, Table};
use mlx5_layout::{mkc, mtt};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::conversions::Stage;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey};

use super::key::{Key, Mode};
use super::translation::OCTOWORD;
use crate::base::limits;
use crate::base::number::KeyIndex;

/// What `ibv_alloc_null_mr` gives: it reads as zeros, and writes vanish.
const DISCARDING_KEY: u32 = 0x700;

/// The most that a key's stages take.
const STAGES_BYTES: usize = 512;

/// What a new key starts with.
pub enum Translations {
    /// As the command lists them.
    Listed(Vec<u8>),
    Pages(Vec<u64>),
}

impl Translations {
    /// Stores a step's worth from an octoword on, and says where the rest starts, if any does.
    fn store(
        &self,
        host: &mut dyn Host,
        index: KeyIndex,
        key: &mut Key,
        start: usize,
    ) -> Result<Option<usize>> {
        const PAGES_PER_OCTOWORD: usize = OCTOWORD / mtt::SIZE;
        let end = start + limits::step::TRANSLATIONS;
        let has_more = match self {
            // It is short, and may be interleaved, which only its first entry says.
            Self::Listed(list) if key.mode() == Mode::Klm => {
                key.put_translations(host, index, 0, list).map(|()| false)?
            }
            Self::Listed(list) => {
                let part = &list[start * OCTOWORD..list.len().min(end * OCTOWORD)];
                key.put_translations(host, index, start as u64, part)?;
                list.len() > end * OCTOWORD
            }
            Self::Pages(pages) => {
                let [first, end] = [start, end].map(|octoword| octoword * PAGES_PER_OCTOWORD);
                granted(host.put_pages(
                    index.0,
                    first as u32,
                    &pages[first..pages.len().min(end)],
                ))?;
                pages.len() > end
            }
        };
        Ok(has_more.then_some(end))
    }
}

pub struct Keys {
    table: Table<KeyIndex, Key>,
    /// Of those that convert. A new list can make the emulator forget them.
    stages: BTreeMap<KeyIndex, Vec<Stage>>,
    /// The driver has chosen the kind of page fault that the device raises.
    takes_page_faults: bool,
    /// A key whose list is being stored, and the octoword at which that goes on.
    loading: Option<(KeyIndex, Translations, usize)>,
}

impl Keys {
    pub fn new(bytes: &Quota, limit: u32) -> Self {
        Self {
            table: Table::limited(bytes, limit),
            stages: BTreeMap::new(),
            takes_page_faults: false,
            loading: None,
        }
    }

    pub fn table(&self) -> &Table<KeyIndex, Key> {
        &self.table
    }

    pub fn takes_page_faults(&self) -> bool {
        self.takes_page_faults
    }

    pub fn agree_on_page_faults(&mut self) {
        self.takes_page_faults = true;
    }

    /// A long list is not all stored until [`Self::is_loading`] is false again.
    pub fn add(
        &mut self,
        host: &mut dyn Host,
        mut key: Key,
        translations: Translations,
        kept: Kept,
    ) -> Result<KeyIndex> {
        let kept = kept.with_heap(if key.format_room() > 0 { STAGES_BYTES } else { 0 });
        self.table.insert_with(kept, |index| {
            key.put(host, index)?;
            let rest = translations.store(host, index, &mut key, 0);
            let rest = rest.inspect_err(|_| host.remove_key(index.0))?;
            self.loading = rest.map(|start| (index, translations, start));
            Ok(key)
        })
    }

    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    /// Stores more of the newest key's list. If that fails, the key is gone.
    pub fn load(&mut self, host: &mut dyn Host) -> Result {
        let Some((index, translations, start)) = self.loading.take() else { return Ok(()) };
        match translations.store(host, index, self.table.get_mut(index)?, start) {
            Ok(rest) => self.loading = rest.map(|start| (index, translations, start)),
            Err(error) => return self.remove(host, index).and(Err(error)),
        }
        Ok(())
    }

    /// A copy, which can be edited and given to [`Self::replace`].
    pub fn current(&self, host: &mut dyn Host, index: KeyIndex) -> Result<Key> {
        Ok(self.table.get(index)?.refreshed(host, index))
    }

    /// The part of its list that starts `offset` octowords in is replaced too.
    pub fn replace(
        &mut self,
        host: &mut dyn Host,
        index: KeyIndex,
        mut key: Key,
        holds: Holds,
        offset: u64,
        list: &[u8],
    ) -> Result {
        key.put_translations(host, index, offset, list)?;
        key.put(host, index)?;
        if key.format_room() > 0 {
            let stages = self.stages.get(&index).filter(|_| mkc::BSF_EN.get(key.context()));
            granted(host.set_stages(index.0, stages.map_or(&[], Vec::as_slice)))?;
        }
        self.table.replace(index, key, holds)
    }

    /// They take effect with the next [`Self::replace`].
    pub fn set_stages(&mut self, index: KeyIndex, stages: Vec<Stage>) {
        self.stages.insert(index, stages);
    }

    /// Returns whether the driver is to hear of this wrong signature.
    pub fn count_error(&mut self, index: KeyIndex) -> bool {
        self.table.get_mut(index).is_ok_and(Key::count_error)
    }

    /// Whether this names a valid key for all bus addresses.
    pub fn spans_the_bus(&self, host: &mut dyn Host, name: u32) -> bool {
        self.current(host, KeyIndex::of(name)).is_ok_and(|key| {
            let context = key.context();
            let is_valid = !mkc::FREE.get(context) && mkc::MKEY_7_0.get(context) == name as u8;
            is_valid && key.mode() == Mode::Physical && mkc::LENGTH64.get(context)
        })
    }

    pub fn remove(&mut self, host: &mut dyn Host, index: KeyIndex) -> Result {
        self.table.remove(index)?;
        self.stages.remove(&index);
        host.remove_key(index.0);
        Ok(())
    }

    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.table.shed().inspect(|index| host.remove_key(index.0)).is_some()
    }
}

/// Makes the one key that no table has, and names it.
pub fn discarding_key(host: &mut dyn Host) -> Result<u32> {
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
    Ok(DISCARDING_KEY)
}

pub fn remove_discarding_key(host: &mut dyn Host) {
    host.remove_key(KeyIndex::of(DISCARDING_KEY).0);
}
