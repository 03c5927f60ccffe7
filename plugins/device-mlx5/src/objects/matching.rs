//! Turns mlx5's match masks and values into the emulator's conditions.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::fte_match_param::{self, INNER_HEADERS, MISC_PARAMETERS, OUTER_HEADERS};
use mlx5_layout::fte_match_set_lyr_2_4::*;
use mlx5_layout::{fte_match_set_misc, fte_match_set_misc2};
use wasmnic_plugin::device::steering::{Condition, Field};
use wasmnic_spec::inet::ethertype;

use super::gids::ip_address;

type Parameters = [u8; fte_match_param::SIZE];

/// The size of each part of the parameters.
const PART: usize = fte_match_set_misc::SIZE;

pub const REGISTERS: [Field; 8] = [
    Field::Register0,
    Field::Register1,
    Field::Register2,
    Field::Register3,
    Field::Register4,
    Field::Register5,
    Field::Register6,
    Field::Register7,
];

/// What a flow group compares.
pub struct Criteria {
    outer: Masks,
    /// Of the packet in a tunnel.
    inner: Masks,
}

struct Masks {
    fields: Vec<(Field, u64)>,
    customer_vlan: bool,
    service_vlan: bool,
}

impl Criteria {
    pub fn new(enabled_parts: u8, mask: &Parameters) -> Result<Self> {
        let mut mask = *mask;
        for (position, part) in mask.chunks_mut(PART).enumerate() {
            if enabled_parts & 1 << position == 0 {
                part.fill(0);
            }
        }
        let [outer, inner] = [false, true].map(|inner| {
            let (customer_vlan, service_vlan) = take_vlan_kinds(&mut mask, inner);
            let fields = take_fields(&mut mask, inner).filter(|&(_, mask)| mask != 0).collect();
            Masks { fields, customer_vlan, service_vlan }
        });
        if let Some(byte) = mask.iter().position(|&byte| byte != 0) {
            bail!(BadParameter, "cannot match on byte {byte:#x} of the parameters");
        }
        Ok(Self { outer, inner })
    }

    pub fn heap_bytes(&self) -> usize {
        (self.outer.fields.capacity() + self.inner.fields.capacity()) * size_of::<(Field, u64)>()
    }

    pub fn compares(&self, field: Field) -> bool {
        self.outer.fields.iter().any(|&(masked, _)| masked == field)
    }

    pub fn conditions(&self, values: &Parameters) -> Vec<Condition> {
        let outer = self.outer.conditions(*values, false);
        outer.chain(self.inner.conditions(*values, true)).collect()
    }
}

impl Masks {
    fn conditions(&self, mut values: Parameters, inner: bool) -> impl Iterator<Item = Condition> {
        let vlan_type = match take_vlan_kinds(&mut values, inner) {
            (true, _) if self.customer_vlan => Some(ethertype::CUSTOMER_VLAN),
            (_, true) if self.service_vlan => Some(ethertype::SERVICE_VLAN),
            // mlx5e's rule for untagged frames denies one kind of tag, and means both.
            _ => (self.customer_vlan || self.service_vlan).then_some(0),
        };
        let vlan = vlan_type.map(|value| Condition {
            field: Field::VlanType,
            inner,
            mask: u16::MAX.into(),
            value: value.into(),
        });
        let fields = take_fields(&mut values, inner).filter_map(move |(field, value)| {
            let &(_, mask) = self.fields.iter().find(|(masked, _)| *masked == field)?;
            Some(Condition { field, inner, mask, value: value & mask })
        });
        fields.chain(vlan)
    }
}

/// Reads a field and clears it, so that what remains in a mask is what we cannot match on.
macro_rules! take {
    ($field:ident, $bytes:expr) => {{
        let value = $field.get($bytes);
        $field.set($bytes, Default::default());
        value
    }};
}

fn headers_in(parameters: &mut Parameters, inner: bool) -> &mut [u8] {
    if inner { INNER_HEADERS.of_mut(parameters) } else { OUTER_HEADERS.of_mut(parameters) }
}

