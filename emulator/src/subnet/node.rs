//! The subnet management agent, as far as adapters and switches are alike.

use wasmnic_spec::Field;
use wasmnic_spec::cm::mad;
use wasmnic_spec::infiniband::{DEFAULT_PARTITION, partitions_match};
use wasmnic_spec::management::{
    self, ATTRIBUTE_SIZE, attribute, class, method, node_info, notice, port_info, smp,
};

use super::datagram::{Datagram, Mad, Refusal, Request};
use super::port::Port;
use crate::net::Ip;
use crate::wit::subnet::Identity;

/// One block of each table. A driver reads every entry by itself, at each change.
const PARTITIONS: usize = ATTRIBUTE_SIZE / size_of::<u16>();
const GUIDS: usize = ATTRIBUTE_SIZE / size_of::<u64>();
const LINK_LOCAL_PREFIX: u64 = 0xfe80 << 48;
/// 4.096 us << 16 is 268 ms.
pub const RESPONSE_TIME: u8 = 16;

/// Traps, a system image GUID, and extended speeds.
const CAPABILITIES: u32 = 1 << 3 | 1 << 11 | 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Adapter = 1,
    Switch = 2,
}

pub struct Node {
    kind: Kind,
    identity: Identity,
    description: [u8; ATTRIBUTE_SIZE],
    /// The first has the node's addresses. It is an adapter's port 1, and a switch's port 0.
    pub ports: Vec<Port>,
    pub partitions: [u16; PARTITIONS],
    guids: [u64; GUIDS],
    traps: u64,
}

impl Node {
    pub fn new(kind: Kind, identity: Identity, name: &str, mut ports: Vec<Port>) -> Self {
        let info = &mut ports[0].info;
        port_info::GID_PREFIX.set(info, LINK_LOCAL_PREFIX);
        port_info::CAPABILITIES.set(info, CAPABILITIES);
        port_info::GUID_CAP.set(info, GUIDS as u8);
        port_info::RESPONSE_TIME.set(info, RESPONSE_TIME);
        let (mut partitions, mut guids) = ([0; _], [0; _]);
        (partitions[0], guids[0]) = (DEFAULT_PARTITION, identity.guid);
        let mut node =
            Self { kind, identity, description: [0; _], ports, partitions, guids, traps: 0 };
        node.describe(name.as_bytes());
        node
    }

    #[inline(always)]
    pub fn own_port(&self) -> &Port {
        &self.ports[0]
    }

    pub fn info(&self) -> &[u8] {
        &self.ports[0].info
    }

    pub fn info_mut(&mut self) -> &mut [u8] {
        &mut self.ports[0].info
    }

    pub fn describe(&mut self, text: &[u8]) {
        self.description = std::array::from_fn(|at| text.get(at).copied().unwrap_or(0));
    }

    pub fn gids(&self) -> [Option<Ip>; GUIDS] {
        let prefix = port_info::GID_PREFIX.get(self.info());
        self.guids.map(|guid| (guid != 0).then(|| Ip::from((prefix, guid))))
    }

    pub fn has_gid(&self, gid: Ip) -> bool {
        let (prefix, guid) = gid.halves();
        [port_info::GID_PREFIX.get(self.info()), LINK_LOCAL_PREFIX].contains(&prefix)
            && guid != 0
            && self.guids.contains(&guid)
    }

    /// Its own key for the partition of a packet.
    pub fn key_for(&self, theirs: u16) -> Option<u16> {
        self.partitions.into_iter().find(|&own| is_valid(own) && partitions_match(own, theirs))
    }

    pub fn count_violation<const AT: usize>(&mut self, field: Field<u16, AT, 16>) {
        let count = field.get(self.info()).saturating_add(1);
        field.set(self.info_mut(), count);
    }

    /// Nothing if the request is to be ignored, and else whether its sender may see the M_Key.
    pub fn check_key(&mut self, request: &Mad) -> Option<bool> {
        let key = port_info::M_KEY.get(self.info());
        let protection = port_info::M_KEY_PROTECTION.get(self.info());
        if key == 0 || key == smp::M_KEY.get(request) {
            return Some(true);
        }
        if mad::METHOD.get(request) == method::GET && protection < 2 {
            return Some(protection == 0);
        }
        self.count_violation(port_info::M_KEY_VIOLATIONS);
        None
    }

