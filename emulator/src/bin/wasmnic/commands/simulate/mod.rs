//! `wasmnic simulate`: the real transport and congestion plugins in virtual time, with no guests.
//!
//! May import: nothing.

mod files;
mod goodput;
mod network;
mod plot;
mod results;

use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use wasmnic::Record;

use self::network::Network;
use self::results::Results;
use crate::config::Config;
use crate::files::RunFolder;

/// Returns a record for each flow. After an error the folder has no results, of any run.
pub fn run(config: &Path, folder: &Path, seed: Option<u64>) -> Result<Vec<Record>> {
    files::discard(folder)?;
    let mut config = Config::load(Some(config), &RunFolder::default())?;
    config.check_is_for_simulating()?;
    if let Some(seed) = seed {
        ensure!(
            config.nics.iter().any(|nic| nic.link.is_some_and(|link| link.ecn.is_some())),
            "--seed is for ECN marks, and no link makes any; each [[fault]] has its own `seed`"
        );
        config.simulation.seed = seed;
    }
    measure(&config, folder).inspect_err(|_| _ = files::discard(folder))
}

fn measure(config: &Config, folder: &Path) -> Result<Vec<Record>> {
    let (flows, settings) = (&config.flows, config.simulation);
    let mut network = Network::new(config)?;
    let mut results = Results::new(config, folder)?;

    let mut waiting = Vec::from_iter((0..flows.len()).rev());
    waiting.sort_by_key(|&flow| Reverse(flows[flow].start_us));
    let mut unended = waiting.clone();
    let end = Duration::from_millis(settings.duration_ms.into());
    let mut time = Duration::ZERO;
    while time < end && !(unended.is_empty() && network.is_quiet()) {
        time = end.min(time + Duration::from_micros(settings.sample_us.into()));
        while let Some(flow) = waiting.pop_if(|flow| flows[*flow].start() < time) {
            network.run_until(flows[flow].start())?;
            network.start(flow);
        }
        network.run_until(time)?;
        while unended.pop_if(|flow| network.progress(*flow).has_ended(&flows[*flow])).is_some() {}
        results.add_sample(time, &network.take_arrivals(), &network.ports())?;
    }
    for rule in network.faults().iter().filter(|rule| rule.number("hits") == Some(0)) {
        log::warn!("this fault never acted: {rule}");
    }
    results.finish(&Vec::from_iter((0..flows.len()).map(|flow| network.progress(flow))))
}
