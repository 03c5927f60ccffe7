//! Queries of the objects that change only by command, which DEVX users send.

use wasmnic_plugin::device::Host;

use crate::command::Command;
use crate::error::{Refusal::*, Result, bail};
use crate::layout::*;
use crate::nic::Nic;

pub fn tis(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let context = nic.tises.context(command.object())?;
    query_tis_out::TIS_CONTEXT.of_mut(&mut command.output).copy_from_slice(context);
    Ok(())
}

pub fn tir(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let context = nic.tirs.context(command.object())?;
    query_tir_out::TIR_CONTEXT.of_mut(&mut command.output).copy_from_slice(context);
    Ok(())
}

pub fn rqt(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let queues = &nic.rqts.get(command.object())?.queues;
    let mut context = nic.rqts.context(command.object())?.to_vec();
    rqtc::RQT_ACTUAL_SIZE.set(&mut context, queues.len() as u16);
    context.extend(queues.iter().flat_map(|rqn| rqn.to_be_bytes()));
    fill(&mut command.output[query_rqt_out::RQT_CONTEXT.byte_offset()..], &context);
    Ok(())
}

pub fn flow_table(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let context = nic.flows.tables.context(nic.flows.table_of(command)?)?;
    query_flow_table_out::FLOW_TABLE_CONTEXT.of_mut(&mut command.output).copy_from_slice(context);
    Ok(())
}

pub fn flow_group(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let id = destroy_flow_group_in::GROUP_ID.get(&command.input).into();
    nic.flows.group_in(nic.flows.table_of(command)?, id)?;
    let start = create_flow_group_in::START_FLOW_INDEX.byte_offset();
    fill(&mut command.output[start..], &nic.flows.groups.context(id)?[start..]);
    Ok(())
}

pub fn flow_entry(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let table = nic.flows.table_of(command)?;
    let index = delete_fte_in::FLOW_INDEX.get(&command.input);
    let Some(entry) = nic.flows.entries.get(&(table, index)) else {
        bail!(BadResource, "{table} has no entry {index}");
    };
    entry.restore(&mut command.output[query_fte_out::FLOW_CONTEXT.byte_offset()..]);
    Ok(())
}

/// A list is cut to the room that the caller left. The context says how long it is.
fn fill(answer: &mut [u8], context: &[u8]) {
    let length = answer.len().min(context.len());
    answer[..length].copy_from_slice(&context[..length]);
}
