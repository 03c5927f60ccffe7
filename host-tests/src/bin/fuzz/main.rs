//! Runs the fuzz target that the first argument names. With none, it lists them.
//!
//! Built by `ci/fuzz.sh`, it hands the other arguments to libFuzzer, and `FUZZ_FOLDER` has the
//! plugins' builds with edge counters. Built plainly, it tries a few hundred random inputs.
//!
//! `GLIBC_TUNABLES=glibc.pthread.rseq=0` must be set, or the kernel writes to a page that `undo`
//! guards.

mod edges;
#[cfg(feature = "libfuzzer")]
mod libfuzzer;
mod mappings;
mod undo;
mod watchdog;
mod worker;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use mlx5_driver::fuzz::TARGETS;

use crate::edges::Edges;
use crate::undo::Undo;
use crate::worker::Worker;

fn main() -> Result<()> {
    let Some(name) = env::args().nth(1) else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        return Ok(());
    };
    let target = TARGETS.iter().find(|target| target.name == name);
    let target = target.with_context(|| format!("there is no target {name:?}"))?;
    let folder = env::var_os("FUZZ_FOLDER").map(PathBuf::from);
    let builds = folder.as_ref().map(|it| it.join("plugins/wasm32-unknown-unknown/release"));

    worker::shape_heap(target.has_state);
    let mut seen = Vec::new();
    let workers = (0..target.variants).map(|variant| {
        let scene = target.prepare(variant, builds.clone());
        let undo = target.has_state.then(Undo::new).transpose()?;
        Ok(Worker::new(scene, Edges::find(&mut seen, folder.as_deref())?, undo))
    });
    let mut workers = workers.collect::<Result<Vec<_>>>()?;
    drive(&mut |bytes| {
        let Some((&choice, rest)) = bytes.split_first() else { return };
        workers[usize::from(choice) % target.variants].run(rest);
    });
    Ok(())
}

#[cfg(feature = "libfuzzer")]
use libfuzzer::drive;

#[cfg(not(feature = "libfuzzer"))]
fn drive(run: &mut dyn FnMut(&[u8])) {
    for seed in 0..500 {
        let mut bytes = [0; 1000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        println!("seed {seed}");
        run(&bytes);
    }
}