    /// `entrance` is the port that the request came in at.
    pub fn serve(
        &mut self,
        Request { attribute, modifier, given }: Request,
        (entrance, shows_key): (u8, bool),
        answer: &mut [u8],
    ) -> Result<(), Refusal> {
        match (attribute, given) {
            (attribute::NODE_DESCRIPTION, None) => answer.copy_from_slice(&self.description),
            (attribute::NODE_INFO, None) => self.read_node_info(entrance, answer),
            (attribute::PORT_INFO, _) => {
                // The top bit only says that the manager knows of extended speeds.
                let served = self.serve_port_info(modifier & (u32::MAX >> 1), given, answer);
                port_info::LOCAL_PORT.set(answer, entrance);
                (!shows_key).then(|| port_info::M_KEY.set(answer, 0));
                served?;
            }
            (attribute::GUID_INFO | attribute::PARTITION_TABLE, _) if modifier != 0 => {
                return Err(Refusal::Value);
            }
            (attribute::GUID_INFO, _) => {
                let aliases = given.unwrap_or_default().as_chunks().0.iter().zip(&mut self.guids);
                aliases.skip(1).for_each(|(&given, guid)| *guid = u64::from_be_bytes(given));
                answer.copy_from_slice(self.guids.map(u64::to_be_bytes).as_flattened());
            }
            (attribute::PARTITION_TABLE, _) => {
                let keys = given.unwrap_or_default().as_chunks().0.iter().zip(&mut self.partitions);
                keys.for_each(|(&given, key)| *key = u16::from_be_bytes(given));
                answer.copy_from_slice(self.partitions.map(u16::to_be_bytes).as_flattened());
            }
            (_, None) if self.identity.blank_attributes.contains(&attribute) => {}
            _ => return Err(Refusal::Attribute),
        }
        Ok(())
    }

    fn read_node_info(&self, entrance: u8, answer: &mut [u8]) {
        use node_info::*;
        let Identity { guid, vendor_id, device_id, .. } = self.identity;
        BASE_VERSION.set(answer, 1);
        CLASS_VERSION.set(answer, 1);
        NODE_TYPE.set(answer, self.kind as u8);
        PORTS.set(answer, (self.ports.len() - usize::from(self.kind == Kind::Switch)) as u8);
        SYSTEM_GUID.set(answer, guid);
        NODE_GUID.set(answer, guid);
        PORT_GUID.set(answer, guid);
        PARTITION_CAP.set(answer, PARTITIONS as u16);
        DEVICE_ID.set(answer, device_id);
        LOCAL_PORT.set(answer, entrance);
        VENDOR_ID.set(answer, vendor_id);
    }

    fn serve_port_info(
        &mut self,
        number: u32,
        given: Option<&[u8]>,
        answer: &mut [u8],
    ) -> Result<(), Refusal> {
        // To an adapter, 0 is the port that the request came in at.
        let position = number.saturating_sub((self.kind == Kind::Adapter).into()) as usize;
        let (has_addresses, has_link) = (position == 0, position > 0 || self.kind == Kind::Adapter);
        let port = self.ports.get_mut(position).ok_or(Refusal::Value)?;
        let written = given.map_or(Ok(()), |given| {
            has_addresses.then(|| Port::check_addresses(given)).transpose()?;
            has_link.then(|| port.write_link(given)).transpose()?;
            has_addresses.then(|| port.write_addresses(given));
            Ok(())
        });
        port.read(answer);
        written
    }

    /// Nothing until a manager has made itself known. `detail` fills in the notice.
    pub fn trap(
        &mut self,
        kind: u8,
        number: u16,
        detail: impl FnOnce(&mut [u8]),
    ) -> Option<Datagram> {
        let (lid, manager) = (port_info::LID.get(self.info()), port_info::SM_LID.get(self.info()));
        (lid != 0 && manager != 0).then_some(())?;
        self.traps += 1;
        let trap = &mut [0; management::SIZE];
        mad::BASE_VERSION.set(trap, 1);
        mad::CLASS.set(trap, class::SUBNET);
        mad::CLASS_VERSION.set(trap, 1);
        mad::METHOD.set(trap, method::TRAP);
        mad::TRANSACTION_ID.set(trap, self.traps);
        mad::ATTRIBUTE_ID.set(trap, attribute::NOTICE);
        let body = &mut trap[management::ATTRIBUTE_START..];
        notice::GENERIC.set(body, true);
        notice::KIND.set(body, kind);
        notice::PRODUCER.set(body, self.kind as u32);
        notice::TRAP.set(body, number);
        notice::ISSUER.set(body, lid);
        detail(body);
        Some(Datagram::for_subnet(lid, manager, *trap))
    }
}

/// Partition 0 stands for an empty entry.
#[inline]
pub fn is_valid(partition_key: u16) -> bool {
    partition_key << 1 != 0
}
