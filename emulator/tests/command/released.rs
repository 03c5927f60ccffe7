//! What users have from a release still works. The files in `released/` never change.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::function::Function;
use crate::plugins::{assert_keeps_the_queue_short, assert_works_only_at_both_ends, build};
use crate::support::{CONFIG, Folder, repository};

fn files(folder: &Path) -> Vec<PathBuf> {
    let files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!files.is_empty());
    files
}

fn releases() -> impl Iterator<Item = PathBuf> {
    files(&repository("released")).into_iter().filter(|path| path.is_dir())
}

fn stored_output(release: &Path, name: &str) -> String {
    fs::read_to_string(release.join("output").join(name)).unwrap()
}

/// Whether `today` says all that `stored` does.
fn covers(today: &Value, stored: &Value) -> bool {
    match (today, stored) {
        (Value::Object(_), Value::Object(all)) => {
            all.iter().all(|(key, stored)| covers(&today[key], stored))
        }
        (Value::Array(today), Value::Array(stored)) => {
            today.len() == stored.len() && today.iter().zip(stored).all(|(a, b)| covers(a, b))
        }
        _ => today == stored,
    }
}

#[track_caller]
fn assert_json_lines_cover(today: &str, stored: &str) {
    let parse = |text: &str| Value::from_iter(text.lines().map(|it| it.parse::<Value>().unwrap()));
    assert!(covers(&parse(today), &parse(stored)), "{today}");
}

#[test]
fn configs_load_unchanged() {
    for release in releases() {
        for config in files(&release.join("configs")) {
            Folder::new().succeeds(&["check", config.to_str().unwrap()]);
        }
        let config = release.join("configs/rxe-peer.toml");
        let today = Folder::new().succeeds(&["check", "--json", config.to_str().unwrap()]);
        let mut stored: Value = stored_output(&release, "check.json").parse().unwrap();
        // A default address depends on where the emulator runs.
        stored["nics"][0]["mac"] = today.parse::<Value>().unwrap()["nics"][0]["mac"].clone();
        assert!(stored["nics"][0]["mac"].is_string());
        assert_json_lines_cover(&today, &stored.to_string());
    }
}

#[test]
fn a_capture_decodes_as_it_did() {
    for release in releases() {
        let (folder, capture) = (Folder::new(), release.join("capture.pcapng"));
        let json = folder.succeeds(&["decode", "--json", capture.to_str().unwrap()]);
        assert_json_lines_cover(&json, &stored_output(&release, "decode.jsonl"));

        let text = folder.succeeds(&["decode", capture.to_str().unwrap()]);
        let stored = stored_output(&release, "decode.txt");
        assert_eq!(text.lines().count(), stored.lines().count());
        for (today, stored) in text.lines().zip(stored.lines()) {
            let words = |line| BTreeSet::from_iter(str::split(line, ' '));
            assert!(words(today).is_superset(&words(stored)), "{today}\n{stored}");
        }
    }
}

#[test]
fn icrc_and_congestion_plugins_work_as_they_were_built() {
    for release in releases() {
        assert_works_only_at_both_ends(&release.join("adler32.wasm"));
        assert_works_only_at_both_ends(&release.join("icrc.wasm"));
        let folder = Folder::with_config(format!(
            "nic = [{{ name = 'a', congestion = {{ plugin = {:?}, mbps = 2000 }} }}, {{ name = 'b' }}]\n\
             flow = [{{ from = 'a', to = 'b', bytes = 1000000 }}]",
            release.join("congestion.wasm")
        ));
        folder.succeeds(&["simulate", CONFIG]);
        assert_first_flow_is_paced(&folder);
        assert_no_column_is_lost(&folder, &release);
    }
}

