//! Event queues.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::{create_eq_in, eqc, query_eq_out};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::objects::eqs::Eqs;
use crate::objects::memory::Memory;
use crate::objects::plain::Uars;
use crate::ring::eq::Eq;

pub fn create(
    memory: &Memory,
    uars: &Uars,
    eqs: &mut Eqs,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    ensure!(!command.uid().is_user(), BadParameter, "only the kernel may create EQs");
    let context = create_eq_in::EQ_CONTEXT_ENTRY.of(&command.input);
    let pages = create_eq_in::PAS.onwards(&command.input);
    let uar = uars.known(eqc::UAR_PAGE.get(context))?;
    let subscriptions = create_eq_in::EVENT_BITMASK.get(&command.input);
    let eq = Eq::new(memory.pages(), context, pages, uar, subscriptions)?;
    let eqn = eqs.add(eq, command.keep(create_eq_in::EQ_CONTEXT_ENTRY))?;
    command.created(eqn);
    Ok(())
}

pub fn destroy(eqs: &mut Eqs, _: &mut dyn Host, command: &mut Command) -> Result {
    eqs.remove(command.object())
}

pub fn query(eqs: &Eqs, _: &mut dyn Host, command: &mut Command) -> Result {
    let eqn = command.object();
    let context = query_eq_out::EQ_CONTEXT_ENTRY.of_mut(&mut command.output);
    context.copy_from_slice(eqs.table().context(eqn)?);
    eqs.table().get(eqn).map(|eq| eq.describe(&mut command.output))
}
