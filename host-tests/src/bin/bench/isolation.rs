//! How long a NIC's BAR read can take while its neighbour in the same server misbehaves.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use mlx5_driver::{Driver, Endpoint, Link, Network, Server, Work, test_plugin};
use serde_json::json;
use wasmnic::{PluginKind, PluginSpec};

use crate::bystander::Bystander;
use crate::misbehaviour::{self, Culprit, Misbehaviour};
use crate::row::{Row, Target};

const SLOW_CALL: Duration = Duration::from_millis(60);

pub fn rows(wasmnic: &Path) -> Result<Vec<Row>> {
    let bad = |kind, parameter: &str| {
        // A string of JSON is one of TOML too.
        format!(
            "{kind} = {{ plugin = {}, {parameter} }}",
            json!(test_plugin(wasmnic, &format!("bad_{kind}")))
        )
    };
    let slow = format!("spins = {}", spins_for(SLOW_CALL, wasmnic)?);
    let slow_icrc = bad(PluginKind::Icrc, &slow);
    let slow_transport = bad(PluginKind::Transport, &slow);
    let endless_icrc = bad(PluginKind::Icrc, "mischief = 'endless'");
    let cases: [(&str, &str, Misbehaviour); _] = [
        ("1 MiB writes", "", misbehaviour::bulk_writes),
        ("longest UMRs, 256 to a doorbell", "", misbehaviour::long_umrs),
        ("writes from keys of one-byte pieces", "", misbehaviour::one_byte_pieces),
        ("broadcasts", "", misbehaviour::broadcasts),
        ("broadcasts of 8,000 segments", "", misbehaviour::segmented_broadcasts),
        ("objects made and torn down", "", misbehaviour::many_objects),
        ("objects made and listed", "", misbehaviour::listing),
        ("resets", "", misbehaviour::resets),
        ("writes with a slow ICRC", &slow_icrc, misbehaviour::short_writes),
        ("writes with a slow transport", &slow_transport, misbehaviour::short_writes),
        ("call that runs into its deadline", &endless_icrc, misbehaviour::wait_for_crash),
    ];
    let mut worst = 0.0;
    for (what, config, misbehave) in cases {
        let server = Server::start(wasmnic, &[config, ""])?;
        let (longest, count) = longest_read(&server, misbehave).context(what)?;
        let milliseconds = longest.as_secs_f64() * 1e3;
        eprintln!("A BAR read took {milliseconds:7.1} ms beside {count} {what}");
        worst = milliseconds.max(worst);
    }
    Ok(vec![Row {
        name: "Socket: the longest BAR read beside a bad neighbour",
        unit: "ms",
        value: worst,
        reference: ("ms", 50.0),
        target: Target::AtMost(1.0),
    }])
}

fn longest_read(server: &Server, misbehave: Misbehaviour) -> Result<(Duration, usize)> {
    thread::scope(|scope| {
        let end = misbehaviour::deep_endpoint(&server.driver(0));
        let bystander = Bystander::join(scope, server, &end);
        let mut culprit = Culprit { server, end, target: bystander.target };
        let (longest, count) = bystander.endure(|| misbehave(&mut culprit));
        Ok((longest, count?))
    })
}

/// A plugin has no clock, so it is told how far to count.
fn spins_for(time: Duration, wasmnic: &Path) -> Result<u64> {
    const TRIAL: u64 = 10_000_000;
    /// The ICRC of a write, and that of its acknowledgement.
    const CALLS: u32 = 2;
    let icrc = PluginSpec {
        label: "slow".into(),
        wasm: fs::read(test_plugin(wasmnic, "bad_icrc"))?.into(),
        parameters: vec![("spins".into(), TRIAL.to_string())],
    };
    let (network, mut spec) = (Network::new(), Network::spec(0));
    *spec.plugin_mut(PluginKind::Icrc) = icrc;
    let slow = Driver::probe(&network, spec);
    let (mut here, there) = Endpoint::pair(&slow, &network.add_nic(1), Link::default());
    let write = Work::write(here.region.piece(0, 8), there.region.piece(0, 8));
    let trial = |_| {
        let start = Instant::now();
        assert_eq!(here.execute(write.clone()), 0);
        start.elapsed() / CALLS
    };
    let quickest = (0..5).map(trial).min().expect("there were trials");
    Ok((TRIAL as f64 * time.div_duration_f64(quickest)) as u64)
}