fn assert_no_column_is_lost(folder: &Folder, release: &Path) {
    let mut tables = files(&release.join("output"));
    tables.retain(|file| file.extension().is_some_and(|it| it == "csv"));
    assert!(!tables.is_empty());
    for table in tables {
        let today = folder.path("simulation").join(table.file_name().unwrap());
        let [today, stored] = [&today, &table].map(|file| fs::read_to_string(file).unwrap());
        assert!(today.starts_with(stored.lines().next().unwrap()), "{table:?} lost a column");
    }
}

/// A later release's plugins may do something else, which is the status 5.
#[test]
fn a_journal_is_read_whole_and_its_own_release_replays_it_exactly() {
    for release in releases().filter(|release| !release.ends_with("0.1.0")) {
        let (folder, journal) = (Folder::new(), release.join("run.journal"));
        let replay = folder.command(&["replay", journal.to_str().unwrap()]).output().unwrap();
        let may_differ = !release.ends_with(env!("CARGO_PKG_VERSION"));
        let is_read = replay.status.success() || (may_differ && replay.status.code() == Some(5));
        assert!(is_read, "{}", String::from_utf8_lossy(&replay.stderr));
    }
}

#[test]
fn a_transport_for_an_earlier_interface_is_refused_with_advice() {
    let plugin = repository("released/0.1.0/transport.wasm");
    let advice = ["transport", "wasmnic:plugin@0.1.0", "wasmnic:nic@0.2.0", "CHANGELOG.md"];
    let folder = Folder::with_config(format!("nic = [{{ name = 'a', transport = {plugin:?} }}]"));
    folder.fails(&["check", CONFIG], &advice);
    folder.fails(&["plugin", "check", plugin.to_str().unwrap()], &advice);
}

/// The upgrade step of the changelog. Returns the plugin.
fn upgrade(folder: &Folder, sources: &Path, kind: &str) -> PathBuf {
    let name = sources.file_name().unwrap().to_str().unwrap();
    let fresh = format!("fresh-{name}");
    assert!(
        Command::new("cp").arg("-r").arg(sources).arg(folder.path("")).status().unwrap().success()
    );
    folder.succeeds(&["plugin", "new", kind, &fresh]);
    fs::rename(folder.path(fresh).join("sdk"), folder.path(name).join("sdk")).unwrap();
    build(folder, name)
}

#[test]
fn plugin_sources_work_after_the_upgrade_step() {
    let releases = Vec::from_iter(releases().filter(|release| release.join("sources").exists()));
    assert!(!releases.is_empty());
    for release in releases {
        let folder = Folder::new();
        let sources = |name| release.join("sources").join(name);
        assert_keeps_the_queue_short(&upgrade(&folder, &sources("delay"), "congestion"));
        for kind in ["device", "transport", "icrc", "congestion"] {
            fs::rename(upgrade(&folder, &sources(kind), kind), folder.path(format!("{kind}.wasm")))
                .unwrap();
        }
        for config in ["serve.toml", "simulate.toml"] {
            fs::copy(release.join(config), folder.path(config)).unwrap();
        }

        let _server = folder.serve(&["serve.toml"]);
        let mut function = Function::connect(&folder);
        function.set(0, 0x1234);
        assert_eq!(function.get(0), 0x1234);

        folder.succeeds(&["simulate", "simulate.toml"]);
        assert_first_flow_is_paced(&folder);
        assert_eq!(flow_cell(&folder, 1, "state"), "failed");
    }
}

fn flow_cell(folder: &Folder, flow: usize, column: &str) -> String {
    let flows = fs::read_to_string(folder.path("simulation/flows.csv")).unwrap();
    let rows = Vec::from_iter(flows.lines().map(|line| Vec::from_iter(line.split(','))));
    rows[1 + flow][rows[0].iter().position(|it| *it == column).unwrap()].into()
}

#[track_caller]
fn assert_first_flow_is_paced(folder: &Folder) {
    assert_eq!(flow_cell(folder, 0, "state"), "done");
    let goodput: f64 = flow_cell(folder, 0, "goodput_gbps").parse().unwrap();
    assert!((1.8..2.1).contains(&goodput), "{goodput}");
}
