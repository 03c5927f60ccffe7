//! The virtual port's context, state and partition key.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::{
    modify_nic_vport_context_in, modify_nic_vport_field_select, nic_vport_context,
    query_hca_vport_pkey_out, query_nic_vport_context_out, query_vport_state_out,
};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Counter;
use wasmnic_spec::infiniband::DEFAULT_PARTITION;

use crate::base::command::Command;
use crate::base::config::Config;
use crate::base::family::VportId;
use crate::objects::counter_set::CounterSets;
use crate::objects::eswitch::{Eswitch, FOLLOWS_THE_LINK};
use crate::objects::port::Port;
use crate::objects::vport::Vport;

pub fn query(
    config: &Config,
    port: &Port,
    counter_sets: &CounterSets,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let vport = config.family.vport_in(&command.input)?;
    let context = query_nic_vport_context_out::NIC_VPORT_CONTEXT.of_mut(&mut command.output);
    if vport.is_function() {
        let mut other = Vport::new(config, port.mtu());
        other.assign(host.function(vport.0).address);
        *context = *other.context();
        return Ok(());
    }
    *context = *port.vport_context();
    let violations = counter_sets.numbers().map(|set| host.counter(set, Counter::KeyViolations));
    let violations = violations.sum::<u64>().try_into().unwrap_or(u16::MAX);
    nic_vport_context::QKEY_VIOLATION_COUNTER.set(context, violations);
    Ok(())
}

pub fn modify(
    config: &Config,
    port: &mut Port,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let selected = modify_nic_vport_context_in::FIELD_SELECT.of(&command.input);
    let given = modify_nic_vport_context_in::NIC_VPORT_CONTEXT.of(&command.input);
    match config.family.vport_in(&command.input)? {
        VportId::OWN => port.modify_vport(host, selected, given),
        vport => assign(host, vport, selected, given)?,
    }
    Ok(())
}

/// A manager can give a function its address, which the GUID follows. Zero takes it back.
fn assign(host: &mut dyn Host, vport: VportId, selected: &[u8], given: &[u8]) -> Result {
    use modify_nic_vport_field_select::{NODE_GUID, PERMANENT_ADDRESS, SIZE};
    let mut others = [0; SIZE];
    others.copy_from_slice(selected);
    PERMANENT_ADDRESS.set(&mut others, false);
    NODE_GUID.set(&mut others, false);
    let is_allowed = vport.is_function() && others == [0; SIZE];
    ensure!(is_allowed, BadParameter, "only the address of another function can be set");
    if PERMANENT_ADDRESS.get(selected) {
        let address = nic_vport_context::PERMANENT_ADDRESS.get(given);
        host.assign_address(vport.0, Some(address).filter(|&address| address != 0));
    }
    Ok(())
}

pub fn query_state(
    config: &Config,
    port: &Port,
    eswitch: &Eswitch,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let (admin_state, is_up) = match config.family.vport_in(&command.input)? {
        vport if vport.is_function() => (eswitch.admin_state(vport), eswitch.is_open(host, vport)),
        _ => (FOLLOWS_THE_LINK, port.is_up(host)),
    };
    query_vport_state_out::ADMIN_STATE.set(&mut command.output, admin_state);
    query_vport_state_out::STATE.set(&mut command.output, is_up.into());
    Ok(())
}

pub fn query_pkey(_: &mut dyn Host, command: &mut Command) -> Result {
    query_hca_vport_pkey_out::PKEY.set(&mut command.output, DEFAULT_PARTITION);
    Ok(())
}
