//! The function's name, and its firmware.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::*;
use wasmnic_plugin::device::Host;
use wasmnic_spec::management::port_info;

use super::subject::Subject;
use crate::commands::port::infiniband;

pub fn node(Subject { port, .. }: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    register.copy_from_slice(port.node_description());
    Ok(())
}

pub fn set_node(
    Subject { port, .. }: &mut Subject,
    host: &mut dyn Host,
    register: &[u8],
) -> Result {
    port.describe_node(host, register);
    Ok(())
}

pub fn services(_: &Subject, host: &mut dyn Host, register: &mut [u8]) -> Result {
    let mask = port_info::CAPABILITIES.get(&infiniband::read_port_info(host)?);
    pcap_reg::PORT_CAPABILITY_MASK.set(register, mask);
    Ok(())
}

pub fn set_services(_: &mut Subject, host: &mut dyn Host, register: &[u8]) -> Result {
    host.set_port_capabilities(pcap_reg::PORT_CAPABILITY_MASK.get(register));
    Ok(())
}

pub fn echo(_: &Subject, _: &mut dyn Host, _: &mut [u8]) -> Result {
    Ok(())
}

pub fn set_endianness(_: &mut Subject, _: &mut dyn Host, register: &[u8]) -> Result {
    ensure!(register[0] == 0, BadParameter, "the guest is big-endian");
    Ok(())
}

/// The firmware has one component, and no update of it is pending.
pub fn component(_: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    const BOOT_IMAGE: u16 = 1;
    mcqs_reg::LAST_INDEX_FLAG.set(register, true);
    mcqs_reg::IDENTIFIER.set(register, BOOT_IMAGE);
    Ok(())
}

pub fn version(Subject { config, .. }: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    const VERSION: u8 = 1;
    ensure!(
        mcqi_reg::INFO_TYPE.get(register) == VERSION,
        BadParameter,
        "only the version is known"
    );
    let [major, minor, subminor] = config.firmware_version;
    let [high, low] = subminor.to_be_bytes();
    let packed = u32::from_be_bytes([major as u8, minor as u8, high, low]);
    mcqi_version::VERSION.set(&mut register[mcqi_reg::DATA.byte_offset()..], packed);
    Ok(())
}

/// Which management registers exist.
pub fn managed(_: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    let is_first_group = mcam_reg::ACCESS_REG_GROUP.get(register) == 0;
    let registers = mcam_reg::ACCESS_REGS.of_mut(register);
    mcam_access_reg::MCQS.set(registers, is_first_group);
    mcam_access_reg::MCQI.set(registers, is_first_group);
    Ok(())
}
