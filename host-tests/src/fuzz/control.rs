//! Control requests, as the engine gets them, between bursts of traffic.

use std::sync::Arc;

use wasmnic::NicId;

use super::input::Input;
use super::rig::Rig;
use super::stage::{Scene, Stage};
use crate::network::Network;

/// Sound rules, to be spoilt.
const RULES: [&str; 27] = [
    "effect=drop port=nic opcode=rc-write-only",
    "effect=repeat qp=256 psn=1",
    "effect=reorder traffic=roce",
    "effect=delay delay_us=100",
    "effect=corrupt traffic=all",
    "effect=mark cm=req",
    "effect=set field=reth.key value=1",
    "effect=set field=bth.opcode value=1",
    "effect=inject frames=ffffffffffff020000000009080045 times=3",
    "effect=link-down down_ms=1",
    "nic=nic effect=fail-command command=any status=no-resources syndrome=1",
    "nic=nic effect=delay-command command=QUERY_QP delay_ms=1",
    "nic=nic effect=hang-command command=any",
    "nic=nic effect=fail-request request=any status=remote-access",
    "nic=nic effect=event event=qp-fatal number=256",
    "nic=nic effect=event event=cq-error number=1 request=send",
    "nic=nic effect=lose-interrupt vector=0",
    "nic=nic effect=fail-command command=any",
    "nic=nic effect=fail-request request=send",
    "nic=nic effect=delay-command command=any delay_ms=1",
    "nic=nic effect=late-command command=any delay_ms=1",
    "nic=nic effect=set-reply command=ALLOC_PD field=pd value=1",
    "nic=nic effect=reuse-number command=any",
    "nic=nic effect=set-completion field=byte_cnt value=1",
    "nic=nic effect=health syndrome=1",
    "nic=nic effect=crash",
    "nic=nic effect=vanish",
];
const KEYS: [&str; 8] =
    ["nth", "every", "times", "probability", "seed", "qp", "request", "command"];
const VALUES: [&str; 13] = [
    "0",
    "2",
    "0.5",
    "-1",
    "",
    "é",
    "NaN",
    "any",
    "0xffffff",
    "4294967295",
    "18446744073709551615",
    "srq-limit",
    "port-down",
];

pub fn scene(stage: &Stage) -> Scene {
    Rig::scene(stage, abuse, false)
}

fn abuse(rig: &mut Rig, input: &mut Input) {
    match input.below(4) {
        0 => super::commands::abuse(rig, input),
        1 => {
            rig.post(input);
            rig.run(input);
        }
        _ => request(rig.ends[0].driver.network(), &rig.known, input),
    }
}

/// For any device's engine with the one NIC `nic`.
pub fn request(network: &Network, known: &[u32], input: &mut Input) {
    let (nic, now) = (NicId(0), network.now());
    match input.below(9) {
        0 => _ = network.engine().remove_fault(now, input.below(8) as u32),
        1 => _ = network.engine().set_link(input.pick(&["nic", "cable", ""]), input.any()),
        2 => {
            let frame = super::rig::frame_start(input);
            _ = network.engine().insert_frame("cable", now, &frame[..input.below(frame.len())]);
        }
        3 => {
            let is_alive = network.engine().nic(nic).object_kinds(now, None).is_ok();
            let objects = if is_alive { network.objects(nic, None) } else { Vec::new() };
            let engine = network.engine();
            let lists = [objects, engine.faults(), engine.ports()];
            serde_json::to_string(&(lists, engine.counters(nic))).unwrap();
        }
        4 => network.engine().on_trace(Some(Arc::new(|record| drop(record.to_string())))),
        _ => _ = network.engine().add_fault(now, &rule(known, input)),
    }
}

fn rule(known: &[u32], input: &mut Input) -> Vec<(String, String)> {
    let words = input.pick(&RULES).split(' ').filter_map(|word| word.split_once('='));
    let mut keys = Vec::from_iter(words.map(|(key, value)| (key.to_owned(), value.to_owned())));
    for _ in 0..input.below(3) {
        let value = match input.below(3) {
            0 => input.pick(&VALUES).to_owned(),
            1 => input.pick(known).to_string(),
            _ => String::from_utf8_lossy(&input.any::<[u8; 4]>()).into_owned(),
        };
        let at = input.below(keys.len() + 1);
        match keys.get_mut(at) {
            Some((_, old)) => *old = value,
            None => keys.push((input.pick(&KEYS).to_owned(), value)),
        }
    }
    keys
}
