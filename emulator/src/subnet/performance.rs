//! A port's counters, and the agent that reads and clears them. Those for a bad signal stay 0.

use wasmnic_spec::Layout;
use wasmnic_spec::infiniband::{is_multicast, lrh};
use wasmnic_spec::management::{attribute, class_port_info, extended_counters, port_counters};

use super::datagram::{Refusal, Request};
use super::node::RESPONSE_TIME;

#[derive(Clone, Copy)]
pub enum Count {
    LinkDowned,
    ReceiveErrors,
    RelayErrors,
    Discards,
    SentData,
    ReceivedData,
    SentPackets,
    ReceivedPackets,
    SentUnicast,
    ReceivedUnicast,
    SentMulticast,
    ReceivedMulticast,
}

use Count::*;

/// In the order of the attributes' fields, each with the bit that selects it for clearing.
const BASIC: [(Count, u8); 8] = [
    (LinkDowned, 2),
    (ReceiveErrors, 3),
    (RelayErrors, 5),
    (Discards, 6),
    (SentData, 12),
    (ReceivedData, 13),
    (SentPackets, 14),
    (ReceivedPackets, 15),
];
const EXTENDED: [(Count, u8); 8] = [
    (SentData, 0),
    (ReceivedData, 1),
    (SentPackets, 2),
    (ReceivedPackets, 3),
    (SentUnicast, 4),
    (ReceivedUnicast, 5),
    (SentMulticast, 6),
    (ReceivedMulticast, 7),
];

#[derive(Clone, Default)]
pub struct Counts([u64; ReceivedMulticast as usize + 1]);

impl Counts {
    #[inline(always)]
    pub fn add(&mut self, count: Count, amount: u64) {
        self.0[count as usize] += amount;
    }

    /// Each of these counts a number of packets with the same headers and length.
    #[inline(always)]
    pub fn sent(&mut self, like: &[u8], packets: u64) {
        self.tally([SentData, SentPackets, SentUnicast, SentMulticast], like, packets);
    }

    #[inline(always)]
    pub fn received(&mut self, like: &[u8], packets: u64) {
        let counts = [ReceivedData, ReceivedPackets, ReceivedUnicast, ReceivedMulticast];
        self.tally(counts, like, packets);
    }

    #[inline(always)]
    fn tally(&mut self, [data, all, unicast, multicast]: [Count; 4], like: &[u8], packets: u64) {
        self.add(data, like.len() as u64 / 4 * packets);
        self.add(all, packets);
        self.add(if is_multicast(lrh::DLID.get(like)) { multicast } else { unicast }, packets);
    }
}

/// `asked` is the attribute of the request, and `ports` start with the number `first`.
pub fn serve(
    (ports, first): (&mut [Counts], u8),
    (request, asked): (Request, &[u8]),
    answer: &mut [u8],
) -> Result<(), Refusal> {
    const HAS_EXTENDED_COUNTERS: u16 = 1 << 9;
    let (layout, counts): (Layout, _) = match request.attribute {
        attribute::CLASS_PORT_INFO if request.given.is_none() => {
            class_port_info::BASE_VERSION.set(answer, 1);
            class_port_info::CLASS_VERSION.set(answer, 1);
            class_port_info::CAPABILITIES.set(answer, HAS_EXTENDED_COUNTERS);
            class_port_info::RESPONSE_TIME.set(answer, RESPONSE_TIME);
            return Ok(());
        }
        attribute::PORT_COUNTERS => (port_counters::LAYOUT, BASIC),
        attribute::EXTENDED_COUNTERS => (extended_counters::LAYOUT, EXTENDED),
        _ => return Err(Refusal::Attribute),
    };
    // Both attributes start with these two fields.
    port_counters::PORT.copy(asked, answer);
    port_counters::SELECTION.copy(asked, answer);
    let position = port_counters::PORT.get(asked).saturating_sub(first);
    let Counts(port) = ports.get_mut(usize::from(position)).ok_or(Refusal::Value)?;
    let cleared = request.given.map_or(0, |given| port_counters::SELECTION.get(given));
    for (field, (count, bit)) in layout.fields[2..].iter().zip(counts) {
        let value = &mut port[count as usize];
        *value *= u64::from(cleared & 1 << bit == 0);
        field.set(answer, u128::from(*value).min((1 << field.width) - 1));
    }
    Ok(())
}
