//! The entries of flow tables: what they do with a frame, and where they send it.

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use mlx5_layout::flow_context_action::*;
use mlx5_layout::{
    delete_fte_in, dest_format_struct, flow_context, flow_counter_list, query_fte_out, set_fte_in,
};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::steering::{Edit, Target};
use wasmnic_spec::inet::ethernet;

use super::flow::{place, table};
use crate::base::command::Command;
use crate::base::limits;
use crate::objects::flow_counters::FlowCounters;
use crate::objects::flows::{Actions, Flows};
use crate::objects::place::Place;
use crate::objects::plain::{Reformats, Rewrites};
use crate::objects::rss::Rss;

const TO_VPORT: u8 = 0;
const TO_TABLE: u8 = 1;
const TO_TIR: u8 = 2;

/// Creates an entry or replaces it: the driver sends all of it either way.
pub fn set(
    rss: &Rss,
    flow_counters: &FlowCounters,
    rewrites: &Rewrites,
    reformats: &Reformats,
    flows: &mut Flows,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let (table, place, input) = (table(flows, command)?, place(flows, command)?, &command.input);
    let context = set_fte_in::FLOW_CONTEXT.onwards(input);
    let action = flow_context::ACTION.of(context);
    check(action, place)?;
    let [destinations, counters] = lists(context)?;

    flows.set_entry(host, table, set_fte_in::FLOW_INDEX.get(input), context, |flows| {
        let target = |destination: &Listed| {
            let id = dest_format_struct::DESTINATION_ID.get(destination);
            match dest_format_struct::DESTINATION_TYPE.get(destination) {
                TO_VPORT if place == Place::FORWARDING => {
                    Ok(Target::Vport(flows.family().vport(id as u16)?.0))
                }
                TO_TABLE => flows.jump(table, id, set_fte_in::IGNORE_FLOW_LEVEL.get(input)),
                TO_TIR if place.reaches_tirs() => Ok(Target::Group(rss.tirs().known(id)?.0)),
                other => bail!(BadParameter, "destination type {other} is not supported"),
            }
        };
        let goes_on = !DROP.get(action);
        let targets = destinations.iter().filter(|_| FWD_DEST.get(action) && goes_on).map(target);
        let passes = (ALLOW.get(action) && goes_on).then_some(Ok(Target::Pass));
        let counter = |it| flow_counters.known(flow_counter_list::FLOW_COUNTER_ID.get(it));
        let counters = counters.iter().filter(|_| COUNT.get(action));
        Ok(Actions {
            edits: edits(rewrites, reformats, place, context)?,
            targets: targets.chain(passes).collect::<Result<_>>()?,
            counters: counters.map(|it| counter(&it[..])).collect::<Result<_>>()?,
        })
    })
}

fn check(action: &[u8; SIZE], place: Place) -> Result {
    let mut others = *action;
    macro_rules! allow {
        ($($bit:ident),+ if $holds:expr) => { if $holds { $($bit.set(&mut others, false);)+ } };
    }
    allow!(FWD_DEST, DROP, COUNT, MOD_HDR if true);
    allow!(ALLOW if !place.reaches_tirs());
    allow!(VLAN_POP, VLAN_POP_2, VLAN_PUSH, VLAN_PUSH_2 if place.is_in_eswitch());
    allow!(DECAP, PACKET_REFORMAT if place.reformats());
    ensure!(others == [0; SIZE], BadParameter, "action {action:02x?} is not supported");
    Ok(())
}

type Listed = [u8; dest_format_struct::SIZE];

/// The destinations, and the counters.
fn lists(context: &[u8]) -> Result<[&[Listed]; 2]> {
    let destinations = flow_context::DESTINATION_LIST_SIZE.get(context) as usize;
    let counters = flow_context::FLOW_COUNTER_LIST_SIZE.get(context) as usize;
    let fits = destinations.max(counters) <= 1 << limits::LOG_FLOW_DESTINATIONS;
    ensure!(fits, LimitExceeded, "{destinations} destinations and {counters} counters");
    let (listed, _) = flow_context::DESTINATION.onwards(context).as_chunks();
    ensure!(destinations + counters <= listed.len(), BadInputLength, "its lists are cut short");
    Ok([&listed[..destinations], &listed[destinations..][..counters]])
}

/// In the order in which hardware does them.
fn edits(
    rewrites: &Rewrites,
    reformats: &Reformats,
    place: Place,
    context: &[u8],
) -> Result<Vec<Edit>> {
    let (action, mut edits) = (flow_context::ACTION.of(context), Vec::new());
    edits.extend(DECAP.get(action).then_some(Edit::Unwrap));
    edits.extend(VLAN_POP.get(action).then_some(Edit::PopVlan));
    edits.extend(VLAN_POP_2.get(action).then_some(Edit::PopVlan));
    if MOD_HDR.get(action) {
        let rewrite = rewrites.get(flow_context::MODIFY_HEADER_ID.get(context).into())?;
        edits.extend(rewrite.edits_at(place)?);
    }
    let push = |tag: &[u8; 4]| Edit::Insert((ethernet::ETHERTYPE.byte_offset() as u8, tag.into()));
    edits.extend(VLAN_PUSH.get(action).then(|| push(flow_context::PUSH_VLAN.of(context))));
    edits.extend(VLAN_PUSH_2.get(action).then(|| push(flow_context::PUSH_VLAN_2.of(context))));
    if PACKET_REFORMAT.get(action) {
        edits.push(reformats.get(flow_context::PACKET_REFORMAT_ID.get(context).into())?.clone());
    }
    Ok(edits)
}

pub fn query(flows: &Flows, _: &mut dyn Host, command: &mut Command) -> Result {
    let (table, index) = (table(flows, command)?, delete_fte_in::FLOW_INDEX.get(&command.input));
    let context = &mut command.output[query_fte_out::FLOW_CONTEXT.byte_offset()..];
    flows.describe_entry(table, index, context)
}

pub fn delete(flows: &mut Flows, host: &mut dyn Host, command: &mut Command) -> Result {
    flows.remove_entry(host, table(flows, command)?, delete_fte_in::FLOW_INDEX.get(&command.input))
}
