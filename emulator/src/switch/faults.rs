//! The rules for wire faults, and what they decide for a frame.

use wasmnic_spec::Span;
use wasmnic_spec::inet::{ipv4, udp};
use wasmnic_spec::roce::{ICRC_SIZE, bth};

use super::shortlist::Shortlists;
use crate::base::ids::Nanos;
use crate::fault::{Effect, Rule, WireFault};
use crate::net::decode::{self, Layer};
use crate::net::{Frame, Headers, IpHeader, LinkLayer, Recipe, checksum, ecn, infiniband};

#[derive(Default)]
pub struct WireFaults {
    rules: Vec<(Rule, WireFault)>,
    shortlists: Shortlists,
}

/// What the rules that fired have decided for one frame.
#[derive(Default)]
pub struct Fate {
    pub dropped: bool,
    pub reordered: bool,
    pub delay: Nanos,
    /// How long its sender's link goes down for.
    pub outage: Nanos,
    /// Frames that follow it, each with its note.
    pub followers: Vec<(String, Vec<u8>)>,
    pub notes: Vec<String>,
}

impl WireFaults {
    pub fn add(&mut self, rule: Rule, fault: WireFault) {
        self.rules.push((rule, fault));
        self.shortlists.clear();
    }

    pub fn remove(&mut self, id: u32) {
        self.rules.retain(|(rule, _)| rule.id() != id);
        self.shortlists.clear();
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|(rule, _)| rule)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Carries out the effects that change the frame, and returns the others.
    pub fn apply<'a>(
        &mut self,
        sender: &str,
        (link_layer, frame): (LinkLayer, &mut Frame),
        recipe: impl Fn() -> Option<&'a Recipe>,
    ) -> Fate {
        let shortlist =
            self.shortlists.of((link_layer, frame), sender, self.rules.iter().map(|(_, it)| it));
        let layers =
            if shortlist.is_empty() { Vec::new() } else { decode::layers(link_layer, frame) };
        let mut fate = Fate::default();
        for position in shortlist {
            let (rule, fault) = &mut self.rules[position as usize];
            if !fault.finds_its_headers(&layers) || !rule.fires() {
                continue;
            }
            let note = rule.to_string();
            log::debug!("{sender}: a frame is hit by {}", note.escape_debug());
            match &fault.effect {
                Effect::Drop => fate.dropped = true,
                Effect::Reorder => fate.reordered = true,
                Effect::Delay(delay) => fate.delay += delay,
                Effect::Repeat => fate.followers.push((note.clone(), frame.to_vec())),
                Effect::Inject(frames) => {
                    fate.followers.extend(frames.iter().map(|it| (note.clone(), it.clone())));
                }
                Effect::Corrupt => corrupt(link_layer, frame),
                Effect::Mark => {
                    Headers::parse(frame).ip.inspect(|ip| ecn::mark(frame, ip));
                }
                Effect::LinkDown(time) => {
                    (fate.outage, fate.dropped) = (fate.outage.max(*time), true);
                }
                Effect::Set { header, field, value } => {
                    let set = match link_layer {
                        LinkLayer::Ethernet => set_field,
                        LinkLayer::Infiniband => set_infiniband_field,
                    };
                    set(frame, &layers, (header, field), *value, recipe());
                }
            }
            fate.notes.push(note);
        }
        fate
    }
}

/// The IP header, or the GRH.
fn network_header(frame: &[u8]) -> Option<IpHeader> {
    let headers = Headers::parse(frame);
    headers.ip.or_else(|| Some(headers.roce(frame)?.ip))
}

/// Flips a bit at the end of the IP packet, where the ICRC or the TCP or UDP checksum notices.
fn corrupt(link_layer: LinkLayer, frame: &mut [u8]) {
    let ip = (link_layer == LinkLayer::Ethernet).then(|| network_header(frame)).flatten();
    let end = ip.map_or(frame.len(), |ip| ip.claimed_end);
    frame[end.clamp(1, frame.len()) - 1] ^= 1;
}

/// Changes a field, and makes the IPv4 checksum and a RoCE packet's checksums right again.
fn set_field(
    frame: &mut [u8],
    layers: &[Layer],
    (header, field): (&str, &Span),
    value: u64,
    recipe: Option<&Recipe>,
) {
    let Some(start) = decode::find(layers, header) else { return };
    let ip = network_header(frame);
    field.set(&mut frame[start..], value.into());
    let Some(ip) = ip.filter(|_| field.name != "CHECKSUM") else { return };
    if header == ipv4::LAYOUT.name {
        checksum::fill_ipv4(&mut frame[ip.start..ip.payload_start]);
    }
    let whole =
        |base: &usize| (base + bth::SIZE + ICRC_SIZE..=frame.len()).contains(&ip.claimed_end);
    let is_roce = decode::find(layers, bth::LAYOUT.name).filter(whole).is_some();
    // With another IP version or next header, no receiver would get as far as the ICRC.
    let is_still_ip = start != ip.start || !["VERSION", "NEXT_HEADER"].contains(&field.name);
    if let Some(recipe) = recipe.filter(|_| is_roce && is_still_ip) {
        if ip.transport.is_some() {
            udp::CHECKSUM.set(&mut frame[ip.payload_start..], 0);
        }
        let (packet, icrc) =
            frame[ip.start..ip.claimed_end].split_last_chunk_mut().expect("it is whole");
        *icrc = recipe.checksum(packet);
    }
}

fn set_infiniband_field(
    packet: &mut [u8],
    layers: &[Layer],
    (header, field): (&str, &Span),
    value: u64,
    recipe: Option<&Recipe>,
) {
    decode::find(layers, header).inspect(|&start| field.set(&mut packet[start..], value.into()));
    if let Some(recipe) = recipe.filter(|_| infiniband::check(packet).is_some()) {
        let (covered, icrc) = packet.split_last_chunk_mut().expect("it is whole");
        *icrc = recipe.checksum(covered);
    }
}
