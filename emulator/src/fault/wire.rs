//! Rules for frames: which ones they match, and what is to happen to those.

use anyhow::{Context, Result, bail, ensure};
use wasmnic_spec::inet::ethernet;
use wasmnic_spec::infiniband::SUBNET_QP;
use wasmnic_spec::management::{ATTRIBUTES, class, sa, smp};
use wasmnic_spec::roce::{self, DATAGRAM_OPCODE, bth};
use wasmnic_spec::{Layout, Span, cm};

use super::keys::{RuleKeys, parse_number};
use crate::base::ids::Nanos;
use crate::base::limits;
use crate::net::LinkLayer;
use crate::net::decode::{self, Layer};

const EFFECTS: &str = "drop, repeat, reorder, delay, corrupt, mark, set, inject and link-down";

pub struct WireFault {
    /// The name of the NIC or port that sends the frame.
    pub sender: Option<String>,
    /// Headers that the frame must have, by name.
    headers: Vec<&'static str>,
    opcode: Option<u8>,
    qp: Option<u32>,
    psn: Option<u32>,
    pub effect: Effect,
}

pub enum Effect {
    Drop,
    Repeat,
    /// The sender's next frame overtakes it.
    Reorder,
    Delay(Nanos),
    Corrupt,
    Mark,
    Set {
        header: &'static str,
        field: Span,
        value: u64,
    },
    /// These frames follow it.
    Inject(Vec<Vec<u8>>),
    LinkDown(Nanos),
}

impl WireFault {
    pub fn parse(mut keys: RuleKeys, link_layer: LinkLayer) -> Result<Self> {
        let mut fault = Self {
            sender: keys.text("port"),
            headers: Vec::new(),
            opcode: keys.word("opcode").map(|name| opcode_named(&name)).transpose()?,
            qp: keys.number("qp", bth::DESTINATION_QP.width())?.map(|qp| qp as u32),
            psn: keys.number("psn", bth::PSN.width())?.map(|psn| psn as u32),
            effect: Effect::Drop,
        };
        let only_roce = match keys.word("traffic").as_deref() {
            None | Some("all") => false,
            Some("roce") => true,
            Some(_) => bail!("`traffic` is either `all` or `roce`"),
        };
        if only_roce || fault.opcode.is_some() || fault.qp.is_some() || fault.psn.is_some() {
            fault.headers.push(bth::LAYOUT.name);
        }
        let messages = cm::MESSAGES.map(|(_, layout)| layout);
        let attributes = ATTRIBUTES.map(|(.., layout)| layout);
        let message = named(&mut keys, "cm", &messages)?;
        let attribute = named(&mut keys, "attribute", &attributes)?;
        ensure!(
            message.and(attribute).is_none(),
            "this can never match: `cm` excludes `attribute`"
        );
        let content = message.or(attribute);
        fault.headers.extend(content.map(|content| content.name));
        let possible = fault.possible_headers(link_layer, content);
        let is_possible = |it: Layout| possible.iter().any(|layout| layout.name == it.name);
        ensure!(
            message.is_none_or(is_possible),
            "this can never match: `cm` messages are `ud-send-only` packets for QP 1"
        );
        ensure!(
            attribute.is_none_or(is_possible),
            "this can never match: an `attribute` is in a `ud-send-only` packet for its QP, on InfiniBand"
        );
        fault.effect = parse_effect(&mut keys, link_layer, &possible)?;
        if let Effect::Set { header, .. } = fault.effect {
            fault.headers.push(header);
        }
        keys.finish().map(|()| fault)
    }

    /// The headers that a frame which matches can have.
    fn possible_headers(&self, link_layer: LinkLayer, content: Option<Layout>) -> Vec<Layout> {
        let allows = |code| self.opcode.is_none_or(|opcode| opcode == code);
        let codes = (0..=u8::MAX).filter(|&code| allows(code));
        let codes = codes.filter(|&code| content.is_none() || code == DATAGRAM_OPCODE);
        let mut headers = decode::outer_headers(link_layer);
        headers.extend(content.is_none().then_some(decode::payload::LAYOUT));
        headers.extend(codes.filter_map(decode::opcode).flat_map(|(_, headers)| headers));

        // Each with its queue pair, and the header of its class.
        let messages = cm::MESSAGES.map(|(_, layout)| (layout, roce::MANAGEMENT_QP, None));
        let attributes = ATTRIBUTES.map(|(class, _, layout)| match class {
            class::SUBNET => (layout, SUBNET_QP, Some(smp::LAYOUT)),
            _ => (
                layout,
                roce::MANAGEMENT_QP,
                (class == class::ADMINISTRATION).then_some(sa::LAYOUT),
            ),
        });
        let attributes = attributes.into_iter().filter(|_| link_layer == LinkLayer::Infiniband);
        for (layout, qp, own_header) in messages.into_iter().chain(attributes) {
            let is_wanted = content.is_none_or(|only| only.name == layout.name);
            if is_wanted && allows(DATAGRAM_OPCODE) && self.qp.is_none_or(|wanted| wanted == qp) {
                headers.extend([cm::mad::LAYOUT, layout].into_iter().chain(own_header));
            }
        }
        headers
    }

