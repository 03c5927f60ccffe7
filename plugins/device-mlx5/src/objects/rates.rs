//! The tree of scheduling elements, and the rates of packet pacing.

use std::collections::BTreeMap;

use firmware::error::{Refusal::*, Result, granted};
use firmware::quota::Quota;
use firmware::table::{Holds, Kept, Table};
use firmware::{bail, ensure, error};
use mlx5_layout::{scheduling_bitmask, scheduling_context};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::rates::RateGroup;

use crate::base::limits;
use crate::base::number::{ElementId, Qpn};

/// The types of element.
pub const NODE: u8 = 0;
pub const LEAF: u8 = 4;

/// The emulator's group for a queue's own pace has this and the queue's number.
const OWN_GROUP: u32 = 1 << 31;

pub struct Rates {
    elements: Table<ElementId, Element>,
    /// In kilobits a second.
    paces: BTreeMap<u16, u32>,
}

pub struct Element {
    group: RateGroup,
    is_leaf: bool,
    depth: u8,
}

/// What limits one queue.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shaping {
    pub request_leaf: Option<u32>,
    pub response_leaf: Option<u32>,
    pub bits_per_second: Option<u64>,
}

impl Shaping {
    pub fn request_group(&self, Qpn(qpn): Qpn) -> Option<u32> {
        self.bits_per_second.map_or(self.request_leaf, |_| Some(OWN_GROUP | qpn))
    }

    pub fn apply(&self, host: &mut dyn Host, qpn: Qpn) -> Result {
        let Self { request_leaf: parent, bits_per_second, .. } = *self;
        if bits_per_second.is_none() {
            Self::withdraw(host, qpn);
            return Ok(());
        }
        granted(
            host.put_rate_group(OWN_GROUP | qpn.0, RateGroup { parent, share: 1, bits_per_second }),
        )
    }

    pub fn withdraw(host: &mut dyn Host, Qpn(qpn): Qpn) {
        host.remove_rate_group(OWN_GROUP | qpn);
    }
}

fn limit(context: &[u8]) -> Option<u64> {
    let megabits = scheduling_context::MAX_AVERAGE_BW.get(context);
    (megabits > 0).then(|| u64::from(megabits) * 1_000_000)
}

impl Rates {
    pub fn new(bytes: &Quota) -> Self {
        Self { elements: Table::new(bytes), paces: BTreeMap::new() }
    }

    pub fn elements(&self) -> &Table<ElementId, Element> {
        &self.elements
    }

    pub fn add(&mut self, host: &mut dyn Host, context: &[u8]) -> Result<ElementId> {
        let is_leaf = match scheduling_context::ELEMENT_TYPE.get(context) {
            kind @ (NODE | LEAF) => kind == LEAF,
            other => bail!(BadParameter, "element type {other} is not supported"),
        };
        let parent = Some(scheduling_context::PARENT_ELEMENT_ID.get(context)).filter(|&id| id != 0);
        let (mut holds, mut depth) = (Holds::default(), 1);
        if let Some(id) = parent {
            let above = self.elements.get(holds.add(&self.elements, id)?)?;
            ensure!(!above.is_leaf, BadParameter, "its parent is a leaf");
            depth += above.depth;
        }
        ensure!(depth <= limits::SCHEDULING_DEPTH, LimitExceeded, "it lies {depth} deep");
        let share = scheduling_context::BW_SHARE.get(context);
        let group = RateGroup { parent, share, bits_per_second: limit(context) };
        self.elements.insert_with(Kept::new(holds, &[]), |id| {
            granted(host.put_rate_group(id.0, group)).map(|()| Element { group, is_leaf, depth })
        })
    }

    pub fn modify(
        &mut self,
        host: &mut dyn Host,
        id: ElementId,
        selected: &[u8],
        context: &[u8],
    ) -> Result {
        let group = &mut self.elements.get_mut(id)?.group;
        if scheduling_bitmask::BW_SHARE.get(selected) {
            group.share = scheduling_context::BW_SHARE.get(context);
        }
        if scheduling_bitmask::MAX_AVERAGE_BW.get(selected) {
            group.bits_per_second = limit(context);
        }
        granted(host.put_rate_group(id.0, *group))
    }

    pub fn remove(&mut self, host: &mut dyn Host, id: ElementId) -> Result {
        self.elements.remove(id).map(|_| host.remove_rate_group(id.0))
    }

    /// Checks one that a queue is to join. 0 stands for none.
    pub fn leaf(&self, id: u32) -> Result<Option<u32>> {
        let is_leaf = id == 0 || self.elements.get(id.into())?.is_leaf;
        ensure!(is_leaf, BadParameter, "element {id} is no leaf");
        Ok((id != 0).then_some(id))
    }

    pub fn set_pace(&mut self, index: u16, kilobits: u32) -> Result {
        ensure!((1..1 << limits::LOG_RATES).contains(&index), BadParameter, "rate index {index}");
        match kilobits {
            0 => self.paces.remove(&index),
            _ => self.paces.insert(index, kilobits),
        };
        Ok(())
    }

    /// In bits a second. Index 0 stands for none.
    pub fn pace(&self, index: u16) -> Result<Option<u64>> {
        let found = self.paces.get(&index).map(|&kilobits| u64::from(kilobits) * 1000);
        let found = found.ok_or_else(|| error!(BadResource, "no rate has the index {index}"));
        (index != 0).then_some(found).transpose()
    }

    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.elements.shed().inspect(|id| host.remove_rate_group(id.0)).is_some()
    }
}
