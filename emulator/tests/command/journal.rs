//! `serve --record` and `replay`.

use std::fs;

use rustix::process::Signal;

use crate::function::Function;
use crate::support::{CONFIG, Folder, repository};

const JOURNAL: &str = "run.journal";

/// mlx5 answers a read, and the switch drops every other frame of a capture.
fn record(signal: Signal) -> Folder {
    let folder =
        Folder::with_config("[[nic]]\nname = 'nic0'\n[[fault]]\neffect = 'drop'\nevery = 2");
    let mut server = folder.serve(&[CONFIG, "--record", JOURNAL, "--capture", "live.pcapng"]);
    Function::connect(&folder).read(0, 0, 4);
    let capture = repository("released/0.1.0/capture.pcapng");
    folder.succeeds(&["ctl", "inject", "nic0", capture.to_str().unwrap()]);
    assert_eq!(server.stop(signal).success(), signal == Signal::TERM);
    folder
}

#[test]
fn a_replay_captures_the_same_frames() {
    let folder = record(Signal::TERM);
    let said = folder.succeeds(&["replay", JOURNAL, "--capture", "again.pcapng"]);
    assert!(said.contains("gave the same"), "{said}");
    let frames = |file| {
        let lines = folder.succeeds(&["decode", "--json", file]);
        let frame = |line: &str| {
            let mut fields: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
            fields.retain(|key, _| !key.starts_with("time"));
            fields
        };
        Vec::from_iter(lines.lines().map(frame))
    };
    assert!(!frames("live.pcapng").is_empty());
    assert_eq!(frames("again.pcapng"), frames("live.pcapng"));
}

#[test]
fn another_plugin_differs_with_a_status_of_its_own() {
    let folder = record(Signal::TERM);
    folder.succeeds(&["plugin", "export", "device", "mlx5", "same.wasm"]);
    folder.succeeds(&["replay", JOURNAL, "--plugin", "same.wasm"]);
    folder
        .fails(&["replay", JOURNAL, "--plugin", "same.wasm", "--nic", "nic9"], &["no NIC `nic9`"]);

    folder.succeeds(&["plugin", "export", "device", "virtio-net", "other.wasm"]);
    let output = folder.command(&["replay", JOURNAL, "--plugin", "other.wasm"]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(5), "{message}");
    assert!(message.contains("a read at 0x0 in BAR 0 of nic0"), "{message}");
}

#[test]
fn a_bad_journal_is_refused_by_name() {
    let folder = record(Signal::KILL);
    folder.fails(&["replay", JOURNAL], &[JOURNAL, "cut short"]);
    folder.fails(&["replay", "live.pcapng"], &["live.pcapng", "not a journal"]);
    fs::write(folder.path("later"), "wasmnic journal 2\n").unwrap();
    folder.fails(&["replay", "later"], &["later", r#"format is "2""#]);
}

#[test]
fn a_journal_replaces_no_other_file_and_no_other_replaces_it() {
    let folder = record(Signal::TERM);
    folder.fails(&["serve", CONFIG, "--record", CONFIG], &["another kind"]);
    folder.fails(&["replay", JOURNAL, "--trace", JOURNAL], &["another kind"]);
    folder.fails(&["serve", "--record", "both", "--trace", "both"], &["another output"]);
    folder.succeeds(&["replay", JOURNAL]);
}
