//! The registers behind ACCESS_REG, which give ethtool its answers.

use wasmnic_plugin::device::Host;

use super::{ETHERNET_OVERHEAD, announce_link, counters};
use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, ensure};
use crate::layout::*;
use crate::limits;
use crate::nic::Nic;

const UP: u8 = 1;
const DOWN: u8 = 2;

const MCQI_SIZE: usize = mcqi_reg::SIZE + mcqi_version::SIZE;

struct Register {
    id: u16,
    name: &'static str,
    size: usize,
    /// Fills in what the guest sent, so that index fields come back unchanged.
    read: fn(&Nic, &mut dyn Host, &mut [u8]) -> Result,
    write: fn(&mut Nic, &mut dyn Host, &[u8]) -> Result,
}

#[rustfmt::skip]
const REGISTERS: &[Register] = &[
    Register { id: 0x5003, name: "PMTU", size: pmtu_reg::SIZE, read: mtu, write: set_mtu },
    Register { id: 0x5004, name: "PTYS", size: ptys_reg::SIZE, read: modes, write: set_modes },
    Register { id: 0x5006, name: "PAOS", size: paos_reg::SIZE, read: status, write: set_status },
    Register { id: 0x5007, name: "PFCC", size: pfcc_reg::SIZE, read: pause, write: set_pause },
    Register { id: 0x5008, name: "PPCNT", size: ppcnt_reg::SIZE, read: counts, write: read_only },
    Register { id: 0x5031, name: "PDDR", size: pddr_reg::SIZE, read: diagnosis, write: read_only },
    Register { id: 0x6001, name: "NODE_DESC", size: 64, read: node, write: set_node },
    Register { id: 0x7004, name: "HOST_ENDIANNESS", size: 16, read: echo, write: set_endianness },
    Register { id: 0x9060, name: "MCQS", size: mcqs_reg::SIZE, read: component, write: read_only },
    Register { id: 0x9061, name: "MCQI", size: MCQI_SIZE, read: version, write: read_only },
    Register { id: 0x907f, name: "MCAM", size: mcam_reg::SIZE, read: managed, write: read_only },
];

pub fn access(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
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
    let answer = &mut command.output[access_register_out::REGISTER_DATA.byte_offset()..];
    let Some(answer) = answer.get_mut(..size) else {
        bail!(BadOutputLength, "{name} has {size} bytes");
    };
    if writes {
        (register.write)(nic, host, &given)?;
    }
    answer.copy_from_slice(&given);
    (register.read)(nic, host, answer)
}

fn read_only(_: &mut Nic, _: &mut dyn Host, _: &[u8]) -> Result {
    bail!(BadParameter, "the register is read-only")
}

fn mtu(nic: &Nic, _: &mut dyn Host, register: &mut [u8]) -> Result {
    pmtu_reg::MAX_MTU.set(register, limits::PORT_MTU);
    pmtu_reg::ADMIN_MTU.set(register, nic.port.mtu);
    pmtu_reg::OPER_MTU.set(register, nic.port.mtu);
    Ok(())
}

fn set_mtu(nic: &mut Nic, host: &mut dyn Host, register: &[u8]) -> Result {
    let mtu = pmtu_reg::ADMIN_MTU.get(register);
    ensure!((ETHERNET_OVERHEAD..=limits::PORT_MTU).contains(&mtu), BadParameter, "MTU {mtu}");
    nic.port.mtu = mtu;
    nic.port.apply(host);
    Ok(())
}

fn modes(nic: &Nic, host: &mut dyn Host, register: &mut [u8]) -> Result {
    const NEGOTIATED: u8 = 1;
    let mode = 1 << nic.config.link.bit;
    ptys_reg::ETH_PROTO_CAPABILITY.set(register, mode);
    ptys_reg::ETH_PROTO_ADMIN.set(register, mode);
    if nic.port.is_up(host) {
        ptys_reg::AN_STATUS.set(register, NEGOTIATED);
        ptys_reg::ETH_PROTO_OPER.set(register, mode);
        ptys_reg::ETH_PROTO_LP_ADVERTISE.set(register, mode);
        // In units of 100 Mb/s.
        ptys_reg::DATA_RATE_OPER.set(register, nic.config.link.gbps * 10);
    }
    Ok(())
}

