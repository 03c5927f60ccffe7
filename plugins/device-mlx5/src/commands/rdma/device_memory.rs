//! Memory on the card. The driver chooses each place.

use firmware::error::Result;
use mlx5_layout::{
    alloc_memic_in, alloc_memic_out, dealloc_memic_in, modify_memic_in, modify_memic_out,
};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::objects::device_memory::DeviceMemory;

pub fn allocate(
    config: &Config,
    device_memory: &mut DeviceMemory,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    config.require(Feature::DeviceMemory)?;
    let start = alloc_memic_in::RANGE_START_ADDR.get(&command.input);
    device_memory.allocate(host, start, alloc_memic_in::MEMIC_SIZE.get(&command.input))?;
    alloc_memic_out::MEMIC_START_ADDR.set(&mut command.output, start);
    Ok(())
}

pub fn free(device_memory: &mut DeviceMemory, _: &mut dyn Host, command: &mut Command) -> Result {
    device_memory.free(dealloc_memic_in::MEMIC_START_ADDR.get(&command.input))
}

/// A window is always there, so giving it up changes nothing.
pub fn window(device_memory: &DeviceMemory, _: &mut dyn Host, command: &mut Command) -> Result {
    let start = modify_memic_in::MEMIC_START_ADDR.get(&command.input);
    let window =
        device_memory.window(start, modify_memic_in::MEMIC_OPERATION_TYPE.get(&command.input))?;
    modify_memic_out::MEMIC_OPERATION_ADDR.set(&mut command.output, window);
    Ok(())
}
