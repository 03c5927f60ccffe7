//! Flow tables for received frames, and for RoCE packets, where `rdma stat` has its optional
//! counters. A group gives a range of a table's entries one mask.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::steering::{Field, Rule, Target};

use super::kept_entry::KeptEntry;
use super::matching::Criteria;
use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, ensure, granted};
use crate::layout::*;
use crate::limits;
use crate::nic::Nic;
use crate::number::{FlowGroupId, FlowTableId};
use crate::table::Table;

#[derive(Default)]
pub struct Flows {
    pub tables: Table<FlowTableId, FlowTable>,
    pub groups: Table<FlowGroupId, FlowGroup>,
    pub entries: BTreeMap<(FlowTableId, u32), KeptEntry>,
    /// For each `Traffic`.
    roots: [Option<FlowTableId>; 3],
}

/// What passes through a table.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Traffic {
    ReceivedFrames,
    ReceivedRdma,
    SentRdma,
}

impl Traffic {
    fn of(command: &Command) -> Result<Self> {
        match flow_table_in::TABLE_TYPE.get(&command.input) {
            0 => Ok(Self::ReceivedFrames),
            7 => Ok(Self::ReceivedRdma),
            8 => Ok(Self::SentRdma),
            other => bail!(BadParameter, "table type {other} is not supported"),
        }
    }

    fn lacks(self) -> &'static [Field] {
        match self {
            Self::ReceivedFrames => &[Field::Opcode, Field::DestinationQp, Field::SendingQp],
            Self::ReceivedRdma => &[Field::SendingQp],
            Self::SentRdma => &[],
        }
    }
}

pub struct FlowTable {
    traffic: Traffic,
    /// An entry may lead only to a higher level, which rules out loops.
    level: u8,
    size: u32,
    groups: u32,
}

pub struct FlowGroup {
    table: FlowTableId,
    indexes: RangeInclusive<u32>,
    criteria: Criteria,
}

impl Flows {
    pub fn discard(&self, host: &mut dyn Host) {
        Self::default().apply_roots(host);
        self.tables.numbers().for_each(|table| host.remove_table(table));
    }

    pub fn table_of(&self, command: &Command) -> Result<FlowTableId> {
        self.table_for(Traffic::of(command)?, flow_table_in::TABLE_ID.get(&command.input))
    }

    fn table_for(&self, traffic: Traffic, number: u32) -> Result<FlowTableId> {
        let id = FlowTableId(number);
        ensure!(self.tables.get(id)?.traffic == traffic, BadResource, "{id} is of another type");
        Ok(id)
    }

    fn apply_roots(&self, host: &mut dyn Host) {
        let [frames, received, sent] = self.roots.map(|root| root.map(u32::from));
        host.set_roots(frames.as_slice());
        host.set_rdma_roots(received, sent);
    }

    pub fn group_in(&self, table: FlowTableId, id: FlowGroupId) -> Result<&FlowGroup> {
        let group = self.groups.get(id)?;
        ensure!(group.table == table, BadResource, "{id} is not in {table}");
        Ok(group)
    }

    fn miss(&self, traffic: Traffic, context: &[u8]) -> Result<Option<u32>> {
        /// Drops a frame, and lets a RoCE packet pass.
        const DEFAULT: u8 = 0;
        const GO_TO_TABLE: u8 = 1;
        match flow_table_context::TABLE_MISS_ACTION.get(context) {
            DEFAULT => Ok(None),
            GO_TO_TABLE => {
                Ok(Some(self.table_for(traffic, flow_table_context::TABLE_MISS_ID.get(context))?.0))
            }
            other => bail!(BadParameter, "miss action {other} is not supported"),
        }
    }
}