fn set_modes(nic: &mut Nic, _: &mut dyn Host, register: &[u8]) -> Result {
    let unchanged = ptys_reg::ETH_PROTO_ADMIN.get(register) == 1 << nic.config.link.bit
        && !ptys_reg::AN_DISABLE_ADMIN.get(register);
    ensure!(unchanged, BadParameter, "the link has one mode, and negotiates it");
    Ok(())
}

fn status(nic: &Nic, host: &mut dyn Host, register: &mut [u8]) -> Result {
    paos_reg::ADMIN_STATUS.set(register, if nic.port.enabled { UP } else { DOWN });
    paos_reg::OPER_STATUS.set(register, if nic.port.is_up(host) { UP } else { DOWN });
    Ok(())
}

fn set_status(nic: &mut Nic, host: &mut dyn Host, register: &[u8]) -> Result {
    let enabled = paos_reg::ADMIN_STATUS.get(register) == UP;
    if paos_reg::ASE.get(register) && enabled != nic.port.enabled {
        nic.port.enabled = enabled;
        nic.port.apply(host);
        announce_link(nic, host);
    }
    Ok(())
}

fn pause(_: &Nic, _: &mut dyn Host, register: &mut [u8]) -> Result {
    register.fill(0);
    Ok(())
}

fn set_pause(_: &mut Nic, _: &mut dyn Host, register: &[u8]) -> Result {
    use pfcc_reg::*;
    let global = PPTX.get(register) || PPRX.get(register);
    let by_priority = PFCTX.get(register) != 0 || PFCRX.get(register) != 0;
    ensure!(!global && !by_priority, BadParameter, "pause frames are not supported");
    Ok(())
}

fn counts(_: &Nic, host: &mut dyn Host, register: &mut [u8]) -> Result {
    let (group, priority) = (ppcnt_reg::GRP.get(register), ppcnt_reg::PRIO_TC.get(register));
    counters::port_group(host, group, priority, ppcnt_reg::COUNTER_SET.of_mut(register))
}

fn diagnosis(_: &Nic, host: &mut dyn Host, register: &mut [u8]) -> Result {
    const NO_CABLE: u32 = 1024;
    let page = pddr_reg::PAGE_DATA.of_mut(register);
    pddr_troubleshooting_page::STATUS_OPCODE.set(page, if host.has_link() { 0 } else { NO_CABLE });
    Ok(())
}

fn node(nic: &Nic, _: &mut dyn Host, register: &mut [u8]) -> Result {
    register.copy_from_slice(&nic.port.node_description);
    Ok(())
}

fn set_node(nic: &mut Nic, _: &mut dyn Host, register: &[u8]) -> Result {
    nic.port.node_description.copy_from_slice(register);
    Ok(())
}

fn echo(_: &Nic, _: &mut dyn Host, _: &mut [u8]) -> Result {
    Ok(())
}

fn set_endianness(_: &mut Nic, _: &mut dyn Host, register: &[u8]) -> Result {
    ensure!(register[0] == 0, BadParameter, "the guest is big-endian");
    Ok(())
}

/// The firmware has one component, and no update of it is pending.
fn component(_: &Nic, _: &mut dyn Host, register: &mut [u8]) -> Result {
    const BOOT_IMAGE: u16 = 1;
    mcqs_reg::LAST_INDEX_FLAG.set(register, true);
    mcqs_reg::IDENTIFIER.set(register, BOOT_IMAGE);
    Ok(())
}

fn version(nic: &Nic, _: &mut dyn Host, register: &mut [u8]) -> Result {
    const VERSION: u8 = 1;
    ensure!(
        mcqi_reg::INFO_TYPE.get(register) == VERSION,
        BadParameter,
        "only the version is known"
    );
    let [major, minor, subminor] = nic.config.firmware_version;
    let [high, low] = subminor.to_be_bytes();
    let packed = u32::from_be_bytes([major as u8, minor as u8, high, low]);
    mcqi_version::VERSION.set(&mut register[mcqi_reg::DATA.byte_offset()..], packed);
    Ok(())
}

/// Which management registers exist.
fn managed(_: &Nic, _: &mut dyn Host, register: &mut [u8]) -> Result {
    let is_first_group = mcam_reg::ACCESS_REG_GROUP.get(register) == 0;
    let registers = mcam_reg::ACCESS_REGS.of_mut(register);
    mcam_access_reg::MCQS.set(registers, is_first_group);
    mcam_access_reg::MCQI.set(registers, is_first_group);
    Ok(())
}
