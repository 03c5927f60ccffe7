//! All memory keys.

use mlx5_layout::mkc;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey};

use super::key::{Key, Mode};
use crate::base::error::{Result, granted};
use crate::base::number::KeyIndex;
use crate::base::quota::Quota;
use crate::base::table::{Holds, Kept, Table};

/// What `ibv_alloc_null_mr` gives: it reads as zeros, and writes vanish.
const DISCARDING_KEY: u32 = 0x700;

/// What a new key starts with.
pub enum Translations<'a> {
    /// As the command lists them.
    Listed(&'a [u8]),
    Pages(Vec<u64>),
}

pub struct Keys {
    table: Table<KeyIndex, Key>,
    /// The driver has chosen the kind of page fault that the device raises.
    takes_page_faults: bool,
}

impl Keys {
    pub fn new(bytes: &Quota, limit: u32) -> Self {
        Self { table: Table::limited(bytes, limit), takes_page_faults: false }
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

    pub fn add(
        &mut self,
        host: &mut dyn Host,
        mut key: Key,
        translations: &Translations,
        kept: Kept,
    ) -> Result<KeyIndex> {
        self.table.insert_with(kept, |index| {
            key.put(host, index)?;
            let stored = match translations {
                Translations::Pages(pages) => granted(host.put_pages(index.0, 0, pages)),
                Translations::Listed(list) => key.put_translations(host, index, 0, list),
            };
            stored.inspect_err(|_| host.remove_key(index.0)).map(|()| key)
        })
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
        self.table.replace(index, key, holds)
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
        self.table.remove(index).map(|_| host.remove_key(index.0))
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
