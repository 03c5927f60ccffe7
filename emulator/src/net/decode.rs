//! Names the headers and fields of a frame, for traces and for faults. The data path has no use
//! for it: there, the transport plugin says what an opcode means.

use std::net::Ipv6Addr;

use wasmnic_spec::inet::{ethernet, ipv4, ipv6, pause, pfc, tcp, udp, vlan};
use wasmnic_spec::infiniband::{SUBNET_QP, lrh};
use wasmnic_spec::management::{self, class, sa, smp};
use wasmnic_spec::roce::{self, aeth, atomic_ack_eth, atomic_eth, bth, cnp, dceth, deth, gap};
use wasmnic_spec::roce::{reth, trailer, xrceth};
use wasmnic_spec::{Layout, Span, cm, srd};

use super::headers::Headers;
use super::infiniband;
use super::link_layer::LinkLayer;
use super::pause::Pause;
use crate::base::record::{Record, Value};
use crate::wit::device::Network;

/// A header, and where it starts in its frame.
pub type Layer = (Layout, usize);

/// The services by the top three bits of their opcodes, each with the header of its requests.
const CLASSES: [(u8, &str, Option<Layout>); 5] = [
    (0, "rc", None),
    (1, "uc", None),
    (3, "ud", Some(deth::LAYOUT)),
    (5, "xrc", Some(xrceth::LAYOUT)),
    (6, "dc", Some(dceth::LAYOUT)),
];

const OPERATIONS: [(u8, &str, &[Layout]); 25] = [
    (0x00, "send-first", &[]),
    (0x01, "send-middle", &[]),
    (0x02, "send-last", &[]),
    (0x03, "send-last-immediate", &[trailer::LAYOUT]),
    (0x04, "send-only", &[]),
    (0x05, "send-only-immediate", &[trailer::LAYOUT]),
    (0x06, "write-first", &[reth::LAYOUT]),
    (0x07, "write-middle", &[]),
    (0x08, "write-last", &[]),
    (0x09, "write-last-immediate", &[trailer::LAYOUT]),
    (0x0a, "write-only", &[reth::LAYOUT]),
    (0x0b, "write-only-immediate", &[reth::LAYOUT, trailer::LAYOUT]),
    (0x0c, "read-request", &[reth::LAYOUT]),
    (0x0d, "read-response-first", &[aeth::LAYOUT]),
    (0x0e, "read-response-middle", &[]),
    (0x0f, "read-response-last", &[aeth::LAYOUT]),
    (0x10, "read-response-only", &[aeth::LAYOUT]),
    (0x11, "acknowledge", &[aeth::LAYOUT]),
    (0x12, "atomic-acknowledge", &[aeth::LAYOUT, atomic_ack_eth::LAYOUT]),
    (0x13, "compare-swap", &[atomic_eth::LAYOUT]),
    (0x14, "fetch-add", &[atomic_eth::LAYOUT]),
    (0x16, "send-last-invalidate", &[trailer::LAYOUT]),
    (0x17, "send-only-invalidate", &[trailer::LAYOUT]),
    (0x1e, "masked-compare-swap", &[reth::LAYOUT]),
    (0x1f, "masked-fetch-add", &[reth::LAYOUT]),
];

const GRH: Layout = Layout { name: "grh", ..ipv6::LAYOUT };

/// The headers that may come before a BTH, and the BTH.
pub fn outer_headers(link_layer: LinkLayer) -> Vec<Layout> {
    match link_layer {
        LinkLayer::Ethernet => {
            vec![
                ethernet::LAYOUT,
                vlan::LAYOUT,
                ipv4::LAYOUT,
                ipv6::LAYOUT,
                udp::LAYOUT,
                GRH,
                bth::LAYOUT,
            ]
        }
        LinkLayer::Infiniband => vec![lrh::LAYOUT, GRH, bth::LAYOUT],
    }
}

