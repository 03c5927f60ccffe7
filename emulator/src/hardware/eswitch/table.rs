//! One table of rules. Those with the same masks are found by one hash, so a frame costs as much as
//! there are kinds of rule, however many there are of each.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::Hasher;
use std::mem;

use hashbrown::hash_table::{Entry as Slot, HashTable};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::matching::Subject;
use crate::base::cache::prefetch;
use crate::net::{Frame, Notes};
use crate::wit::steering::{Condition, Edit, Field, Rule, Target};

/// How many frames a large table prepares for at once.
pub const FRAMES_AHEAD: usize = 16;

type Values = SmallVec<[u64; 4]>;

#[derive(Default)]
pub struct Table {
    pub miss: Option<u32>,
    pub misses: Cell<u64>,
    /// By position.
    conditions: FxHashMap<u32, Box<[Condition]>>,
    /// By their masks.
    kinds: IndexMap<Vec<(u8, bool, u64)>, Kind, FxBuildHasher>,
}

/// What a rule does.
pub struct Entry {
    /// Counts the rules of the NIC, for listings.
    pub number: u32,
    pub position: u32,
    pub hits: Cell<u64>,
    pub tag: Option<u32>,
    pub targets: SmallVec<[Target; 2]>,
    pub counters: SmallVec<[u32; 2]>,
    pub edits: Box<[Edit]>,
}

struct Kind {
    masks: Vec<(Field, bool, u64)>,
    winners: HashTable<Winner>,
    /// The other rules, by their values and positions.
    shadowed: BTreeMap<(Values, u32), Entry>,
}

/// The lowest of the rules that want these values. It fills two cache lines, and touches no third.
#[repr(align(64))]
struct Winner {
    values: Values,
    entry: Entry,
}

fn masks_of(conditions: &[Condition]) -> Vec<(u8, bool, u64)> {
    conditions.iter().map(|it| (it.field as u8, it.inner, it.mask)).collect()
}

fn values_of(conditions: &[Condition]) -> Values {
    conditions.iter().map(|Condition { mask, value, .. }| value & mask).collect()
}

fn hash(values: impl IntoIterator<Item = u64>) -> u64 {
    let mut hasher = FxHasher::default();
    values.into_iter().for_each(|value| hasher.write_u64(value));
    hasher.finish()
}

impl Kind {
    #[inline(always)]
    fn values_in(&self, subject: &Subject, notes: &Notes) -> impl Iterator<Item = u64> {
        let masked = |&(field, inner, mask)| subject.value(field, inner, notes).unwrap_or(0) & mask;
        self.masks.iter().map(masked)
    }

    fn slot(&mut self, values: &Values) -> Slot<'_, Winner> {
        let rehash = |it: &Winner| hash(it.values.iter().copied());
        self.winners.entry(hash(values.iter().copied()), |it| it.values == *values, rehash)
    }
}

impl Table {
    pub fn len(&self) -> usize {
        self.conditions.len()
    }

    /// How many lookups a frame takes.
    pub fn kinds(&self) -> usize {
        self.kinds.len()
    }

    pub fn has(&self, position: u32) -> bool {
        self.conditions.contains_key(&position)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let kinds = self.kinds.values();
        kinds.flat_map(|kind| kind.winners.iter().map(|it| &it.entry).chain(kind.shadowed.values()))
    }

    pub fn conditions_of(&self, entry: &Entry) -> &[Condition] {
        &self.conditions[&entry.position]
    }

    pub fn put(&mut self, position: u32, number: u32, rule: Rule) {
        self.remove(position);
        let Rule { conditions, edits, targets, tag, counters } = rule;
        let kind = self.kinds.entry(masks_of(&conditions)).or_insert_with(|| Kind {
            masks: conditions.iter().map(|it| (it.field, it.inner, it.mask)).collect(),
            winners: HashTable::new(),
            shadowed: BTreeMap::new(),
        });
        let (targets, counters, edits) = (targets.into(), counters.into(), edits.into());
        let mut entry =
            Entry { number, position, hits: Cell::new(0), tag, targets, counters, edits };
        let values = values_of(&conditions);
        match kind.slot(&values) {
            Slot::Vacant(slot) => _ = slot.insert(Winner { values, entry }),
            Slot::Occupied(slot) => {
                let winner = &mut slot.into_mut().entry;
                if position < winner.position {
                    mem::swap(winner, &mut entry);
                }
                kind.shadowed.insert((values, entry.position), entry);
            }
        }
        self.conditions.insert(position, conditions.into());
    }

    pub fn remove(&mut self, position: u32) {
        let Some(conditions) = self.conditions.remove(&position) else { return };
        let (masks, values) = (masks_of(&conditions), values_of(&conditions));
        let kind = &mut self.kinds[&masks];
        if kind.shadowed.remove(&(values.clone(), position)).is_some() {
            return;
        }
        let alike = (values.clone(), 0)..=(values.clone(), u32::MAX);
        let next = kind.shadowed.extract_if(alike, |_, _| true).next();
        match (kind.slot(&values), next) {
            (Slot::Occupied(slot), Some((_, next))) => slot.into_mut().entry = next,
            (Slot::Occupied(slot), None) => _ = slot.remove(),
            (Slot::Vacant(_), _) => unreachable!("each rule is in the index"),
        }
        if kind.winners.is_empty() {
            self.kinds.swap_remove(&masks);
        }
    }

    /// The matching rule at the lowest position. It counts a hit or a miss.
    pub fn find(&self, subject: &Subject, notes: &Notes) -> Option<&Entry> {
        let found = self.kinds.values().filter_map(|kind| {
            let values = Values::from_iter(kind.values_in(subject, notes));
            Some(&kind.winners.find(hash(values.iter().copied()), |it| it.values == values)?.entry)
        });
        let entry = found.min_by_key(|entry| entry.position);
        entry.map_or(&self.misses, |entry| &entry.hits).update(|before| before + 1);
        entry
    }

    /// Starts to bring what [`Self::find`] will read into the cache. All hashes come first, so that
    /// the misses overlap.
    pub fn prepare_for<'a>(
        &self,
        frames: impl Iterator<Item = &'a Frame>,
        vxlan_ports: &[u16],
        notes: &Notes,
    ) {
        let mut wanted = SmallVec::<[_; FRAMES_AHEAD]>::new();
        for frame in frames {
            let subject = Subject::new(frame, vxlan_ports);
            for kind in self.kinds.values() {
                wanted.push((&kind.winners, hash(kind.values_in(&subject, notes))));
            }
        }
        for &(winners, hash) in &wanted {
            winners.find(hash, |_| true).into_iter().for_each(prefetch);
        }
    }
}
