//! A second network, for the guests whose NIC has no network interface. Programs need one to tell
//! each other their addresses.
//!
//! It is QEMU's own virtio-net, so wasmnic's faults and captures see nothing of it. The first of
//! these guests has the hub.

use std::process::Command;

use serde_json::{Value, json};

/// `nic-up` looks there.
const SLOT: &str = "1c";
const HUB: u8 = 1;

pub fn is_needed_by(device: &str) -> bool {
    device == "efa"
}

/// `devices` has the device of each guest's NIC.
pub fn connect(command: &mut Command, devices: &[String], guest: u8) {
    let is_member = |(_, device): &(u8, &String)| is_needed_by(device);
    let members = Vec::from_iter((0..=u8::MAX).zip(devices).filter(is_member).map(|it| it.0));
    let netdevs = match members.split_first() {
        // A hub with one port would never take a frame, and the guest would log timeouts.
        Some((&only, [])) if only == guest => Vec::new(),
        Some((&first, others)) if first == guest => hub(others),
        Some((_, others)) if others.contains(&guest) => {
            vec![
                json!({"id": "side", "type": "stream", "addr": socket(guest), "reconnect-ms": 100}),
            ]
        }
        _ => return,
    };
    for netdev in &netdevs {
        command.args(["-netdev", &netdev.to_string()]);
    }
    let (mac, cable) = (guest + 1, if netdevs.is_empty() { "" } else { ",netdev=side" });
    let device = format!("virtio-net-pci,addr={SLOT},mac=52:54:00:00:01:{mac:02x},romfile={cable}");
    command.args(["-device", &device]);
}

fn hub(others: &[u8]) -> Vec<Value> {
    let ports = others.iter().flat_map(|&guest| {
        let cable = format!("side-cable{guest}");
        [
            json!({"id": cable, "type": "stream", "addr": socket(guest), "server": true}),
            json!({"id": format!("side-port{guest}"), "type": "hubport", "hubid": HUB, "netdev": cable}),
        ]
    });
    ports.chain([json!({"id": "side", "type": "hubport", "hubid": HUB})]).collect()
}

/// It is in the run folder, and no NIC's or port's socket ends like it.
fn socket(guest: u8) -> Value {
    json!({"type": "unix", "path": format!("guest{guest}.side")})
}
