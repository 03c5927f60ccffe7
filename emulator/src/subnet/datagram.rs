//! A management datagram, and the packet around it.

use wasmnic_spec::cm::mad;
use wasmnic_spec::infiniband::{
    DEFAULT_PARTITION, MANAGEMENT_LANE, MANAGEMENT_QUEUE_KEY, SUBNET_QP,
};
use wasmnic_spec::management::{self, class, method, smp};
use wasmnic_spec::roce::{DATAGRAM_OPCODE, ICRC_SIZE, MANAGEMENT_QP, bth, deth};

use crate::net::{Envelope, Recipe, infiniband};
use crate::wit::queue_pairs::InfinibandPath;

pub type Mad = [u8; management::SIZE];

/// As the status of the answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Version = 0x04,
    Method = 0x08,
    Attribute = 0x0c,
    Value = 0x1c,
}

/// One that is to be sent.
pub struct Datagram {
    pub path: InfinibandPath,
    pub partition_key: u16,
    recipient: u32,
    pub mad: Mad,
}

impl Datagram {
    pub fn for_subnet(source_lid: u16, destination_lid: u16, mad: Mad) -> Self {
        let lane = MANAGEMENT_LANE;
        let path =
            InfinibandPath { source_lid, destination_lid, service_level: 0, lane, global: None };
        Self { path, partition_key: DEFAULT_PARTITION, recipient: SUBNET_QP, mad }
    }

    /// What a packet for queue pair 0 or 1 holds, addressed to its sender.
    pub fn returning(packet: &[u8]) -> Option<Self> {
        let (base, rest) = packet[infiniband::check(packet)?..].split_at(bth::SIZE);
        let (extension, rest) = rest.split_at_checked(deth::SIZE)?;
        let mad = Mad::try_from(rest.split_last_chunk::<ICRC_SIZE>()?.0).ok()?;
        let is_admitted = match infiniband::is_for_management(packet) {
            true => bth::DESTINATION_QP.get(base) == SUBNET_QP && is_for_subnet(&mad),
            false => {
                bth::DESTINATION_QP.get(base) == MANAGEMENT_QP
                    && deth::QUEUE_KEY.get(extension) == MANAGEMENT_QUEUE_KEY
                    && !is_for_subnet(&mad)
            }
        };
        (is_admitted && bth::OPCODE.get(base) == DATAGRAM_OPCODE).then(|| Self {
            path: infiniband::way_back(packet),
            partition_key: bth::PARTITION_KEY.get(base),
            recipient: deth::SOURCE_QP.get(extension),
            mad,
        })
    }

    pub fn packet(&self, icrc: &Recipe) -> Vec<u8> {
        let mut headers = [0; bth::SIZE + deth::SIZE];
        let (base, extension) = headers.split_at_mut(bth::SIZE);
        bth::OPCODE.set(base, DATAGRAM_OPCODE);
        bth::PARTITION_KEY.set(base, self.partition_key);
        bth::DESTINATION_QP.set(base, self.recipient);
        if !is_for_subnet(&self.mad) {
            deth::QUEUE_KEY.set(extension, MANAGEMENT_QUEUE_KEY);
            deth::SOURCE_QP.set(extension, MANAGEMENT_QP);
        }
        let envelope = Envelope::of_infiniband(&self.path);
        let mut packet = [envelope.bytes(), &headers, &self.mad, &[0; ICRC_SIZE]].concat();
        envelope.seal(&mut packet);
        let (covered, end) = packet.split_last_chunk_mut().expect("it has room for the ICRC");
        *end = icrc.checksum(covered);
        packet
    }
}

pub fn is_for_subnet(mad: &Mad) -> bool {
    matches!(mad::CLASS.get(mad), class::SUBNET | class::DIRECTED)
}

pub fn is_request(mad: &Mad) -> bool {
    matches!(mad::METHOD.get(mad), method::GET | method::SET)
}

/// What a datagram asks of an agent.
pub struct Request<'a> {
    pub attribute: u16,
    pub modifier: u32,
    /// With none, it only reads.
    pub given: Option<&'a [u8]>,
}

/// Turns a request into its response, whose attribute `serve` fills in.
pub fn respond(mad: &mut Mad, serve: impl FnOnce(Request, &mut [u8]) -> Result<(), Refusal>) {
    let (asked, start) = (*mad, management::ATTRIBUTE_START);
    let end = if is_for_subnet(mad) { start + management::ATTRIBUTE_SIZE } else { mad.len() };
    let request = Request {
        attribute: mad::ATTRIBUTE_ID.get(mad),
        modifier: mad::ATTRIBUTE_MODIFIER.get(mad),
        given: (mad::METHOD.get(mad) == method::SET).then_some(&asked[start..end]),
    };
    mad[start..end].fill(0);
    let outcome = match (mad::BASE_VERSION.get(mad), mad::CLASS_VERSION.get(mad)) {
        (1, 1) if is_request(mad) => serve(request, &mut mad[start..end]),
        (1, 1) => Err(Refusal::Method),
        _ => Err(Refusal::Version),
    };
    mad::METHOD.set(mad, method::GET_RESPONSE);
    mad::STATUS.set(mad, outcome.err().map_or(0, |refusal| refusal as u16));
    smp::RETURNING.set(mad, mad::CLASS.get(&asked) == class::DIRECTED);
}
