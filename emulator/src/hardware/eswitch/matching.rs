//! Whether a rule matches a frame.

use wasmnic_spec::inet::{ethernet, tcp};
use wasmnic_spec::roce::bth;

use crate::base::ids::Qpn;
use crate::net::{Headers, Ip, IpHeader};
use crate::wit::steering::{Field, Rule};

/// What rules look at.
pub struct Subject<'a> {
    pub frame: &'a [u8],
    pub headers: &'a Headers,
    pub bth: Option<&'a [u8]>,
    pub sender: Option<Qpn>,
}

pub fn matches(rule: &Rule, subject: &Subject) -> bool {
    rule.conditions.iter().all(|condition| {
        let found = value(condition.field, subject).unwrap_or(0);
        (found ^ condition.value) & condition.mask == 0
    })
}

fn value(field: Field, &Subject { frame, headers, bth, sender }: &Subject) -> Option<u64> {
    let ip = headers.ip.as_ref();
    let transport = |is_tcp| ip?.transport.filter(|transport| transport.is_tcp == is_tcp);
    Some(match field {
        Field::DestinationMac => ethernet::DESTINATION.get(frame),
        Field::SourceMac => ethernet::SOURCE.get(frame),
        Field::VlanType => headers.vlan?.0.into(),
        Field::VlanTag => headers.vlan?.1.into(),
        Field::Ethertype => headers.ethertype.into(),
        Field::IpVersion => {
            if ip?.is_v6 {
                6
            } else {
                4
            }
        }
        Field::IpProtocol => ip?.protocol.into(),
        Field::TrafficClass => ip?.traffic_class.into(),
        Field::HopLimit => ip?.hop_limit.into(),
        Field::FlowLabel => ip?.flow_label.into(),
        Field::Fragment => ip?.fragment.into(),
        Field::SourceIpHigh => halves(ip?, ip?.source).0,
        Field::SourceIpLow => halves(ip?, ip?.source).1,
        Field::DestinationIpHigh => halves(ip?, ip?.destination).0,
        Field::DestinationIpLow => halves(ip?, ip?.destination).1,
        Field::TcpSourcePort => transport(true)?.source_port.into(),
        Field::TcpDestinationPort => transport(true)?.destination_port.into(),
        Field::TcpFlags => tcp::FLAGS.get(&frame[transport(true).and(ip)?.payload_start..]).into(),
        Field::UdpSourcePort => transport(false)?.source_port.into(),
        Field::UdpDestinationPort => transport(false)?.destination_port.into(),
        Field::Opcode => bth::OPCODE.get(bth?).into(),
        Field::DestinationQp => bth::DESTINATION_QP.get(bth?).into(),
        Field::SendingQp => sender?.0.into(),
    })
}

fn halves(header: &IpHeader, address: Ip) -> (u64, u64) {
    match address.v4().filter(|_| !header.is_v6) {
        Some(address) => (0, address.into()),
        None => address.halves(),
    }
}
