//! What a config serves, for people and for scripts.

use anyhow::Result;
use serde_json::json;

use crate::config::{Address, Config, PortKind};
use crate::files::RunFolder;

pub fn table(config: &Config, folder: &RunFolder) -> String {
    let show = |address: &Address| match address {
        Address::Unix(socket) => folder.join(socket).display().to_string(),
        Address::Tcp(address) => address.clone(),
    };
    let nics = config.pci_functions().map(|nic| {
        let socket = show(&Address::Unix(nic.name.socket()));
        (&nic.name, format!("{} NIC {} on {socket}", nic.device.label, nic.mac))
    });
    let ports = config.ports.iter().map(|port| {
        let description = match &port.kind {
            PortKind::Listen(address) => format!("stream port listening on {}", show(address)),
            PortKind::Connect(address) => format!("stream port connecting to {}", show(address)),
            PortKind::Tap(interface) => format!("tap port on {interface}"),
        };
        (&port.name, description)
    });
    let rows: Vec<_> = nics.chain(ports).map(|(name, rest)| (name.to_string(), rest)).collect();
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    rows.iter().map(|(name, rest)| format!("{name:width$}  {rest}\n")).collect()
}

pub fn how_to_attach(config: &Config, folder: &RunFolder) -> Result<String> {
    let Some(nic) = config.nics.first() else { return Ok(String::new()) };
    let folder = folder.absolute()?;
    Ok(format!(
        "\nAttach a guest, with QEMU 10.1 or later:\n  \
         qemu-system-x86_64 $(wasmnic qemu-args {} --dir {} --memory 2G) ...\n",
        nic.name,
        shlex::try_quote(&folder.to_string_lossy())?
    ))
}

pub fn json(config: &Config) -> String {
    let nics = config.pci_functions().map(
        |nic| json!({"name": nic.name, "device": nic.device.label, "mac": nic.mac.to_string(), "link_layer": nic.link_layer}),
    );
    let ports = config.ports.iter().map(|port| {
        let (kind, socket) = match &port.kind {
            PortKind::Listen(Address::Unix(socket)) => ("stream", Some(socket)),
            PortKind::Listen(Address::Tcp(_)) | PortKind::Connect(_) => ("stream", None),
            PortKind::Tap(_) => ("tap", None),
        };
        json!({"name": port.name, "kind": kind, "socket": socket})
    });
    format!("{}\n", json!({"nics": Vec::from_iter(nics), "ports": Vec::from_iter(ports)}))
}