    /// Whether it could match any frame of this sender with this opcode and destination.
    pub fn may_match(&self, sender: &str, roce: Option<(u8, u32)>) -> bool {
        let needs = |layout: &Layout| self.headers.contains(&layout.name);
        let needs_datagram = cm::MESSAGES.iter().any(|(_, layout)| needs(layout))
            || ATTRIBUTES.iter().any(|(.., layout)| needs(layout));
        self.sender.as_ref().is_none_or(|name| name == sender)
            && roce.map_or(!needs(&bth::LAYOUT), |(opcode, qp)| {
                self.opcode.is_none_or(|wanted| wanted == opcode)
                    && self.qp.is_none_or(|wanted| wanted == qp)
                    && (!needs_datagram || (opcode == DATAGRAM_OPCODE && qp <= roce::MANAGEMENT_QP))
            })
    }

    /// Of those frames, it matches the ones with this PSN and the headers that it needs.
    pub fn psn(&self) -> Option<u32> {
        self.psn
    }

    pub fn finds_its_headers(&self, layers: &[Layer]) -> bool {
        self.headers.iter().all(|name| decode::find(layers, name).is_some())
    }
}

fn opcode_named(name: &str) -> Result<u8> {
    let numbered = parse_number(name).and_then(|code| code.try_into().ok());
    let is_named = |code: &u8| decode::opcode(*code).is_some_and(|(known, _)| known == name);
    numbered.or_else(|| (0..=u8::MAX).find(is_named)).with_context(|| {
        format!("`opcode` is a byte or a name like rc-write-only or cnp, and `{name}` is neither")
    })
}

/// The layout that a key names, if it is given.
fn named(keys: &mut RuleKeys, key: &str, known: &[Layout]) -> Result<Option<Layout>> {
    let Some(name) = keys.word(key) else { return Ok(None) };
    let found = known.iter().find(|known| known.name == name.replace('-', "_"));
    let names = || Vec::from_iter(known.iter().map(|known| known.name)).join(", ");
    found.map(|&layout| Some(layout)).with_context(|| format!("`{key}` is one of {}", names()))
}

fn parse_effect(keys: &mut RuleKeys, link_layer: LinkLayer, headers: &[Layout]) -> Result<Effect> {
    let is_ethernet = link_layer == LinkLayer::Ethernet;
    let effect = keys.word("effect").context("a rule needs the key `effect`")?;
    Ok(match effect.as_str() {
        "drop" => Effect::Drop,
        "repeat" => Effect::Repeat,
        "reorder" => Effect::Reorder,
        "delay" => Effect::Delay(keys.duration("delay_us")? * 1_000),
        "corrupt" => Effect::Corrupt,
        "mark" if is_ethernet => Effect::Mark,
        "mark" => bail!("this `effect` needs ECN, which InfiniBand lacks"),
        "link-down" => Effect::LinkDown(keys.duration("down_ms")? * 1_000_000),
        "inject" => {
            let (own, other) =
                if is_ethernet { ("frames", "packets") } else { ("packets", "frames") };
            ensure!(keys.text(other).is_none(), "this `effect` needs a `capture` of {link_layer}");
            let frames = keys.text(own).context("this effect needs the key `capture`")?;
            Effect::Inject(frames.split(',').map(parse_frame).collect::<Result<_>>()?)
        }
        "set" => {
            let name = keys.text("field").context("this effect needs the key `field`")?;
            let (header, field) = field_named(&name.to_lowercase(), headers)?;
            Effect::Set { header, field, value: keys.required("value", field.width.min(64))? }
        }
        _ => bail!("the `effect` of a wire fault is one of {EFFECTS}; a device's needs `nic`"),
    })
}

fn parse_frame(digits: &str) -> Result<Vec<u8>> {
    let frame = hex::decode(digits).context("`frames` is not hexadecimal")?;
    let (length, limit) = (frame.len(), limits::FRAME_BYTES);
    ensure!((ethernet::SIZE..=limit).contains(&length), "frames have 14 to {limit} bytes");
    Ok(frame)
}

fn field_named(name: &str, headers: &[Layout]) -> Result<(&'static str, Span)> {
    let (header, _) = name.split_once('.').context("`field` is written like bth.psn")?;
    let layout = headers.iter().find(|layout| layout.name == header);
    let layout = layout.with_context(|| {
        format!("this can never match: no such frame has the header that `field` names, {header}")
    })?;
    let names = Vec::from_iter(layout.fields.iter().map(|it| decode::field_name(layout, it)));
    let position = names.iter().position(|known| known == name);
    let position = position.with_context(|| format!("`field` is one of {}", names.join(", ")))?;
    Ok((layout.name, layout.fields[position]))
}