/// An opcode's name and extension headers, unless no service has it.
pub fn opcode(code: u8) -> Option<(String, Vec<Layout>)> {
    match code {
        roce::CNP_OPCODE => return Some(("cnp".into(), vec![cnp::LAYOUT])),
        roce::GAP_OPCODE => return Some(("gap".into(), vec![gap::LAYOUT])),
        _ => {}
    }
    if let Some(&(_, name, headers)) = srd::OPCODES.iter().find(|known| known.0 == code) {
        return Some((name.into(), headers.into()));
    }
    let (class, operation) =
        (roce::opcode::CLASS.get(&[code]), roce::opcode::OPERATION.get(&[code]));
    let &(_, class, prefix) = CLASSES.iter().find(|known| known.0 == class)?;
    let &(_, operation, headers) = OPERATIONS.iter().find(|known| known.0 == operation)?;
    let is_response = operation.contains("response") || operation.contains("acknowledge");
    let exists = match class {
        "ud" => operation.starts_with("send-only"),
        "uc" => operation.starts_with("send") || operation.starts_with("write"),
        _ => true,
    };
    let exists = exists && !(class.starts_with('u') && operation.ends_with("invalidate"));
    let headers = prefix.filter(|_| !is_response).into_iter().chain(headers.iter().copied());
    exists.then(|| (format!("{class}-{operation}"), headers.collect()))
}

wasmnic_spec::layout! {
    /// What follows the transport's headers. A fault can set it, and no decoding shows it.
    pub mod payload[4] { START: u32 = (0, 32) }
}

/// The headers that the frame holds whole, outermost first.
pub fn layers(link_layer: LinkLayer, frame: &[u8]) -> Vec<Layer> {
    match link_layer {
        LinkLayer::Ethernet if frame.len() >= ethernet::SIZE => ethernet_layers(frame),
        LinkLayer::Infiniband if frame.len() >= lrh::SIZE => infiniband_layers(frame),
        _ => Vec::new(),
    }
}

fn infiniband_layers(packet: &[u8]) -> Vec<Layer> {
    let mut layers = vec![(lrh::LAYOUT, 0)];
    if let Some(start) = infiniband::bth_start(packet).filter(|&start| start <= packet.len()) {
        layers.extend((start > lrh::SIZE).then_some((GRH, lrh::SIZE)));
        add_transport_layers(&mut layers, packet, start);
    }
    layers
}

fn ethernet_layers(frame: &[u8]) -> Vec<Layer> {
    let headers = Headers::parse(frame);
    let mut layers = vec![(ethernet::LAYOUT, 0)];
    layers.extend(headers.vlan.map(|_| (vlan::LAYOUT, ethernet::SIZE)));
    let layout_of = |it: Pause| if it.is_for_whole_link() { pause::LAYOUT } else { pfc::LAYOUT };
    layers.extend(Pause::parse(frame).map(|it| (layout_of(it), ethernet::SIZE)));
    if let Some(ip) = headers.ip {
        layers.push((if ip.is_v6 { ipv6::LAYOUT } else { ipv4::LAYOUT }, ip.start));
        let transport = ip.transport.map(|it| if it.is_tcp { tcp::LAYOUT } else { udp::LAYOUT });
        layers.extend(transport.map(|layout| (layout, ip.payload_start)));
    }
    if let Some(route) = headers.roce(frame) {
        layers.extend((route.network == Network::Grh).then_some((GRH, route.ip.start)));
        add_transport_layers(&mut layers, frame, route.bth_start);
    }
    layers
}

fn add_transport_layers(layers: &mut Vec<Layer>, frame: &[u8], mut offset: usize) -> Option<()> {
    let mut add = |layout: Layout| {
        let bytes = frame.get(offset..offset + layout.size)?;
        layers.push((layout, offset));
        offset += layout.size;
        Some(bytes)
    };
    let base = add(bth::LAYOUT)?;
    let (_, extensions) = opcode(bth::OPCODE.get(base))?;
    extensions.into_iter().try_for_each(|layout| add(layout).map(drop))?;
    let is_management = [SUBNET_QP, roce::MANAGEMENT_QP].contains(&bth::DESTINATION_QP.get(base));
    if bth::OPCODE.get(base) == roce::DATAGRAM_OPCODE && is_management {
        let own = datagram_layers(&frame[offset..]).into_iter();
        layers.extend(own.map(|(layout, start)| (layout, offset + start)));
    } else if frame.len() >= offset + payload::SIZE + roce::ICRC_SIZE {
        layers.push((payload::LAYOUT, offset));
    }
    Some(())
}

