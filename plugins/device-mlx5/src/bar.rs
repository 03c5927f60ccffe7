//! BAR 0: the init segment, a page of doorbells for each UAR, and device memory.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::layout::{cq_doorbell, eq_doorbell, initial_seg, wqe_ctrl_seg};
use crate::number::{Cqn, Eqn, Number, Qpn, Uar};
use crate::queue::cq::Arm;
use crate::rdma::device_memory;
use crate::{Mlx5, command};

pub const PAGE_SIZE: u64 = 4096;

const COMMAND_INTERFACE_REVISION: u16 = 5;
/// In nanoseconds. `poll_health` looks every two or three seconds, and wants to see a change.
const HEARTBEAT: u64 = 1_000_000;
/// `wait_vital` takes all zeros and all ones for a dead device.
const HEARTBEAT_VALUES: u64 = (1 << initial_seg::HEALTH_COUNTER.width()) - 2;

/// Until a driver gives its command queue. After a reset or a crash under a driver that is bound,
/// this makes its health poll start a recovery.
const INTERFACE_DISABLED: u8 = 1;

const QUEUE_ADDRESS_HIGH: usize = initial_seg::CMDQ_PHY_ADDR.byte_offset();
const QUEUE_ADDRESS_LOW: usize = QUEUE_ADDRESS_HIGH + 4;
const COMMAND_DOORBELL: usize = initial_seg::COMMAND_DOORBELL_VECTOR.byte_offset();

const CQ_ARM: u64 = 0x20;
const EQ_ARM: u64 = 0x40;
const EQ_UPDATE: u64 = 0x48;
const SEND_REGISTERS: u64 = 0x800;
pub const LOG_SEND_REGISTER_SIZE: u8 = 9;
/// Drivers alternate between the halves of each send register.
const SEND_DOORBELL_STRIDE: u64 = 1 << (LOG_SEND_REGISTER_SIZE - 1);

/// A UAR's state.
#[derive(Default)]
pub struct Doorbells {
    /// A 32-bit guest writes a doorbell's eight bytes in two halves.
    first_half: [u8; 4],
}

pub fn read(device: &Mlx5, host: &mut dyn Host, offset: u64, size: usize) -> u64 {
    let bytes = if offset < initial_seg::SIZE as u64 {
        Some(init_segment(device, host)[offset as usize..].to_vec())
    } else {
        let address = device.nic.device_memory.bus_address(offset, size as u64);
        address.and_then(|address| host.read(address, size as u32))
    };
    let mut value = [0; 8];
    for (to, from) in value.iter_mut().zip(&bytes.unwrap_or_default()).take(size) {
        *to = *from;
    }
    u64::from_le_bytes(value)
}

/// The health buffer and the `initializing` bit stay zero.
fn init_segment(device: &Mlx5, host: &mut dyn Host) -> [u8; initial_seg::SIZE] {
    use initial_seg::*;
    let mut segment = [0; SIZE];
    let [major, minor, subminor] = device.nic.config.firmware_version;
    let now = host.now();
    FW_REV_MAJOR.set(&mut segment, major);
    FW_REV_MINOR.set(&mut segment, minor);
    FW_REV_SUBMINOR.set(&mut segment, subminor);
    CMD_INTERFACE_REV.set(&mut segment, COMMAND_INTERFACE_REVISION);
    CMDQ_PHY_ADDR.set(&mut segment, device.commands.page);
    NIC_INTERFACE.set(&mut segment, if device.commands.page == 0 { INTERFACE_DISABLED } else { 0 });
    LOG_CMDQ_SIZE.set(&mut segment, command::LOG_SLOTS);
    LOG_CMDQ_STRIDE.set(&mut segment, command::LOG_SLOT_SIZE);
    INTERNAL_TIMER.set(&mut segment, now);
    HEALTH_COUNTER.set(&mut segment, (now / HEARTBEAT % HEARTBEAT_VALUES) as u32 + 1);
    segment
}

