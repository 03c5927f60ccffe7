//! Carries out wire faults, on each frame as its sender hands it over.

use anyhow::{Result, ensure};
use wasmnic_spec::Span;
use wasmnic_spec::inet::{ipv4, udp};
use wasmnic_spec::roce::{ICRC_SIZE, bth};

use super::transit::Hop;
use super::{DropCause, PortId, Switch};
use crate::fault::{Effect, Rule, WireFault};
use crate::ids::Nanos;
use crate::net::decode::{self, Layer};
use crate::net::{Frame, Headers, IpHeader, Recipe, checksum, ecn};

/// After this, a frame that nothing has overtaken goes on.
const LONGEST_REORDER: Nanos = 10_000_000;

/// What the rules that fired have decided for one frame.
#[derive(Default)]
struct Fate {
    dropped: bool,
    reordered: bool,
    delay: Nanos,
    followers: Vec<(String, Vec<u8>)>,
    notes: Vec<String>,
}

impl Switch {
    pub fn add_fault(&mut self, rule: Rule, fault: WireFault) -> Result<()> {
        if let Some(sender) = &fault.sender {
            ensure!(self.find(sender).is_some(), "`port` names no NIC or port: {sender}");
        }
        ensure!(
            !matches!(fault.effect, Effect::Set { .. }) || self.any_recipe().is_some(),
            "this `effect` must mend the ICRC, and no NIC's ICRC plugin declares a recipe"
        );
        self.faults.push((rule, fault));
        Ok(())
    }

    fn any_recipe(&self) -> Option<&Recipe> {
        self.ports.iter().find_map(|port| port.icrc.as_ref())
    }

    pub(super) fn send_through_faults(&mut self, from: PortId, mut frame: Frame) {
        let (now, fate) = (self.now, self.apply_rules(from, &mut frame));
        self.observe(from, &frame, &fate.notes.join("; "));
        if fate.dropped {
            self.drop_at(from, DropCause::Fault, frame);
        } else if fate.reordered && self.ports[from.0].held_back.is_none() {
            self.ports[from.0].held_back =
                self.postpone(now + LONGEST_REORDER, Hop::Leaving(from), frame);
        } else if fate.delay > 0 {
            self.postpone(now + fate.delay, Hop::Leaving(from), frame);
        } else {
            self.leave(from, frame, now);
            self.ports[from.0].held_back.take().inspect(|&ticket| self.resume(ticket, now));
        }
        for (note, bytes) in fate.followers {
            self.insert(from, &bytes, &note);
        }
    }

    /// Sends a frame as if the port had, past all rules.
    pub fn insert(&mut self, from: PortId, bytes: &[u8], note: &str) {
        self.observe(from, bytes, note);
        let frame = self.pool.copy_of(bytes);
        self.leave(from, frame, self.now);
    }

    fn apply_rules(&mut self, from: PortId, frame: &mut [u8]) -> Fate {
        let mut fate = Fate::default();
        let layers = decode::layers(frame);
        let mut faults = std::mem::take(&mut self.faults);
        for (rule, fault) in &mut faults {
            if !fault.matches(&self.ports[from.0].name, frame, &layers) || !rule.trigger.fires() {
                continue;
            }
            let note = format!("fault {}: {}", rule.id, rule.text);
            match &fault.effect {
                Effect::Drop => fate.dropped = true,
                Effect::Reorder => fate.reordered = true,
                Effect::Delay(delay) => fate.delay += delay,
                Effect::Repeat => fate.followers.push((note.clone(), frame.to_vec())),
                Effect::Inject(frames) => {
                    fate.followers.extend(frames.iter().map(|it| (note.clone(), it.clone())));
                }
                Effect::Corrupt => corrupt(frame),
                Effect::Mark => {
                    Headers::parse(frame).ip.inspect(|ip| ecn::mark(frame, ip));
                }
                Effect::LinkDown(time) => {
                    let down_until = &mut self.ports[from.0].down_until;
                    *down_until = (self.now + time).max(*down_until);
                    fate.dropped = true;
                }
                Effect::Set { header, field, value } => {
                    let recipe = self.ports[from.0].icrc.as_ref().or(self.any_recipe());
                    set_field(frame, &layers, (header, field), *value, recipe);
                }
            }
            fate.notes.push(note);
        }
        self.faults = faults;
        fate
    }
}

/// The IP header, or the GRH.
fn network_header(frame: &[u8]) -> Option<IpHeader> {
    let headers = Headers::parse(frame);
    headers.ip.or_else(|| Some(headers.roce(frame)?.ip))
}

/// Flips a bit at the end of the IP packet, where the ICRC or the TCP or UDP checksum notices.
fn corrupt(frame: &mut [u8]) {
    let end = network_header(frame).map_or(frame.len(), |ip| ip.claimed_end);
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