pub fn create_table(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let traffic = Traffic::of(command)?;
    let context = create_flow_table_in::FLOW_TABLE_CONTEXT.of(&command.input);
    let log_size = flow_table_context::LOG_SIZE.get(context);
    ensure!(log_size <= limits::LOG_FLOW_TABLE_SIZE, LimitExceeded, "2^{log_size} entries");
    let miss = nic.flows.miss(traffic, context)?;
    let level = flow_table_context::LEVEL.get(context);
    let id = nic.flows.tables.insert_with(|id| {
        granted(host.put_table(id.0, miss))?;
        Ok(FlowTable { traffic, level, size: 1 << log_size, groups: 0 })
    })?;
    command.created_with(&mut nic.flows.tables, id, create_flow_table_in::FLOW_TABLE_CONTEXT)
}

pub fn modify_table(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let id = nic.flows.table_of(command)?;
    let context = modify_flow_table_in::FLOW_TABLE_CONTEXT.of(&command.input);
    granted(host.put_table(id.0, nic.flows.miss(Traffic::of(command)?, context)?))?;
    let kept = nic.flows.tables.context_mut(id)?;
    flow_table_context::TABLE_MISS_ACTION.copy(context, kept);
    flow_table_context::TABLE_MISS_ID.copy(context, kept);
    Ok(())
}

pub fn destroy_table(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let flows = &mut nic.flows;
    let id = flows.table_of(command)?;
    ensure!(flows.tables.get(id)?.groups == 0, Busy, "{id} still has groups");
    // The driver destroys its last table while that is the root.
    flows.roots = flows.roots.map(|root| root.filter(|&root| root != id));
    flows.apply_roots(host);
    host.remove_table(id.0);
    flows.tables.remove(id).map(|_| ())
}

pub fn set_root(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const DISCONNECT: u16 = 1;
    nic.flows.roots[Traffic::of(command)? as usize] = match command.op_mod() {
        DISCONNECT => None,
        _ => Some(nic.flows.table_of(command)?),
    };
    nic.flows.apply_roots(host);
    Ok(())
}

pub fn create_group(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    use create_flow_group_in::*;
    let (flows, input) = (&mut nic.flows, &command.input);
    let table = flows.table_of(command)?;
    let indexes = START_FLOW_INDEX.get(input)..=END_FLOW_INDEX.get(input);
    let fits = !indexes.is_empty() && *indexes.end() < flows.tables.get(table)?.size;
    ensure!(fits, BadParameter, "{table} has no entries {indexes:?}");
    let criteria = Criteria::new(MATCH_CRITERIA_ENABLE.get(input), MATCH_CRITERIA.of(input))?;
    let traffic = Traffic::of(command)?;
    if let Some(field) = traffic.lacks().iter().find(|&&field| criteria.compares(field)) {
        bail!(BadParameter, "a table for {traffic:?} cannot match on {field:?}");
    }
    let id = flows.groups.insert(FlowGroup { table, indexes, criteria })?;
    flows.groups.keep_context(id, &input[..SIZE])?;
    command.created(id);
    flows.tables.get_mut(table)?.groups += 1;
    Ok(())
}

pub fn destroy_group(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let flows = &mut nic.flows;
    let table = flows.table_of(command)?;
    let id = FlowGroupId(destroy_flow_group_in::GROUP_ID.get(&command.input));
    let (first, last) = flows.group_in(table, id)?.indexes.clone().into_inner();
    let is_empty = flows.entries.range((table, first)..=(table, last)).next().is_none();
    ensure!(is_empty, Busy, "{id} still has entries");
    flows.groups.remove(id)?;
    flows.tables.get_mut(table)?.groups -= 1;
    Ok(())
}

