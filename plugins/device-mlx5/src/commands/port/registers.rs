//! The registers behind ACCESS_REG, which give ethtool its answers.

use firmware::checker::check_fields;
use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use mlx5_layout::*;
use wasmnic_plugin::device::Host;
use wasmnic_spec::Layout;

use super::physical;
use crate::base::command::Command;
use crate::base::config::Config;
use crate::base::limits;
use crate::data::events;
use crate::objects::eqs::Eqs;
use crate::objects::port::Port;

const UP: u8 = 1;
const DOWN: u8 = 2;

const MCQI_SIZE: usize = mcqi_reg::SIZE + mcqi_version::SIZE;

/// What the registers are about.
struct Subject<'a> {
    config: &'a Config,
    port: &'a mut Port,
    eqs: &'a mut Eqs,
}

struct Register {
    id: u16,
    name: &'static str,
    size: usize,
    /// Without one, the register is plain bytes.
    layout: Option<Layout>,
    /// Fills in what the guest sent, so that index fields come back unchanged.
    read: fn(&Subject, &mut dyn Host, &mut [u8]) -> Result,
    write: fn(&mut Subject, &mut dyn Host, &[u8]) -> Result,
}

macro_rules! registers {
    ($($id:literal $name:literal: $size:expr, $layout:expr => $read:ident, $write:ident;)*) => {
        &[$(Register {
            id: $id, name: $name, size: $size, layout: $layout, read: $read, write: $write,
        }),*]
    };
}

const REGISTERS: &[Register] = registers! {
    0x5003 "PMTU": pmtu_reg::SIZE, Some(pmtu_reg::LAYOUT) => mtu, set_mtu;
    0x5004 "PTYS": ptys_reg::SIZE, Some(ptys_reg::LAYOUT) => modes, set_modes;
    0x5006 "PAOS": paos_reg::SIZE, Some(paos_reg::LAYOUT) => status, set_status;
    0x5007 "PFCC": pfcc_reg::SIZE, Some(pfcc_reg::LAYOUT) => pause, set_pause;
    0x5008 "PPCNT": ppcnt_reg::SIZE, Some(ppcnt_reg::LAYOUT) => counts, read_only;
    0x5031 "PDDR": pddr_reg::SIZE, Some(pddr_reg::LAYOUT) => diagnosis, read_only;
    0x507f "PCAM": pcam_reg::SIZE, Some(pcam_reg::LAYOUT) => port_features, read_only;
    0x6001 "NODE_DESC": 64, None => node, set_node;
    0x7004 "HOST_ENDIANNESS": 16, None => echo, set_endianness;
    0x9060 "MCQS": mcqs_reg::SIZE, Some(mcqs_reg::LAYOUT) => component, read_only;
    0x9061 "MCQI": MCQI_SIZE, Some(mcqi_reg::LAYOUT) => version, read_only;
    0x907f "MCAM": mcam_reg::SIZE, Some(mcam_reg::LAYOUT) => managed, read_only;
};

pub fn access(
    config: &Config,
    port: &mut Port,
    eqs: &mut Eqs,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    const WRITE: u16 = 0;
    let id = access_register_in::REGISTER_ID.get(&command.input);
    let Some(register) = REGISTERS.iter().find(|register| register.id == id) else {
        bail!(BadParameter, "register {id:#x} is not implemented");
    };
    let Register { name, size, .. } = *register;
    let writes = command.op_mod() == WRITE;
    // A read need only send the fields that say what to read.
    let mut given = access_register_in::REGISTER_DATA.onwards(&command.input).to_vec();
    ensure!(!writes || given.len() >= size, BadInputLength, "{name} has {size} bytes");
    given.resize(size, 0);
    if let Some(layout) = register.layout {
        check_fields(&[layout], &given[..layout.size])?;
    }
    let answer = &mut command.output[access_register_out::REGISTER_DATA.byte_offset()..];
    let Some(answer) = answer.get_mut(..size) else {
        bail!(BadOutputLength, "{name} has {size} bytes");
    };
    let mut subject = Subject { config, port, eqs };
    if writes {
        (register.write)(&mut subject, host, &given)?;
    }
    answer.copy_from_slice(&given);
    (register.read)(&subject, host, answer)
}

fn read_only(_: &mut Subject, _: &mut dyn Host, _: &[u8]) -> Result {
    bail!(BadParameter, "the register is read-only")
}

fn mtu(Subject { port, .. }: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    pmtu_reg::MAX_MTU.set(register, limits::PORT_MTU);
    pmtu_reg::ADMIN_MTU.set(register, port.mtu());
    pmtu_reg::OPER_MTU.set(register, port.mtu());
    Ok(())
}

fn set_mtu(Subject { port, .. }: &mut Subject, host: &mut dyn Host, register: &[u8]) -> Result {
    port.set_mtu(host, pmtu_reg::ADMIN_MTU.get(register))
}