fn take_vlan_kinds(parameters: &mut Parameters, inner: bool) -> (bool, bool) {
    let headers = headers_in(parameters, inner);
    (take!(CVLAN_TAG, headers), take!(SVLAN_TAG, headers))
}

fn take_fields(
    parameters: &mut Parameters,
    inner: bool,
) -> impl Iterator<Item = (Field, u64)> + use<> {
    let others = take_others(MISC_PARAMETERS.of_mut(parameters), inner);
    let registers = (!inner).then(|| take_registers(parameters)).into_iter().flatten();
    take_headers(headers_in(parameters, inner)).into_iter().chain(others).chain(registers)
}

fn take_registers(parameters: &mut Parameters) -> [(Field, u64); REGISTERS.len()] {
    let part = fte_match_param::MISC_PARAMETERS_2.of_mut(parameters);
    let bytes = std::mem::take(fte_match_set_misc2::METADATA_REG_C.of_mut(part));
    let mut values = bytes.as_chunks().0.iter().rev().map(|&it| u32::from_be_bytes(it).into());
    REGISTERS.map(|register| (register, values.next().expect("each has four bytes")))
}

fn take_others(others: &mut [u8], inner: bool) -> Vec<(Field, u64)> {
    use fte_match_set_misc::*;
    if inner {
        return vec![(Field::FlowLabel, take!(INNER_IPV6_FLOW_LABEL, others).into())];
    }
    vec![
        (Field::FlowLabel, take!(OUTER_IPV6_FLOW_LABEL, others).into()),
        (Field::VxlanNetwork, take!(VXLAN_VNI, others).into()),
        (Field::GeneveNetwork, take!(GENEVE_VNI, others).into()),
        (Field::GeneveEthertype, take!(GENEVE_PROTOCOL_TYPE, others).into()),
        (Field::GeneveControl, take!(GENEVE_OAM, others).into()),
        (Field::GeneveOptionWords, take!(GENEVE_OPT_LEN, others).into()),
        (Field::GreKey, take!(GRE_KEY, others).into()),
        (Field::GreEthertype, take!(GRE_PROTOCOL, others).into()),
        (Field::Opcode, take!(BTH_OPCODE, others).into()),
        (Field::DestinationQp, take!(BTH_DST_QP, others).into()),
        (Field::SourceVport, take!(SOURCE_PORT, others).into()),
        (Field::SendingQp, take!(SOURCE_SQN, others).into()),
    ]
}

fn take_headers(headers: &mut [u8]) -> [(Field, u64); 18] {
    let source = ip_address(&std::mem::take(SRC_IPV4_SRC_IPV6.of_mut(headers)));
    let destination = ip_address(&std::mem::take(DST_IPV4_DST_IPV6.of_mut(headers)));
    [
        (Field::DestinationMac, take!(DMAC, headers)),
        (Field::SourceMac, take!(SMAC, headers)),
        (Field::VlanTag, take!(FIRST_VLAN, headers).into()),
        (Field::Ethertype, take!(ETHERTYPE, headers).into()),
        (Field::IpVersion, take!(IP_VERSION, headers).into()),
        (Field::IpProtocol, take!(IP_PROTOCOL, headers).into()),
        (Field::TrafficClass, take!(TRAFFIC_CLASS, headers).into()),
        (Field::HopLimit, take!(TTL_HOPLIMIT, headers).into()),
        (Field::Fragment, take!(FRAG, headers).into()),
        (Field::SourceIpHigh, source.0),
        (Field::SourceIpLow, source.1),
        (Field::DestinationIpHigh, destination.0),
        (Field::DestinationIpLow, destination.1),
        (Field::TcpSourcePort, take!(TCP_SPORT, headers).into()),
        (Field::TcpDestinationPort, take!(TCP_DPORT, headers).into()),
        (Field::TcpFlags, take!(TCP_FLAGS, headers).into()),
        (Field::UdpSourcePort, take!(UDP_SPORT, headers).into()),
        (Field::UdpDestinationPort, take!(UDP_DPORT, headers).into()),
    ]
}
