//! The fields of a frame, as rules see them.

use std::cell::OnceCell;

use wasmnic_spec::inet::{ethernet, geneve, gre, tcp};
use wasmnic_spec::roce::bth;

use crate::net::{Headers, Ip, IpHeader, Notes, Tunnel, TunnelKind};
use crate::wit::steering::Field;

/// What rules look at.
pub struct Subject<'a> {
    pub frame: &'a [u8],
    pub headers: Headers,
    vxlan_ports: &'a [u16],
    tunnel: OnceCell<Option<Tunnel>>,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn new(frame: &'a [u8], vxlan_ports: &'a [u16]) -> Self {
        Self { frame, headers: Headers::parse(frame), vxlan_ports, tunnel: OnceCell::new() }
    }

    pub fn tunnel(&self) -> Option<&Tunnel> {
        let is_vxlan = |port| self.vxlan_ports.contains(&port);
        let find = || Tunnel::find(self.frame, self.headers.ip.as_ref()?, is_vxlan);
        self.tunnel.get_or_init(find).as_ref()
    }

    pub fn value(&self, field: Field, inner: bool, notes: &Notes) -> Option<u64> {
        let frame = self.frame;
        let (link, headers) = match inner {
            true => self.tunnel().map(|tunnel| (tunnel.link_start, &tunnel.inner))?,
            false => (Some(0), &self.headers),
        };
        let ip = headers.ip.as_ref();
        let transport = |is_tcp| ip?.transport.filter(|transport| transport.is_tcp == is_tcp);
        let tcp = || Some(&frame[transport(true).and(ip)?.payload_start..]);
        let bth = || frame.get(headers.roce(frame)?.bth_start..)?.get(..bth::SIZE);
        let tunnel = |kind| self.tunnel().filter(|tunnel| tunnel.kind == kind);
        let geneve = || Some(&frame[tunnel(TunnelKind::Geneve)?.start..]);
        Some(match field {
            Field::DestinationMac => ethernet::DESTINATION.get(&frame[link?..]),
            Field::SourceMac => ethernet::SOURCE.get(&frame[link?..]),
            Field::VlanType => headers.vlan?.0.into(),
            Field::VlanTag => headers.vlan?.1.into(),
            Field::Ethertype => headers.ethertype.into(),
            Field::IpVersion => 4 + 2 * u64::from(ip?.is_v6),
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
            Field::TcpFlags => tcp::FLAGS.get(tcp()?).into(),
            Field::TcpSequence => tcp::SEQUENCE.get(tcp()?).into(),
            Field::TcpAcknowledgement => tcp::ACKNOWLEDGEMENT.get(tcp()?).into(),
            Field::UdpSourcePort => transport(false)?.source_port.into(),
            Field::UdpDestinationPort => transport(false)?.destination_port.into(),
            Field::VxlanNetwork => tunnel(TunnelKind::Vxlan)?.id(frame)?.into(),
            Field::GeneveNetwork => tunnel(TunnelKind::Geneve)?.id(frame)?.into(),
            Field::GeneveEthertype => geneve::ETHERTYPE.get(geneve()?).into(),
            Field::GeneveControl => geneve::IS_CONTROL.get(geneve()?).into(),
            Field::GeneveOptionWords => geneve::OPTION_WORDS.get(geneve()?).into(),
            Field::GreKey => tunnel(TunnelKind::Gre)?.id(frame)?.into(),
            Field::GreEthertype => {
                gre::ETHERTYPE.get(&frame[tunnel(TunnelKind::Gre)?.start..]).into()
            }
            Field::Opcode => bth::OPCODE.get(bth()?).into(),
            Field::DestinationQp => bth::DESTINATION_QP.get(bth()?).into(),
            Field::SendingQp => notes.sender?.0.into(),
            Field::SourceVport => notes.source_vport.into(),
            Field::Metadata => notes.metadata.into(),
            _ => notes.registers[register(field)?].into(),
        })
    }
}

/// Its position among the registers.
pub fn register(field: Field) -> Option<usize> {
    (field as usize).checked_sub(Field::Register0 as usize).filter(|_| field != Field::Metadata)
}

fn halves(header: &IpHeader, address: Ip) -> (u64, u64) {
    match address.v4().filter(|_| !header.is_v6) {
        Some(address) => (0, address.into()),
        None => address.halves(),
    }
}