fn modes(
    Subject { config, port, .. }: &Subject,
    host: &mut dyn Host,
    register: &mut [u8],
) -> Result {
    const NEGOTIATED: u8 = 1;
    const ETHERNET: u8 = 1 << 2;
    let is_ethernet = ptys_reg::PROTO_MASK.get(register) == ETHERNET;
    ensure!(is_ethernet, BadParameter, "the port has only Ethernet's modes");
    let mode = 1 << config.link.bit;
    ptys_reg::ETH_PROTO_CAPABILITY.set(register, mode);
    ptys_reg::ETH_PROTO_ADMIN.set(register, mode);
    if port.is_up(host) {
        ptys_reg::AN_STATUS.set(register, NEGOTIATED);
        ptys_reg::ETH_PROTO_OPER.set(register, mode);
        ptys_reg::ETH_PROTO_LP_ADVERTISE.set(register, mode);
        // In units of 100 Mb/s.
        ptys_reg::DATA_RATE_OPER.set(register, config.link.gbps * 10);
    }
    Ok(())
}

fn set_modes(Subject { config, .. }: &mut Subject, _: &mut dyn Host, register: &[u8]) -> Result {
    let unchanged = ptys_reg::ETH_PROTO_ADMIN.get(register) == 1 << config.link.bit
        && !ptys_reg::AN_DISABLE_ADMIN.get(register);
    ensure!(unchanged, BadParameter, "the link has one mode, and negotiates it");
    Ok(())
}

fn status(Subject { port, .. }: &Subject, host: &mut dyn Host, register: &mut [u8]) -> Result {
    paos_reg::ADMIN_STATUS.set(register, if port.is_enabled() { UP } else { DOWN });
    paos_reg::OPER_STATUS.set(register, if port.is_up(host) { UP } else { DOWN });
    Ok(())
}

fn set_status(
    Subject { port, eqs, .. }: &mut Subject,
    host: &mut dyn Host,
    register: &[u8],
) -> Result {
    let enabled = match paos_reg::ADMIN_STATUS.get(register) {
        _ if !paos_reg::ASE.get(register) => return Ok(()),
        UP => true,
        DOWN => false,
        other => bail!(BadParameter, "status {other} is not supported"),
    };
    if port.enable(host, enabled) {
        events::link(port, eqs, host);
    }
    Ok(())
}

fn pause(_: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    register.fill(0);
    Ok(())
}

fn set_pause(_: &mut Subject, _: &mut dyn Host, register: &[u8]) -> Result {
    use pfcc_reg::*;
    let global = PPTX.get(register) || PPRX.get(register);
    let by_priority = PFCTX.get(register) != 0 || PFCRX.get(register) != 0;
    ensure!(!global && !by_priority, BadParameter, "pause frames are not supported");
    Ok(())
}

fn counts(_: &Subject, host: &mut dyn Host, register: &mut [u8]) -> Result {
    let (group, priority) = (ppcnt_reg::GRP.get(register), ppcnt_reg::PRIO_TC.get(register));
    physical::fill(host, group, priority, ppcnt_reg::COUNTER_SET.of_mut(register))
}

fn diagnosis(_: &Subject, host: &mut dyn Host, register: &mut [u8]) -> Result {
    const TROUBLESHOOTING: u8 = 1;
    const NO_CABLE: u32 = 1024;
    let wanted = pddr_reg::PAGE_SELECT.get(register);
    ensure!(wanted == TROUBLESHOOTING, BadParameter, "PDDR has no page {wanted}");
    let page = pddr_reg::PAGE_DATA.of_mut(register);
    pddr_troubleshooting_page::STATUS_OPCODE.set(page, if host.has_link() { 0 } else { NO_CABLE });
    Ok(())
}

/// Which of the port's optional registers and counters exist.
fn port_features(_: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    use pcam_reg::*;
    let [has_registers, has_features] =
        [ACCESS_REG_GROUP.get(register), FEATURE_GROUP.get(register)].map(|group| group == 0);
    pcam_regs_5000_to_507f::PPCNT.set(PORT_ACCESS_REG_CAP_MASK.of_mut(register), has_registers);
    let features = FEATURE_CAP_MASK.of_mut(register);
    pcam_enhanced_features::RX_ICRC_ENCAPSULATED_COUNTER.set(features, has_features);
    Ok(())
}

fn node(Subject { port, .. }: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    register.copy_from_slice(port.node_description());
    Ok(())
}

fn set_node(Subject { port, .. }: &mut Subject, _: &mut dyn Host, register: &[u8]) -> Result {
    port.describe_node(register);
    Ok(())
}

fn echo(_: &Subject, _: &mut dyn Host, _: &mut [u8]) -> Result {
    Ok(())
}

fn set_endianness(_: &mut Subject, _: &mut dyn Host, register: &[u8]) -> Result {
    ensure!(register[0] == 0, BadParameter, "the guest is big-endian");
    Ok(())
}

/// The firmware has one component, and no update of it is pending.
fn component(_: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    const BOOT_IMAGE: u16 = 1;
    mcqs_reg::LAST_INDEX_FLAG.set(register, true);
    mcqs_reg::IDENTIFIER.set(register, BOOT_IMAGE);
    Ok(())
}

fn version(Subject { config, .. }: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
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
fn managed(_: &Subject, _: &mut dyn Host, register: &mut [u8]) -> Result {
    let is_first_group = mcam_reg::ACCESS_REG_GROUP.get(register) == 0;
    let registers = mcam_reg::ACCESS_REGS.of_mut(register);
    mcam_access_reg::MCQS.set(registers, is_first_group);
    mcam_access_reg::MCQI.set(registers, is_first_group);
    Ok(())
}
