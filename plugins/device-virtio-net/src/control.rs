//! The control queue.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::virtqueues::Used;
use wasmnic_plugin::types::MacAddress;

use crate::filter::{Change, Filter};
use crate::registers::Registers;
use crate::{chain, feature};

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

pub fn serve(registers: &mut Registers, filter: &mut Filter, host: &mut impl Host, queue: u16) {
    let chains = chain::take(registers, host, queue, COMMANDS_AT_ONCE);
    let mut used = Vec::new();
    for chain in chains {
        let command = chain.read(host, LONGEST_COMMAND);
        let failed = command.and_then(|command| execute(registers, filter, &command)).is_none();
        let is_answered = chain.room() > 0 && chain.write(host, &[failed.into()]);
        used.push(Used { head: chain.head(), length: is_answered.into() });
    }
    if !used.is_empty() {
        filter.apply(host);
        registers.give_back(host, queue, &used);
    }
}

fn execute(registers: &mut Registers, filter: &mut Filter, command: &[u8]) -> Option<()> {
    let (&[class, code], data) = command.split_first_chunk()?;
    let needed = match (class, code) {
        (RX, _) | (MAC, 0) => feature::CTRL_RX,
        (MAC, _) => feature::CTRL_MAC_ADDR,
        (VLAN, _) => feature::CTRL_VLAN,
        (MQ, _) => feature::MQ,
        (GUEST_OFFLOADS, _) => feature::CTRL_GUEST_OFFLOADS,
        _ => return None,
    };
    registers.has(needed).then_some(())?;

    let number = || data.first_chunk().copied().map(u16::from_le_bytes);
    let vlan = || number().filter(|&id| id < VLAN_IDS);
    filter.change(match (class, code) {
        (RX, 0) => Change::Promiscuous(*data.first()? != 0),
        (RX, 1) => Change::AllMulticast(*data.first()? != 0),
        (MAC, 0) => {
            let (unicast, rest) = address_table(data)?;
            Change::Addresses { unicast, multicast: address_table(rest)?.0 }
        }
        (MAC, 1) => {
            let mac = address(data.first_chunk()?);
            registers.note_change();
            Change::Mac(mac)
        }
        (VLAN, 0) => Change::AddVlan(vlan()?),
        (VLAN, 1) => Change::RemoveVlan(vlan()?),
        (MQ, 0) => Change::Pairs(number().filter(|pairs| (1..=registers.pairs()).contains(pairs))?),
        (GUEST_OFFLOADS, 0) => match u64::from_le_bytes(*data.first_chunk()?) {
            0 => Change::CheckSums(false),
            feature::GUEST_CSUM if registers.has(feature::GUEST_CSUM) => Change::CheckSums(true),
            _ => return None,
        },
        _ => return None,
    });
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
