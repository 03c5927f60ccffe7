//! Rules for frames: which ones they match, and what is to happen to those.

use anyhow::{Context, Result, bail, ensure};
use wasmnic_spec::inet::ethernet;
use wasmnic_spec::roce::{self, bth};
use wasmnic_spec::{Layout, Span, cm};

use super::keys::{RuleKeys, parse_number};
use crate::base::ids::Nanos;
use crate::base::limits;
use crate::net::decode::{self, Layer};

const EFFECTS: &str = "drop, repeat, reorder, delay, corrupt, mark, set, inject and link-down";
const DATAGRAM_SEND: u8 = 0x64;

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
    pub fn parse(mut keys: RuleKeys) -> Result<Self> {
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
        let message = keys.word("cm").map(|name| message_named(&name)).transpose()?;
        fault.headers.extend(message.map(|message| message.name));
        let possible = fault.possible_headers(message);
        let is_possible = |name| possible.iter().any(|layout| layout.name == name);
        ensure!(
            message.is_none_or(|message| is_possible(message.name)),
            "this can never match: `cm` messages are `ud-send-only` packets for QP 1"
        );
        fault.effect = parse_effect(&mut keys, &possible)?;
        if let Effect::Set { header, .. } = fault.effect {
            fault.headers.push(header);
        }
        keys.finish().map(|()| fault)
    }

    /// The headers that a frame which matches can have.
    fn possible_headers(&self, message: Option<Layout>) -> Vec<Layout> {
        let allows = |code| self.opcode.is_none_or(|opcode| opcode == code);
        let codes = (0..=u8::MAX).filter(|&code| allows(code));
        let codes = codes.filter(|&code| message.is_none() || code == DATAGRAM_SEND);
        let mut headers = decode::OUTER_HEADERS.to_vec();
        headers.extend(codes.filter_map(decode::opcode).flat_map(|(_, headers)| headers));
        if allows(DATAGRAM_SEND) && self.qp.is_none_or(|qp| qp == roce::MANAGEMENT_QP) {
            headers.push(cm::mad::LAYOUT);
            let messages = cm::MESSAGES.into_iter().map(|(_, layout)| layout);
            headers.extend(messages.filter(|it| message.is_none_or(|only| only.name == it.name)));
        }
        headers
    }

    /// Whether it could match any frame of this sender with this opcode and destination.
    pub fn may_match(&self, sender: &str, roce: Option<(u8, u32)>) -> bool {
        let needs = |layout: &Layout| self.headers.contains(&layout.name);
        let needs_message = cm::MESSAGES.iter().any(|(_, layout)| needs(layout));
        self.sender.as_ref().is_none_or(|name| name == sender)
            && roce.map_or(!needs(&bth::LAYOUT), |(opcode, qp)| {
                self.opcode.is_none_or(|wanted| wanted == opcode)
                    && self.qp.is_none_or(|wanted| wanted == qp)
                    && (!needs_message || (opcode, qp) == (DATAGRAM_SEND, roce::MANAGEMENT_QP))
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

fn message_named(name: &str) -> Result<Layout> {
    let messages = cm::MESSAGES.map(|(_, layout)| layout);
    messages
        .into_iter()
        .find(|known| known.name == name.replace('-', "_"))
        .with_context(|| format!("`cm` is one of {}", messages.map(|known| known.name).join(", ")))
}

fn parse_effect(keys: &mut RuleKeys, headers: &[Layout]) -> Result<Effect> {
    let effect = keys.word("effect").context("a rule needs the key `effect`")?;
    Ok(match effect.as_str() {
        "drop" => Effect::Drop,
        "repeat" => Effect::Repeat,
        "reorder" => Effect::Reorder,
        "delay" => Effect::Delay(keys.duration("delay_us")? * 1_000),
        "corrupt" => Effect::Corrupt,
        "mark" => Effect::Mark,
        "link-down" => Effect::LinkDown(keys.duration("down_ms")? * 1_000_000),
        "inject" => {
            let frames = keys.text("frames").context("this effect needs the key `capture`")?;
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