pub fn write(device: &mut Mlx5, host: &mut dyn Host, offset: u64, bytes: &[u8]) {
    match (offset / PAGE_SIZE) as u32 {
        0 => write_init_segment(device, host, offset as usize, bytes),
        // The driver has yet to notice a reset or a crash.
        _ if device.commands.page == 0 => {}
        _ if offset >= device_memory::START => {
            let address = device.nic.device_memory.bus_address(offset, bytes.len() as u64);
            address.inspect(|&address| _ = host.write(address, bytes));
        }
        page @ Uar::FIRST.. => write_uar(device, host, Uar(page), offset % PAGE_SIZE, bytes),
        _ => {}
    }
}

fn write_init_segment(device: &mut Mlx5, host: &mut dyn Host, offset: usize, bytes: &[u8]) {
    if bytes.len() != 4
        || !matches!(offset, QUEUE_ADDRESS_HIGH | QUEUE_ADDRESS_LOW | COMMAND_DOORBELL)
    {
        return log::debug!("ignored {} bytes written at {offset:#x}", bytes.len());
    }
    let mut segment = [0; COMMAND_DOORBELL + 4];
    initial_seg::CMDQ_PHY_ADDR.set(&mut segment, device.commands.page);
    segment[offset..offset + 4].copy_from_slice(bytes);
    if offset == COMMAND_DOORBELL {
        let slots = initial_seg::COMMAND_DOORBELL_VECTOR.get(&segment);
        if device.commands.page != 0 {
            device.commands.ring(&mut device.nic, host, &device.faults, slots);
        }
    } else {
        // A driver starts, or turns the interface off. After kexec, nothing has been torn down.
        let starts = initial_seg::NIC_INTERFACE.get(&segment) == 0;
        let page = if starts { initial_seg::CMDQ_PHY_ADDR.get(&segment) } else { 0 };
        device.commands = command::CommandQueue::at(page);
        device.nic.discard(host);
    }
}

fn write_uar(device: &mut Mlx5, host: &mut dyn Host, uar: Uar, offset: u64, bytes: &[u8]) {
    let Mlx5 { nic, blueflame, .. } = device;
    let Ok(doorbells) = nic.uars.get_mut(uar) else {
        let message = format!("a doorbell rang in {uar}, which is not allocated");
        return host.report(Rule::UnknownObject, &message);
    };
    let (offset, doorbell) = match (offset, bytes) {
        (EQ_ARM | EQ_UPDATE, [_, _, _, _]) => {
            let eqn = Eqn(eq_doorbell::EQN.get(bytes).into());
            let consumer = eq_doorbell::CONSUMER_INDEX.get(bytes);
            return nic.eqs.ring(host, uar, eqn, consumer, offset == EQ_ARM);
        }
        (_, &[a, b, c, d]) if offset.is_multiple_of(8) => {
            doorbells.first_half = [a, b, c, d];
            return;
        }
        (4.., &[e, f, g, h]) => {
            let [a, b, c, d] = doorbells.first_half;
            (offset - 4, [a, b, c, d, e, f, g, h])
        }
        (_, &[a, b, c, d, e, f, g, h]) => (offset, [a, b, c, d, e, f, g, h]),
        _ => return,
    };
    let in_bar = u64::from(uar.0) * PAGE_SIZE + offset;
    if offset >= SEND_REGISTERS && offset.is_multiple_of(SEND_DOORBELL_STRIDE) {
        let qpn = Qpn(wqe_ctrl_seg::QPN.get(&doorbell));
        if nic.qps.get(qpn).is_err() {
            host.report(
                Rule::UnknownObject,
                &format!("a doorbell rang for {qpn}, which does not exist"),
            );
        } else if nic.config.blueflame {
            blueflame.begin(nic, host, in_bar, doorbell);
        } else {
            host.ring(qpn.0);
        }
    } else if offset >= SEND_REGISTERS {
        blueflame.go_on(nic, host, in_bar, doorbell);
    } else if offset == CQ_ARM {
        let arm = Arm {
            consumer: cq_doorbell::CONSUMER_INDEX.get(&doorbell),
            solicited_only: cq_doorbell::SOLICITED_ONLY.get(&doorbell),
        };
        nic.cqs.arm(host, &mut nic.eqs, uar, Cqn(cq_doorbell::CQN.get(&doorbell)), arm);
    }
}