/// Those of a management datagram.
fn datagram_layers(datagram: &[u8]) -> Vec<Layer> {
    let Some(header) = datagram.get(..cm::mad::SIZE) else { return Vec::new() };
    let (class, id) = (cm::mad::CLASS.get(header), cm::mad::ATTRIBUTE_ID.get(header));
    let attribute = |class, start| {
        let found = management::ATTRIBUTES.iter().find(|it| (it.0, it.1) == (class, id));
        found.map(|&(.., layout)| (layout, start))
    };
    let (own_header, attribute) = match class {
        cm::CLASS => {
            let message = cm::MESSAGES.iter().find(|it| it.0 == id);
            (None, message.map(|&(_, layout)| (layout, cm::mad::SIZE)))
        }
        class::SUBNET | class::DIRECTED => {
            (Some(smp::LAYOUT), attribute(class::SUBNET, management::ATTRIBUTE_START))
        }
        class::ADMINISTRATION => {
            // A later segment of a table starts anywhere in a record.
            let is_first = datagram.len() >= sa::SIZE && sa::SEGMENT.get(datagram) <= 1;
            (Some(sa::LAYOUT), attribute(class, management::RECORD_START).filter(|_| is_first))
        }
        _ => (None, attribute(class, management::ATTRIBUTE_START)),
    };
    let all = [Some((cm::mad::LAYOUT, 0)), own_header.map(|layout| (layout, 0)), attribute];
    all.into_iter().flatten().filter(|(it, start)| start + it.size <= datagram.len()).collect()
}

/// Where the header of this name starts.
pub fn find(layers: &[Layer], name: &str) -> Option<usize> {
    layers.iter().find(|(layout, _)| layout.name == name).map(|&(_, offset)| offset)
}

pub fn field_name(layout: &Layout, field: &Span) -> String {
    format!("{}.{}", layout.name, field.name.to_lowercase())
}

/// Every field of a frame's headers, as `header.field`.
pub fn decode_frame(link_layer: LinkLayer, frame: &[u8]) -> Record {
    let (mut record, layers) =
        (Record::of("length", frame.len() as u64), layers(link_layer, frame));
    if let Some((name, _)) = find(&layers, "bth").and_then(|at| opcode(frame[at])) {
        record = record.with("opcode", name);
    }
    with_fields(record, layers, frame)
}

pub fn decode_datagram(datagram: &[u8]) -> Record {
    with_fields(Record::default(), datagram_layers(datagram), datagram)
}

fn with_fields(mut record: Record, layers: Vec<Layer>, frame: &[u8]) -> Record {
    for (layout, offset) in layers.into_iter().filter(|(it, _)| it.name != payload::LAYOUT.name) {
        if cm::MESSAGES.iter().any(|(_, message)| message.name == layout.name) {
            record = record.with("cm", layout.name);
        }
        if management::ATTRIBUTES.iter().any(|(.., attribute)| attribute.name == layout.name) {
            record = record.with("attribute", layout.name);
        }
        for field in layout.fields {
            record =
                record.with(&field_name(&layout, field), value(&layout, field, &frame[offset..]));
        }
    }
    record
}

fn value(layout: &Layout, field: &Span, header: &[u8]) -> Value {
    let bytes = || &header[field.offset / 8..][..field.width / 8];
    match (layout.name, field.width) {
        ("ipv4", 32) => std::net::Ipv4Addr::from(field.get(header) as u32).to_string().into(),
        (_, ..=32) => (field.get(header) as u64).into(),
        ("ethernet", _) => Vec::from_iter(bytes().chunks(1).map(hex::encode)).join(":").into(),
        (_, ..=64) => Value::hex(field.get(header)),
        (_, 128) => Ipv6Addr::from(field.get(header)).to_string().into(),
        // Private data is mostly padding.
        _ => {
            let used = bytes().iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            hex::encode(&bytes()[..used]).into()
        }
    }
}
