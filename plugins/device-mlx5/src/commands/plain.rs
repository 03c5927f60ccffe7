//! The objects that are no more than a number.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::number::Number;
use firmware::table::{Kept, Table};
use mlx5_layout::{create_reserved_qpn_in, create_uctx_out, destroy_uctx_in};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::base::limits::LOG_RESERVED_QPNS;
use crate::base::number::{Qpn, ReservedBlock, Uid};
use crate::objects::plain::{ReservedBlocks, UserContexts};
use crate::objects::queues::Queues;

pub fn allocate<N: Number, T: Default>(
    table: &mut Table<N, T>,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    command.created(table.insert(T::default(), Kept::default())?);
    Ok(())
}

pub fn free<N: Number, T>(
    table: &mut Table<N, T>,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    table.remove(command.object()).map(drop)
}

pub fn allocate_xrcd(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    allocate(queues.xrc_domains_mut(), host, command)
}

pub fn free_xrcd(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    free(queues.xrc_domains_mut(), host, command)
}

/// Numbers that a connection manager may use in place of a QP's.
pub fn reserve_qpns(
    reserved_blocks: &mut ReservedBlocks,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let log_count = create_reserved_qpn_in::LOG_OBJ_RANGE.get(&command.input);
    ensure!(log_count == LOG_RESERVED_QPNS, BadParameter, "2^{log_count} numbers");
    command.created(Qpn(reserved_blocks.insert((), Kept::default())?.0 << LOG_RESERVED_QPNS));
    Ok(())
}

pub fn release_qpns(
    reserved_blocks: &mut ReservedBlocks,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    reserved_blocks.remove(ReservedBlock(command.object::<Qpn>().0 >> LOG_RESERVED_QPNS))
}

pub fn create_context(
    config: &Config,
    user_contexts: &mut UserContexts,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    config.require(Feature::Devx)?;
    let uid = user_contexts.insert((), Kept::default())?;
    create_uctx_out::UID.set(&mut command.output, uid.0 as u16);
    Ok(())
}

pub fn destroy_context(
    user_contexts: &mut UserContexts,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    user_contexts.remove(Uid(destroy_uctx_in::UID.get(&command.input).into()))
}
