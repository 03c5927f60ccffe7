//! NICs and links as a journal stores them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::ids::{NicId, nanos};
use crate::base::limits;
use crate::journal::entry::{Cable, Code, Digest, Input, Link, NicSetup, Plugin};
use crate::net::LinkLayer;
use crate::plugin::{AlgorithmSpec, Kin, NicSpec, PluginKind, PluginSpec};
use crate::switch::{CableSpec, EcnSpec, FabricSpec, LinkSpec};

pub fn store_nic(spec: &NicSpec) -> Box<NicSetup> {
    let algorithm =
        |it: &AlgorithmSpec| (it.name.clone(), store_plugin(PluginKind::Congestion, &it.plugin));
    Box::new(NicSetup {
        name: spec.name.clone(),
        mac: spec.mac,
        device: store_plugin(PluginKind::Device, &spec.device),
        transport: store_plugin(PluginKind::Transport, &spec.transport),
        icrc: store_plugin(PluginKind::Icrc, &spec.icrc),
        congestion: spec.congestion.iter().map(algorithm).collect(),
        link: spec.link.map(store_link),
        window_limit: spec.window_limit,
        window_bytes: spec.window_bytes,
    })
}

pub fn restore_nic(setup: NicSetup, kin: Kin, link_layer: LinkLayer) -> Result<NicSpec> {
    let count = setup.congestion.len();
    ensure!((1..=limits::CONGESTION_PLUGINS).contains(&count), "a NIC has {count} algorithms");
    let algorithm = |(name, plugin)| {
        Ok(AlgorithmSpec { name, plugin: restore_plugin(PluginKind::Congestion, plugin)? })
    };
    Ok(NicSpec {
        name: setup.name,
        mac: setup.mac,
        device: restore_plugin(PluginKind::Device, setup.device)?,
        transport: restore_plugin(PluginKind::Transport, setup.transport)?,
        icrc: restore_plugin(PluginKind::Icrc, setup.icrc)?,
        congestion: setup.congestion.into_iter().map(algorithm).collect::<Result<_>>()?,
        link: setup.link.map(restore_link).transpose()?,
        window_limit: setup.window_limit,
        window_bytes: setup.window_bytes,
        kin,
        link_layer,
    })
}

pub fn store_kin(Kin { hosts, subfunctions, behind, is_subfunction }: Kin) -> Input {
    let behind = behind.map(|(NicId(manager), function)| (manager as u32, function));
    Input::Kin { hosts, subfunctions, behind, is_subfunction }
}

fn store_plugin(kind: PluginKind, spec: &PluginSpec) -> Plugin {
    let code = match PluginSpec::builtin(kind, &spec.label) {
        Some(built_in) if built_in.wasm == spec.wasm => Code::BuiltIn(Digest::of(&spec.wasm)),
        _ => Code::Wasm(spec.wasm.to_vec().into()),
    };
    Plugin { label: spec.label.clone(), parameters: spec.parameters.clone(), code }
}

fn restore_plugin(
    kind: PluginKind,
    Plugin { label, parameters, code }: Plugin,
) -> Result<PluginSpec> {
    let wasm = match code {
        Code::Wasm(wasm) => wasm.into_vec().into(),
        Code::BuiltIn(recorded) => {
            let found = PluginSpec::builtin(kind, &label);
            let found = found.with_context(|| format!("there is no {kind} plugin {label:?}"))?;
            if Digest::of(&found.wasm) != recorded {
                log::info!(
                    "the journal was made with another build of the {kind} plugin `{label}`"
                );
            }
            found.wasm
        }
    };
    Ok(PluginSpec { label, wasm, parameters })
}

pub fn store_fabric(FabricSpec { switches, homes, cables }: &FabricSpec) -> Input {
    let cable = |CableSpec { ends, link }: &CableSpec| Cable {
        ends: ends.clone().map(|(switch, name)| (switch as u32, name)),
        link: link.map(store_link),
    };
    Input::Wire {
        switches: switches.clone(),
        homes: homes.iter().map(|&switch| switch as u32).collect(),
        cables: cables.iter().map(cable).collect(),
    }
}

pub fn restore_fabric(
    switches: Vec<String>,
    homes: &[u32],
    cables: Vec<Cable>,
) -> Result<FabricSpec> {
    let cable = |Cable { ends, link }| {
        let ends = ends.map(|(switch, name)| (switch as usize, name));
        Ok(CableSpec { ends, link: link.map(restore_link).transpose()? })
    };
    let homes = homes.iter().map(|&switch| switch as usize).collect();
    Ok(FabricSpec {
        switches,
        homes,
        cables: cables.into_iter().map(cable).collect::<Result<_>>()?,
    })
}

pub fn store_link(LinkSpec { bits_per_second, delay, buffer_bytes, ecn, pfc }: LinkSpec) -> Link {
    let ecn = ecn.map(|ecn| (ecn.min_bytes, ecn.max_bytes, ecn.probability));
    Link { bits_per_second, delay_nanos: nanos(delay), buffer_bytes, ecn, pfc }
}

pub fn restore_link(
    Link { bits_per_second, delay_nanos, buffer_bytes, ecn, pfc }: Link,
) -> Result<LinkSpec> {
    ensure!(bits_per_second > 0, "a link has no rate");
    let ecn = ecn.map(|(min_bytes, max_bytes, probability)| EcnSpec {
        min_bytes,
        max_bytes,
        probability,
    });
    Ok(LinkSpec {
        bits_per_second,
        delay: Duration::from_nanos(delay_nanos),
        buffer_bytes,
        ecn,
        pfc,
    })
}
