//! The virtual port's context, state and partition key.

use firmware::error::Result;
use mlx5_layout::{
    modify_nic_vport_context_in, nic_vport_context, query_hca_vport_pkey_out,
    query_nic_vport_context_out, query_vport_state_out,
};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Counter;

use crate::base::command::Command;
use crate::objects::counter_set::CounterSets;
use crate::objects::port::{DEFAULT_PARTITION, Port};

pub fn query(
    port: &Port,
    counter_sets: &CounterSets,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let context = query_nic_vport_context_out::NIC_VPORT_CONTEXT.of_mut(&mut command.output);
    *context = *port.vport_context();
    let violations = counter_sets.numbers().map(|set| host.counter(set, Counter::KeyViolations));
    let violations = violations.sum::<u64>().try_into().unwrap_or(u16::MAX);
    nic_vport_context::QKEY_VIOLATION_COUNTER.set(context, violations);
    Ok(())
}

pub fn modify(port: &mut Port, host: &mut dyn Host, command: &mut Command) -> Result {
    let selected = modify_nic_vport_context_in::FIELD_SELECT.of(&command.input);
    let given = modify_nic_vport_context_in::NIC_VPORT_CONTEXT.of(&command.input);
    port.modify_vport(host, selected, given);
    Ok(())
}

pub fn query_state(port: &Port, host: &mut dyn Host, command: &mut Command) -> Result {
    const FOLLOWS_THE_LINK: u8 = 2;
    query_vport_state_out::ADMIN_STATE.set(&mut command.output, FOLLOWS_THE_LINK);
    query_vport_state_out::STATE.set(&mut command.output, port.is_up(host).into());
    Ok(())
}

pub fn query_pkey(_: &mut dyn Host, command: &mut Command) -> Result {
    query_hca_vport_pkey_out::PKEY.set(&mut command.output, DEFAULT_PARTITION);
    Ok(())
}
