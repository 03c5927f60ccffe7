//! The life of `wasmnic serve`: its sockets, its signals, and one QEMU after another.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use rustix::process::Signal;

use crate::function::{COMMAND, CONFIG_SPACE, Function, TEST_NIC, registers};
use crate::support::{CONFIG, Folder, blank_ram, eventually};
use crate::wire::{broadcast, framed, plug_in, stream_ports};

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

/// A vfio-user command.
fn message(command: u16, body: &[u8]) -> Vec<u8> {
    let header = [u32::from(command) << 16, 16 + body.len() as u32, 0, 0];
    [header.map(u32::to_le_bytes).as_flattened(), body].concat()
}

fn greeting() -> Vec<u8> {
    message(1, b"\0\0\0\0{\"capabilities\":{}}\0")
}

/// The error number and the body.
fn reply(mut stream: &UnixStream) -> (u32, Vec<u8>) {
    let mut header = [[0; 4]; 4];
    stream.read_exact(header.as_flattened_mut()).unwrap();
    let [_, size, _, errno] = header.map(u32::from_le_bytes);
    let mut body = vec![0; size as usize - 16];
    stream.read_exact(&mut body).unwrap();
    (errno, body)
}

#[test]
fn messages_may_come_in_pieces_and_a_refused_one_costs_only_itself() {
    let folder = Folder::with_config(TEST_NIC);
    let server = folder.serve(&[CONFIG]);
    let mut stream = UnixStream::connect(folder.path("nic0.sock")).unwrap();
    let read_vendor = message(9, &[0, 0, CONFIG_SPACE, 2].map(u32::to_le_bytes).concat());
    let write_nowhere = message(10, &[0, 0, 99, 4, 0].map(u32::to_le_bytes).concat());
    let unknown = message(99, &[0xff; 40]);
    let replies = [greeting(), write_nowhere, unknown, read_vendor].map(|message| {
        stream.write_all(&message[..7]).unwrap();
        server.await_sleep();
        stream.write_all(&message[7..]).unwrap();
        reply(&stream)
    });
    assert_eq!((replies[0].0, replies[1].0), (0, libc::EINVAL as u32));
    assert_eq!(replies[3].1[16..], [0x34, 0x12]);
}

#[test]
fn a_second_client_is_told_that_the_nic_is_busy() {
    let folder = Folder::with_config(TEST_NIC);
    let server = folder.serve(&[CONFIG]);
    let mut first = Function::connect(&folder);
    first.set(registers::SCRATCH, 7);
    let mut second = UnixStream::connect(folder.path("nic0.sock")).unwrap();
    second.write_all(&greeting()).unwrap();
    assert_eq!(reply(&second).0, libc::EBUSY as u32);
    server.await_log("this NIC is in use", 1);
    assert_eq!(first.get(registers::SCRATCH), 7);
}

#[test]
fn an_idle_server_goes_to_sleep() {
    let folder = Folder::with_config(TEST_NIC.to_owned() + &stream_ports(&["wire"]));
    let server = folder.serve(&[CONFIG]);
    let _peer = plug_in(&folder, &server, "wire");
    let mut function = Function::connect(&folder);
    function.set(registers::RAISE_LATER, 1000);
    server.await_sleep();
}

#[test]
fn a_port_that_waits_for_room_on_its_link_sleeps() {
    let folder = Folder::with_config(stream_ports(&["wire"]) + "link.delay_us = 10_000_000");
    let server = folder.serve(&[CONFIG]);
    plug_in(&folder, &server, "wire").write_all(&framed(&broadcast(0, 60)).repeat(9000)).unwrap();
    server.await_sleep();
    assert!(folder.port_counter("wire", "frames_in") < 9000, "it slept only when all were gone");
}

#[test]
fn a_crash_that_nobody_asked_for_fails_the_run() {
    let folder = Folder::with_config(TEST_NIC);
    let mut server = folder.serve(&[CONFIG]);
    Function::connect(&folder).set(registers::PANIC, 1);
    server.ends_with(4, "nic0");

    let mut server = folder.serve(&[]);
    folder.succeeds(&["ctl", "add-fault", "nic=nic0", "effect=crash"]);
    folder.succeeds(&["ctl", "reload", "nic1"]);
    server.await_log("crashed", 1);
    assert!(server.stop(Signal::TERM).success());
}
