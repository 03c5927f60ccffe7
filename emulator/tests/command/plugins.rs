//! Plugins that were built outside the repository.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use crate::simulate::{Results, incast};
use crate::support::{CONFIG, Folder, repository};

const GUIDE: &str = include_str!("../../../docs/plugins.md");

/// Returns the plugin.
pub fn build(folder: &Folder, name: &str) -> PathBuf {
    // Two tests build crates of one name.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffolds");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--quiet"]).current_dir(folder.path(name));
    // With the built-in plugins' versions and folder, the SDK's dependencies are built once.
    fs::copy(repository("plugins/Cargo.lock"), folder.path(name).join("Cargo.lock")).unwrap();
    cargo.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("PLUGIN_DIR")).ancestors().nth(2).unwrap());
    cargo
        .env("CARGO_TARGET_DIR", &target)
        .envs(env::var_os("PLUGIN_RUSTC").map(|path| ("RUSTC", path)));
    assert!(cargo.status().unwrap().success());
    let plugin = folder.path(format!("{name}-built.wasm"));
    fs::copy(target.join(format!("wasm32-unknown-unknown/release/{name}.wasm")), &plugin).unwrap();
    plugin
}

#[test]
fn the_guides_delay_based_congestion_control_builds_and_keeps_the_queue_short() {
    let folder = Folder::new();
    folder.succeeds(&["plugin", "new", "congestion", "delay"]);
    folder.fails(&["plugin", "new", "congestion", "delay"], &["exists already"]);
    let code = GUIDE.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    fs::write(folder.path("delay/src/lib.rs"), code).unwrap();
    let plugin = build(&folder, "delay");
    assert!(
        folder
            .succeeds(&["plugin", "check", plugin.to_str().unwrap()])
            .contains("congestion plugin")
    );
    assert_keeps_the_queue_short(&plugin);
}

pub fn assert_keeps_the_queue_short(plugin: &Path) {
    let results = Results::of(&incast(&format!("{{ plugin = {plugin:?}, target_us = 40 }}")));
    assert!(results.steady_rates(4).iter().sum::<f64>() > 21.0);
    assert!(results.sink("queued_bytes").iter().all(|&bytes| bytes < 200_000.0));
    assert_eq!(results.steady_drops(), 0.0);
}

/// Logs each step, and misbehaves as its parameter says.
const UNRULY: &str = r#"
use wasmnic_plugin::congestion::{Congestion, Description, Event, Interests, Outcome};
use wasmnic_plugin::types::{Boot, Instant};

pub struct Unruly(String);

impl Congestion for Unruly {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        Ok((Self(boot.parameters[0].value.clone()), Interests::ACKNOWLEDGED.into()))
    }

    fn step(&mut self, now: Instant, events: &[Event]) -> Outcome {
        for _ in events.iter().filter(|event| matches!(event, Event::Acknowledged(_))) {
            log::info!("acknowledged at {now}");
            assert!(self.0 != "crash");
        }
        Outcome { actions: Vec::new(), deadline: (self.0 == "spin").then_some(now) }
    }
}

wasmnic_plugin::export_congestion!(Unruly);
"#;

#[test]
fn a_simulation_keeps_a_plugins_log_and_fails_if_it_crashes_or_spins() {
    let folder = Folder::new();
    folder.succeeds(&["plugin", "new", "congestion", "unruly"]);
    fs::write(folder.path("unruly/src/lib.rs"), UNRULY).unwrap();
    let plugin = build(&folder, "unruly");
    let choose = |mode| {
        let config = format!(
            "nic = [{{ name = 'a', congestion = {{ plugin = {plugin:?}, mode = '{mode}' }} }}, \
             {{ name = 'b' }}]\nflow = [{{ from = 'a', to = 'b', bytes = 10_000_000 }}]"
        );
        fs::write(folder.path(CONFIG), config).unwrap();
    };
    choose("log");
    let output = folder.command(&["simulate", CONFIG]).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    let times =
        Vec::from_iter(log.lines().filter_map(|line| line.split("acknowledged at ").nth(1)));
    assert!(times.len() > 500, "{log}");
    let completion = format!(",{:.3},", times.last().unwrap().parse::<f64>().unwrap() / 1e3);
    assert!(fs::read_to_string(folder.path("simulation/flows.csv")).unwrap().contains(&completion));

    for (mode, cause) in [("crash", "a plugin crashed"), ("spin", "a plugin of a keeps giving")] {
        choose(mode);
        folder.fails(&["simulate", CONFIG], &[cause]);
        assert_eq!(fs::read_dir(folder.path("simulation")).unwrap().count(), 0);
    }
}

fn build_adler32(folder: &Folder, options: &[&str]) -> PathBuf {
    let (plugin, mut clang) = (folder.path("adler32.wasm"), Command::new("clang"));
    clang.args(["--target=wasm32", "-O2", "-nostdlib", "-Wall", "-Werror", "-Wl,--no-entry"]);
    clang.args(options).arg(repository("examples/adler32.c")).arg("-o").arg(&plugin);
    assert!(clang.status().unwrap().success());
    plugin
}

#[test]
fn an_icrc_written_in_c_works_between_two_nics_that_both_have_it() {
    let folder = Folder::new();
    let plugin = build_adler32(&folder, &[]);
    assert!(folder.succeeds(&["plugin", "check", "adler32.wasm"]).contains("icrc plugin"));
    assert_works_only_at_both_ends(&plugin);
}

#[test]
fn a_plugin_that_gets_no_memory_is_not_told_to_upgrade() {
    let folder = Folder::with_config("nic = [{ name = 'a', icrc = 'adler32.wasm' }]");
    build_adler32(&folder, &["-Wl,--initial-memory=536870912"]);
    let output = folder.command(&["check", CONFIG]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains("memory"), "{message}");
    assert!(!message.contains("upgrade"), "{message}");
}

pub fn assert_works_only_at_both_ends(icrc: &Path) {
    for (receiver, outcome) in [(icrc, "done"), (Path::new("rocev2"), "failed")] {
        let folder = Folder::with_config(format!(
            "nic = [{{ name = 'a', icrc = {icrc:?} }}, {{ name = 'b', icrc = {receiver:?} }}]\n\
             flow = [{{ from = 'a', to = 'b', bytes = 100000 }}]\nsimulation.duration_ms = 5000"
        ));
        assert!(folder.succeeds(&["simulate", CONFIG]).contains(outcome), "{receiver:?}");
    }
}

#[test]
fn ignore_accepts_a_wrong_icrc() {
    let config = "nic = [{ name = 'a' }, { name = 'b', icrc = 'ignore' }]\n\
        flow = [{ from = 'a', to = 'b', bytes = 100000 }]\n\
        fault = [{ port = 'a', traffic = 'roce', effect = 'corrupt' }]";
    assert!(Folder::with_config(config).succeeds(&["simulate", CONFIG]).contains("done"));
}

#[test]
fn every_example_config_loads() {
    for config in fs::read_dir(repository("configs")).unwrap().map(|entry| entry.unwrap().path()) {
        if config.extension().is_some_and(|ending| ending == "toml") {
            Folder::new().succeeds(&["check", config.to_str().unwrap()]);
        }
    }
}
