//! The life of `wasmnic serve`: its sockets, its signals, and one QEMU after another.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::function::{COMMAND, CONFIG_SPACE, Function, TEST_NIC, registers};
use crate::support::{CONFIG, Folder, blank_ram, eventually};
use crate::wire::{plug_in, stream_ports};

#[test]
fn it_says_what_it_serves_on_private_sockets_in_a_new_folder() {
    let folder = Folder::new();
    let server = folder.serve(&["--dir", "run/here"]);
    eventually("it tells how to attach QEMU", || server.output().contains("qemu-args nic0 --dir"));
    for socket in ["run/here/nic0.sock", "run/here/nic1.sock"] {
        assert!(server.output().contains(socket));
        assert_eq!(folder.path(socket).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn signals_end_it_cleanly_even_with_clients_attached() {
    let folder = Folder::with_config(TEST_NIC.to_owned() + &stream_ports(&["wire"]));
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = folder.serve(&[CONFIG]);
        let _clients = (Function::connect(&folder), plug_in(&folder, &server, "wire"));
        assert_eq!(folder.sockets(), ["nic0.sock", "wire.sock"]);
        assert!(server.stop(signal).success());
        assert!(folder.sockets().is_empty());
    }
}

#[test]
fn a_stale_socket_is_replaced() {
    let folder = Folder::with_config(TEST_NIC);
    folder.serve(&[CONFIG]).stop(Signal::KILL);
    assert_eq!(folder.sockets(), ["nic0.sock"]);
    let _server = folder.serve(&[CONFIG]);
    assert_eq!(Function::connect(&folder).get(registers::SCRATCH), 0);
}

#[test]
fn a_live_socket_is_refused_and_its_owner_left_alone() {
    let folder = Folder::with_config(TEST_NIC);
    let _server = folder.serve(&[CONFIG]);
    let mut function = Function::connect(&folder);
    function.set(registers::SCRATCH, 7);

    fs::write(folder.path("second.toml"), stream_ports(&["wire"]) + TEST_NIC).unwrap();
    fs::write(folder.path("capture"), "frames").unwrap();
    folder
        .fails(&["serve", "second.toml", "--capture", "capture"], &["nic0.sock: another process"]);
    assert_eq!(folder.sockets(), ["nic0.sock"]);
    assert_eq!(fs::read(folder.path("capture")).unwrap(), b"frames");
    assert_eq!(function.get(registers::SCRATCH), 7);
}

#[test]
fn a_file_in_a_sockets_place_is_kept() {
    let folder = Folder::with_config(TEST_NIC);
    fs::write(folder.path("nic0.sock"), "notes").unwrap();
    folder.fails(&["serve", CONFIG], &["not a socket"]);
    assert_eq!(fs::read(folder.path("nic0.sock")).unwrap(), b"notes");
}

#[test]
fn the_next_qemu_finds_nothing_of_the_last() {
    let folder = Folder::with_config(TEST_NIC);
    let server = folder.serve(&[CONFIG]);
    let open_files = || server.proc("fd").read_dir().unwrap().count();
    let mut counts = Vec::new();
    for _ in 0..3 {
        let mut function = Function::connect(&folder);
        assert_eq!(function.read(CONFIG_SPACE, COMMAND, 2), 0);
        assert_eq!(function.get(registers::SCRATCH), 0);
        function.become_bus_master();
        assert_eq!(function.get(registers::PEEK), u64::MAX);
        counts.push(open_files());

        function.set(registers::SCRATCH, 8);
        function.map(0, &blank_ram(4096));
        function.give_eventfd(0);
        assert_eq!(function.get(registers::PEEK), 0);
    }
    assert_eq!(counts, [counts[0]; 3]);
    server.await_log("nic0: QEMU disconnected", 3);
}

#[test]
fn a_malformed_greeting_costs_only_its_connection() {
    let folder = Folder::with_config(TEST_NIC);
    let _server = folder.serve(&[CONFIG]);
    let mut stream = UnixStream::connect(folder.path("nic0.sock")).unwrap();
    let mut version_without_json = [0; 20];
    (version_without_json[2], version_without_json[4]) = (1, 20);
    stream.write_all(&version_without_json).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    assert_eq!(Function::connect(&folder).get(registers::SCRATCH), 0);
}

#[test]
fn an_idle_server_goes_to_sleep() {
    let folder = Folder::with_config(TEST_NIC.to_owned() + &stream_ports(&["wire"]));
    let server = folder.serve(&[CONFIG]);
    let _peer = plug_in(&folder, &server, "wire");
    let mut function = Function::connect(&folder);
    function.set(registers::RAISE_LATER, 1000);

    // It changes whenever the event loop's thread has run.
    let activity = || fs::read_to_string(server.proc("schedstat")).unwrap();
    eventually("the event loop stays asleep", || {
        let before = activity();
        sleep(Duration::from_millis(500));
        activity() == before
    });
}
