//! What holds for the outputs of every command.

use std::os::unix::fs::symlink;
use std::{fs, io};

use rustix::process::Signal;

use crate::decode::capture_of;
use crate::support::{CONFIG, Folder};
use crate::wire::{broadcast, stream_ports};

const ONE_FLOW: &str =
    "nic = [{ name = 'a' }, { name = 'b' }]\nflow = [{ from = 'a', to = 'b', bytes = 1 }]\n";
const RESULTS: [&str; 4] = ["flows.csv", "rates.csv", "ports.csv", "plot.svg"];

#[test]
fn no_output_replaces_a_file_of_another_kind() {
    let config = stream_ports(&["a"]);
    let folder = Folder::with_config(&config);
    for name in ["link", "rates.csv", "wasmnic.bash"] {
        symlink(CONFIG, folder.path(name)).unwrap();
    }
    folder.succeeds(&["plugin", "export", "icrc", "rocev2", "mine.wasm"]);
    fs::write(folder.path("flow.toml"), ONE_FLOW).unwrap();
    let _server = folder.serve(&[CONFIG, "--dir", "other"]);
    for arguments in [
        &["serve", CONFIG, "--capture", CONFIG][..],
        &["serve", CONFIG, "--trace", "link"],
        &["serve", CONFIG, "--capture", "mine.wasm"],
        &["ctl", "--dir", "other", "start-capture", CONFIG],
        &["ctl", "--dir", "other", "start-trace", "mine.wasm"],
        &["plugin", "export", "icrc", "rocev2", CONFIG],
        &["simulate", "flow.toml", "--out", "."],
        &["manual", "."],
    ] {
        folder.fails(arguments, &["a file of another kind"]);
    }
    assert_eq!(fs::read_to_string(folder.path(CONFIG)).unwrap(), config);
    folder.succeeds(&["plugin", "check", "mine.wasm"]);
}

#[test]
fn a_file_with_another_use_is_refused() {
    let rule = "fault = [{ effect = 'inject', capture = 'input' }]\n";
    let folder = Folder::with_config(rule.to_owned() + &stream_ports(&["a"]));
    let input = capture_of(&[broadcast(0, 60)]);
    fs::write(folder.path("input"), &input).unwrap();
    folder.fails(&["serve", CONFIG, "--capture", "./input"], &["a fault in the config reads it"]);
    assert_eq!(fs::read(folder.path("input")).unwrap(), input);
    folder.fails(&["serve", CONFIG, "--capture", "x", "--trace", "./x"], &["a file each"]);
    folder.fails(&["serve", CONFIG, "--capture", "/dev/stdout"], &["messages go there"]);

    let _server = folder.serve(&[CONFIG, "--dir", "other", "--capture", "live"]);
    folder.fails(&["serve", CONFIG, "--capture", "live"], &["another output"]);
    folder.succeeds(&["decode", "live"]);
}

#[test]
fn a_run_replaces_the_last_ones_results_even_if_it_fails() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    let serve = ["serve", CONFIG, "--capture", "wire", "--trace", "trace"];
    let simulate = ["simulate", "flow.toml", "--out", "."];
    fs::write(folder.path("flow.toml"), ONE_FLOW).unwrap();
    fs::write(folder.path("frame"), capture_of(&[broadcast(0, 60)])).unwrap();
    for _ in 0..2 {
        let mut server = folder.serve(&serve[1..]);
        folder.succeeds(&["ctl", "inject", "a", "frame"]);
        assert!(server.stop(Signal::TERM).success());
        assert_eq!(folder.succeeds(&["decode", "wire"]).lines().count(), 1);
        folder.succeeds(&simulate);
    }
    for arguments in [&serve[..], &simulate] {
        fs::write(folder.path(arguments[1]), "typo = 1").unwrap();
        folder.fails(arguments, &["unknown field `typo`"]);
    }
    assert!(["wire", "trace"].iter().chain(&RESULTS).all(|name| !folder.path(name).exists()));
}

#[test]
fn a_reader_that_has_left_ends_any_command_quietly() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    fs::write(folder.path("frame"), capture_of(&[broadcast(0, 60)])).unwrap();
    for arguments in [&["decode", "frame"][..], &["plugin", "list"], &["serve", CONFIG]] {
        let (_, writer) = io::pipe().unwrap();
        let mut command = folder.command(arguments);
        let output = command.env_remove("WASMNIC_LOG").stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
