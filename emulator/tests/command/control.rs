//! `wasmnic ctl`, and what a running server is confined to.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use crate::support::{CONFIG, Folder, eventually};
use crate::wire::{broadcast, plug_in, receive, send, stream_ports};

#[test]
fn a_rule_acts_counts_and_shows_in_the_capture_and_the_trace() {
    let folder = Folder::with_config(stream_ports(&["a", "b"]));
    let server = folder.serve(&[CONFIG]);
    let [a, b] = ["a", "b"].map(|port| plug_in(&folder, &server, port));
    folder.succeeds(&["ctl", "start-capture", "frames.pcapng"]);
    folder.succeeds(&["ctl", "start-trace", "trace.jsonl"]);
    assert_eq!(folder.succeeds(&["ctl", "add-fault", "port=a", "effect=drop", "nth=2"]), "1\n");
    (1..=3).for_each(|fill| send(&a, &broadcast(fill, 60)));
    assert_eq!([receive(&b), receive(&b)], [1, 3].map(|fill| broadcast(fill, 60)));
    assert!(folder.succeeds(&["ctl", "faults", "--json"]).contains(r#""matches":3,"hits":1"#));

    folder.succeeds(&["ctl", "stop-capture"]);
    folder.succeeds(&["ctl", "stop-trace"]);
    for file in ["frames.pcapng", "trace.jsonl"] {
        let text = String::from_utf8_lossy(&fs::read(folder.path(file)).unwrap()).into_owned();
        assert_eq!(text.matches("fault 1: effect=drop nth=2 port=a").count(), 1, "{file}");
    }
    folder.succeeds(&["ctl", "inject", "a", "frames.pcapng"]);
    (1..=3).for_each(|fill| assert_eq!(receive(&b), broadcast(fill, 60)));
}

#[test]
fn a_wrong_rule_in_a_config_is_refused_with_its_line() {
    let config =
        "[[nic]]\nname = 'a'\n[[fault]]\nnic = 'a'\neffect = 'hang-command'\ncommand = 'NOPE'";
    Folder::with_config(config).fails(&["check", CONFIG], &["config.toml:6", "`command`"]);
}

#[test]
fn a_reload_takes_a_good_file_and_keeps_the_old_plugin_after_a_bad_one() {
    let folder = Folder::with_config("[[nic]]\nname = 'a'\ncongestion = 'mine.wasm'");
    folder.succeeds(&["plugin", "export", "congestion", "none", "mine.wasm"]);
    let server = folder.serve(&[CONFIG]);
    fs::write(folder.path("mine.wasm"), "half-written").unwrap();
    folder.fails(&["ctl", "reload", "a"], &["config.toml:3", "not a WebAssembly file"]);
    fs::remove_file(folder.path("mine.wasm")).unwrap();
    folder.succeeds(&["plugin", "export", "congestion", "ldcp", "mine.wasm"]);
    folder.succeeds(&["ctl", "reload", "a"]);
    server.await_log("a: reloaded its plugins", 1);
}

#[test]
fn garbage_costs_only_its_request() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    let _server = folder.serve(&[CONFIG]);
    let mut client = UnixStream::connect(folder.path("wasmnic.ctl")).unwrap();
    client.write_all(b"\xff\0{\n{\"request\":\"faults\"}\n").unwrap();
    let mut replies = BufReader::new(client).lines().map(Result::unwrap);
    assert!(replies.next().unwrap().contains("not understood"));
    assert_eq!(replies.next().unwrap(), r#"{"ok":[]}"#);
}

#[test]
fn one_client_too_many_is_told_so() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    let _server = folder.serve(&[CONFIG]);
    let idle = [(); 64].map(|()| UnixStream::connect(folder.path("wasmnic.ctl")).unwrap());
    folder.fails(&["ctl", "nics"], &["limit of 64 control clients"]);
    drop(idle);
    eventually("there is room", || folder.command(&["ctl", "nics"]).status().unwrap().success());
}

#[test]
fn clients_that_do_not_read_large_replies_are_dropped() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    let server = folder.serve(&[CONFIG]);
    // The refusal repeats the name.
    let request = format!("{{\"request\":\"counters\",\"nic\":\"{}\"}}\n", "n".repeat(1_000_000));
    let _stalled = [(); 60].map(|()| {
        let mut client = UnixStream::connect(folder.path("wasmnic.ctl")).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client
    });
    server.await_log("does not read its reply", 1);
    folder.succeeds(&["ctl", "nics"]);
}

#[test]
fn every_thread_is_under_seccomp() {
    let folder = Folder::new();
    let server = folder.serve(&[]);
    for thread in fs::read_dir(server.proc("task")).unwrap() {
        let status = fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
        assert!(status.contains("Seccomp:\t2") && status.contains("NoNewPrivs:\t1"), "{status}");
    }
}
