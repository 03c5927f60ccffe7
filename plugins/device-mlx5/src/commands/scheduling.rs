//! Rates and scheduling elements. The kernel has commands for those, and user space general objects.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::modify_scheduling_element_in::{MODIFY_BITMASK, SCHEDULING_CONTEXT};
use mlx5_layout::{
    create_sched_elem_in, create_scheduling_element_out, destroy_scheduling_element_in,
    set_pp_rate_limit_in,
};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::number::ElementId;
use crate::objects::rates::Rates;

fn check_hierarchy(hierarchy: u8) -> Result {
    const NIC: u8 = 3;
    ensure!(hierarchy == NIC, BadParameter, "hierarchy {hierarchy} is not supported");
    Ok(())
}

fn named(input: &[u8]) -> Result<ElementId> {
    check_hierarchy(destroy_scheduling_element_in::SCHEDULING_HIERARCHY.get(input))?;
    Ok(destroy_scheduling_element_in::SCHEDULING_ELEMENT_ID.get(input).into())
}

fn context_of_object(input: &[u8]) -> Result<&[u8]> {
    check_hierarchy(create_sched_elem_in::SCHEDULING_HIERARCHY.get(input))?;
    Ok(create_sched_elem_in::SCHED_CONTEXT.of(input))
}

pub fn create(rates: &mut Rates, host: &mut dyn Host, command: &mut Command) -> Result {
    named(&command.input)?;
    let id = rates.add(host, SCHEDULING_CONTEXT.of(&command.input))?;
    create_scheduling_element_out::SCHEDULING_ELEMENT_ID.set(&mut command.output, id.0);
    Ok(())
}

pub fn modify(rates: &mut Rates, host: &mut dyn Host, command: &mut Command) -> Result {
    let input = &command.input;
    rates.modify(host, named(input)?, MODIFY_BITMASK.of(input), SCHEDULING_CONTEXT.of(input))
}

pub fn destroy(rates: &mut Rates, host: &mut dyn Host, command: &mut Command) -> Result {
    rates.remove(host, named(&command.input)?)
}

pub fn create_object(rates: &mut Rates, host: &mut dyn Host, command: &mut Command) -> Result {
    let id = rates.add(host, context_of_object(&command.input)?)?;
    command.created(id);
    Ok(())
}

pub fn modify_object(rates: &mut Rates, host: &mut dyn Host, command: &mut Command) -> Result {
    let selected = create_sched_elem_in::MODIFY_FIELD_SELECT.of(&command.input);
    rates.modify(host, command.object(), selected, context_of_object(&command.input)?)
}

pub fn destroy_object(rates: &mut Rates, host: &mut dyn Host, command: &mut Command) -> Result {
    rates.remove(host, command.object())
}

pub fn set_pace(rates: &mut Rates, _: &mut dyn Host, command: &mut Command) -> Result {
    let index = set_pp_rate_limit_in::RATE_LIMIT_INDEX.get(&command.input);
    rates.set_pace(index, set_pp_rate_limit_in::RATE_LIMIT.get(&command.input))
}
