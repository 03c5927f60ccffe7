//! `wasmnic replay`: from its options to its exit status.

use std::cell::Cell;
use std::fs::File;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use wasmnic::{Brake, Difference, NicSpec, PluginKind, PluginSpec};

use super::recordings::Recordings;
use super::verdict::{REPLAY_DIFFERS, Verdict};
use crate::config::read_plugin;

/// How often it looks whether the writers have caught up.
const WHILE_HELD: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Replay {
    /// From `wasmnic serve --record`
    journal: PathBuf,
    #[command(flatten)]
    recordings: Recordings,
    /// Run this plugin in place of the recorded one of its kind
    #[arg(long, value_name = "FILE")]
    plugin: Vec<PathBuf>,
    /// Replace the plugins of this NIC only
    #[arg(long, value_name = "NAME", requires = "plugin")]
    nic: Option<String>,
}

impl Replay {
    pub fn run(self) -> Result<String> {
        let plugins = self.plugin.iter().map(|file| {
            let read = read_plugin(file).and_then(|plugin| Ok((plugin.kind()?, plugin)));
            read.with_context(|| format!("cannot use the plugin {}", file.display()))
        });
        let (plugins, has_replaced) = (plugins.collect::<Result<Vec<_>>>()?, Cell::new(false));
        let adjust = |spec: &mut NicSpec| {
            if self.nic.as_ref().is_none_or(|only| *only == spec.name) {
                plugins.iter().for_each(|(kind, plugin)| replace(spec, *kind, plugin));
                has_replaced.set(true);
            }
        };
        let failure = || format!("cannot replay {}", self.journal.display());
        // It is read twice.
        ensure!(
            self.journal.is_file() || !self.journal.exists(),
            "{}: it is not a file",
            failure()
        );
        let mut replay =
            wasmnic::Replay::open(|| File::open(&self.journal), &adjust).with_context(failure)?;
        if let Some(name) = self.nic.as_ref() {
            ensure!(has_replaced.get(), "the journal has no NIC `{name}`");
        }

        let (brake, mut recorders) = (Brake::default(), Vec::new());
        for order in self.recordings.orders() {
            order.what.check_is_free(&order.path, &[])?;
            recorders.push(order.start(replay.engine(), &brake, replay.date())?);
        }
        let outcome = run_to_end(&mut replay, &brake);
        // After a difference they show what led to it.
        recorders.into_iter().map(|recorder| recorder.finish()).fold(Ok(()), Result::and)?;
        outcome.map_err(|error| judge(error, failure()))?;
        let (inputs, time) = replay.progress();
        Ok(format!("{inputs} inputs in {time:.3?} gave the same writes, interrupts and frames\n"))
    }
}

/// The parameters stay as they were recorded.
fn replace(spec: &mut NicSpec, kind: PluginKind, plugin: &PluginSpec) {
    if kind == PluginKind::Congestion {
        spec.congestion[0].name = Some(spec.congestion[0].name().into());
    }
    let recorded = spec.plugin_mut(kind);
    (recorded.label, recorded.wasm) = (plugin.label.clone(), plugin.wasm.clone());
}

fn run_to_end(replay: &mut wasmnic::Replay, brake: &Brake) -> Result<()> {
    while replay.step()? {
        while brake.is_on() {
            thread::sleep(WHILE_HELD);
        }
    }
    Ok(())
}

fn judge(error: Error, failure: String) -> Error {
    if error.is::<Difference>() {
        Verdict { status: REPLAY_DIFFERS, cause: format!("the run differs {error:#}") }.into()
    } else {
        error.context(failure)
    }
}
