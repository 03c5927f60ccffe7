//! Turns mlx5's match masks and values into the emulator's conditions.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::fte_match_param::{self, MISC_PARAMETERS, OUTER_HEADERS};
use mlx5_layout::fte_match_set_lyr_2_4::*;
use mlx5_layout::fte_match_set_misc::{
    self, BTH_DST_QP, BTH_OPCODE, OUTER_IPV6_FLOW_LABEL, SOURCE_SQN,
};
use wasmnic_plugin::device::steering::{Condition, Field};
use wasmnic_spec::inet::ethertype;

use super::gids::ip_address;

type Parameters = [u8; fte_match_param::SIZE];

/// The size of each part of the parameters.
const PART: usize = fte_match_set_misc::SIZE;

/// The fields that a flow group compares, each with its mask.
pub struct Criteria {
    masks: Vec<(Field, u64)>,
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
        let masks = take_fields(&mut mask).into_iter().filter(|&(_, mask)| mask != 0).collect();
        let (customer_vlan, service_vlan) = take_vlan_kinds(&mut mask);
        if let Some(byte) = mask.iter().position(|&byte| byte != 0) {
            bail!(BadParameter, "cannot match on byte {byte:#x} of the parameters");
        }
        Ok(Self { masks, customer_vlan, service_vlan })
    }

    pub fn heap_bytes(&self) -> usize {
        self.masks.capacity() * size_of::<(Field, u64)>()
    }

    pub fn compares(&self, field: Field) -> bool {
        self.masks.iter().any(|&(masked, _)| masked == field)
    }

    pub fn conditions(&self, values: &Parameters) -> Vec<Condition> {
        let mut values = *values;
        let fields = take_fields(&mut values).into_iter().filter_map(|(field, value)| {
            let &(_, mask) = self.masks.iter().find(|(masked, _)| *masked == field)?;
            Some(Condition { field, mask, value: value & mask })
        });
        let vlan_type = match take_vlan_kinds(&mut values) {
            (true, _) if self.customer_vlan => Some(ethertype::CUSTOMER_VLAN),
            (_, true) if self.service_vlan => Some(ethertype::SERVICE_VLAN),
            // mlx5e's rule for untagged frames denies one kind of tag, and means both.
            _ => (self.customer_vlan || self.service_vlan).then_some(0),
        };
        let vlan = vlan_type.map(|value| Condition {
            field: Field::VlanType,
            mask: u16::MAX.into(),
            value: value.into(),
        });
        fields.chain(vlan).collect()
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

fn take_vlan_kinds(parameters: &mut Parameters) -> (bool, bool) {
    let headers = OUTER_HEADERS.of_mut(parameters);
    (take!(CVLAN_TAG, headers), take!(SVLAN_TAG, headers))
}

fn take_fields(parameters: &mut Parameters) -> [(Field, u64); 22] {
    let others = MISC_PARAMETERS.of_mut(parameters);
    let (flow_label, opcode) = (take!(OUTER_IPV6_FLOW_LABEL, others), take!(BTH_OPCODE, others));
    let (destination_qp, sending_qp) = (take!(BTH_DST_QP, others), take!(SOURCE_SQN, others));
    let headers = OUTER_HEADERS.of_mut(parameters);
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
        (Field::FlowLabel, flow_label.into()),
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
        (Field::Opcode, opcode.into()),
        (Field::DestinationQp, destination_qp.into()),
        (Field::SendingQp, sending_qp.into()),
    ]
}