/// Creates an entry or replaces it: the driver sends all of it either way.
pub fn set_entry(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let table = nic.flows.table_of(command)?;
    let index = set_fte_in::FLOW_INDEX.get(&command.input);
    let context = set_fte_in::FLOW_CONTEXT.onwards(&command.input);
    let group = nic.flows.group_in(table, flow_context::GROUP_ID.get(context).into())?;
    ensure!(group.indexes.contains(&index), BadParameter, "entry {index} is not in its group");
    let entries = &nic.flows.entries;
    let has_room = entries.len() < 1 << limits::LOG_FLOWS || entries.contains_key(&(table, index));
    ensure!(has_room, LimitExceeded, "too many flow entries");

    let (targets, counters) = actions(nic, table, context)?;
    let rule = Rule {
        conditions: group.criteria.conditions(flow_context::MATCH_VALUE.of(context)),
        targets,
        tag: Some(flow_context::FLOW_TAG.get(context)).filter(|&tag| tag != 0),
        counters,
    };
    granted(host.put_rule(table.0, index, &rule))?;
    nic.flows.entries.insert((table, index), KeptEntry::new(context));
    Ok(())
}

/// An entry's targets and counters.
fn actions(nic: &Nic, table: FlowTableId, context: &[u8]) -> Result<(Vec<Target>, Vec<u32>)> {
    use flow_context_action::{ALLOW, COUNT, DROP, FWD_DEST};
    let action = flow_context::ACTION.of(context);
    let mut supported = [0; flow_context_action::SIZE];
    FWD_DEST.copy(action, &mut supported);
    DROP.copy(action, &mut supported);
    COUNT.copy(action, &mut supported);
    if nic.flows.tables.get(table)?.traffic != Traffic::ReceivedFrames {
        ALLOW.copy(action, &mut supported);
    }
    ensure!(*action == supported, BadParameter, "action {action:02x?} is not supported");

    let destinations = flow_context::DESTINATION_LIST_SIZE.get(context) as usize;
    let counters = flow_context::FLOW_COUNTER_LIST_SIZE.get(context) as usize;
    let fits = destinations.max(counters) <= 1 << limits::LOG_FLOW_DESTINATIONS;
    ensure!(fits, LimitExceeded, "{destinations} destinations and {counters} counters");
    let listed = flow_context::DESTINATION.onwards(context);
    let (listed, _) = listed.as_chunks::<{ dest_format_struct::SIZE }>();
    ensure!(destinations + counters <= listed.len(), BadInputLength, "its lists are cut short");

    let forwards = FWD_DEST.get(action) && !DROP.get(action);
    let targets = listed[..destinations].iter().filter(|_| forwards);
    let counters = listed[destinations..][..counters].iter().filter(|_| COUNT.get(action));
    let counter = |entry| nic.flow_counters.known(flow_counter_list::FLOW_COUNTER_ID.get(entry));
    let passes = (ALLOW.get(action) && !DROP.get(action)).then_some(Ok(Target::Pass));
    Ok((
        targets.map(|entry| target(nic, table, entry)).chain(passes).collect::<Result<_>>()?,
        counters.map(|entry| Ok(counter(entry)?.0)).collect::<Result<_>>()?,
    ))
}

fn target(nic: &Nic, from: FlowTableId, destination: &[u8]) -> Result<Target> {
    const TABLE: u8 = 1;
    const TIR: u8 = 2;
    let id = dest_format_struct::DESTINATION_ID.get(destination);
    let FlowTable { traffic, level, .. } = *nic.flows.tables.get(from)?;
    match dest_format_struct::DESTINATION_TYPE.get(destination) {
        TIR if traffic == Traffic::ReceivedFrames => Ok(Target::Group(nic.tirs.known(id)?.0)),
        TABLE => {
            let to = nic.flows.table_for(traffic, id)?;
            let deeper = nic.flows.tables.get(to)?.level > level;
            ensure!(deeper, BadParameter, "{to} is on no higher level than {from}");
            Ok(Target::Table(id))
        }
        other => bail!(BadParameter, "destination type {other} is not supported"),
    }
}

pub fn delete_entry(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let table = nic.flows.table_of(command)?;
    let index = delete_fte_in::FLOW_INDEX.get(&command.input);
    let removed = nic.flows.entries.remove(&(table, index));
    ensure!(removed.is_some(), BadResource, "{table} has no entry {index}");
    host.remove_rule(table.0, index);
    Ok(())
}
