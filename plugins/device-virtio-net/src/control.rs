//! The control queue.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::virtqueues::Used;
use wasmnic_plugin::types::MacAddress;

use crate::{VirtioNet, chain, feature};

const RX: u8 = 0;
const MAC: u8 = 1;
const VLAN: u8 = 2;
const MQ: u8 = 4;
const GUEST_OFFLOADS: u8 = 5;
const MAC_SIZE: usize = 6;
const VLAN_IDS: u16 = 4096;
const LONGEST_COMMAND: u32 = 64 << 10;
/// A driver waits for each answer, so this many at once is already odd.
const COMMANDS_AT_ONCE: u32 = 64;

pub fn serve(device: &mut VirtioNet, host: &mut impl Host, queue: u16) {
    let chains = chain::take(device, host, queue, COMMANDS_AT_ONCE);
    let mut used = Vec::new();
    for chain in chains {
        let command = chain.read(host, LONGEST_COMMAND);
        let failed = command.and_then(|command| execute(device, &command)).is_none();
        let is_answered = chain.length(true) > 0 && chain.write(host, &[failed.into()]);
        used.push(Used { head: chain.head, length: is_answered.into() });
    }
    if !used.is_empty() {
        device.filter.apply(host);
        device.give_back(host, queue, &used);
    }
}

fn execute(device: &mut VirtioNet, command: &[u8]) -> Option<()> {
    let (&[class, code], data) = command.split_first_chunk()?;
    let needed = match (class, code) {
        (RX, _) | (MAC, 0) => feature::CTRL_RX,
        (MAC, _) => feature::CTRL_MAC_ADDR,
        (VLAN, _) => feature::CTRL_VLAN,
        (MQ, _) => feature::MQ,
        (GUEST_OFFLOADS, _) => feature::CTRL_GUEST_OFFLOADS,
        _ => return None,
    };
    device.registers.has(needed).then_some(())?;
    let (most_pairs, filter) = (device.pairs(), &mut device.filter);
    let number = || data.first_chunk().copied().map(u16::from_le_bytes);
    let vlan = || number().filter(|&id| id < VLAN_IDS);
    match (class, code) {
        (RX, 0) => filter.is_promiscuous = *data.first()? != 0,
        (RX, 1) => filter.takes_all_multicast = *data.first()? != 0,
        (MAC, 0) => {
            let (unicast, rest) = address_table(data)?;
            (filter.unicast, filter.multicast) = (unicast, address_table(rest)?.0);
        }
        (MAC, 1) => {
            filter.mac = address(data.first_chunk()?);
            device.registers.note_change();
        }
        (VLAN, 0) => _ = filter.vlans.insert(vlan()?),
        (VLAN, 1) => _ = filter.vlans.remove(&vlan()?),
        (MQ, 0) => filter.pairs = number().filter(|pairs| (1..=most_pairs).contains(pairs))?,
        (GUEST_OFFLOADS, 0) => {
            device.checks_sums = match u64::from_le_bytes(*data.first_chunk()?) {
                0 => false,
                feature::GUEST_CSUM if device.registers.has(feature::GUEST_CSUM) => true,
                _ => return None,
            };
        }
        _ => return None,
    }
    Some(())
}

fn address(bytes: &[u8; MAC_SIZE]) -> MacAddress {
    bytes.iter().fold(0, |address, &byte| address << u8::BITS | u64::from(byte))
}

/// A count and as many addresses, and what follows them.
fn address_table(data: &[u8]) -> Option<(Vec<MacAddress>, &[u8])> {
    let (&count, rest) = data.split_first_chunk()?;
    let size = (u32::from_le_bytes(count) as usize).checked_mul(MAC_SIZE)?;
    let (addresses, rest) = rest.split_at_checked(size)?;
    Some((addresses.as_chunks().0.iter().map(address).collect(), rest))
}
