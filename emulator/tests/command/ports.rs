//! Stream ports. A tap port needs a network namespace, so the guest tests cover it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixListener;
use std::thread;

use crate::function::{Function, TEST_NIC, registers};
use crate::support::{CONFIG, Folder, PATIENCE, blank_ram, eventually};
use crate::wire::{broadcast, framed, plug_in, receive, send, stream_ports};

fn assert_joined(mut one: impl Read + Write, mut other: impl Read + Write) {
    let (small, large) = (broadcast(1, 60), broadcast(2, 9014));
    send(&mut one, &small);
    assert_eq!(receive(&mut other), small);
    send(&mut other, &large);
    assert_eq!(receive(&mut one), large);
}

/// The port `near` listens as usual, and `far` has this key.
fn near_and_far(key: &str) -> Folder {
    Folder::with_config(stream_ports(&["near", "far"]) + key)
}

#[test]
fn a_port_listens_on_tcp() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let folder = near_and_far(&format!("listen = '{address}'"));
    let server = folder.serve(&[CONFIG]);
    let far = TcpStream::connect(address).unwrap();
    far.set_read_timeout(Some(PATIENCE)).unwrap();
    server.await_log("far: a peer connected", 1);
    assert_joined(plug_in(&folder, &server, "near"), far);
}

#[test]
fn a_port_connects_over_tcp_by_name_and_again_after_a_hang_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let folder = near_and_far(&format!("connect = 'localhost:{port}'"));
    let server = folder.serve(&[CONFIG]);
    let near = plug_in(&folder, &server, "near");
    for connection in 1..=2 {
        server.await_log("far: a peer connected", connection);
        assert_joined(&near, listener.accept().unwrap().0);
    }
}

#[test]
fn a_connecting_port_waits_for_its_peer() {
    let folder = near_and_far("connect = 'late.sock'");
    let server = folder.serve(&[CONFIG]);
    server.await_log("far: waiting for a peer", 1);
    let listener = UnixListener::bind(folder.path("late.sock")).unwrap();
    server.await_log("far: a peer connected", 1);
    assert_joined(plug_in(&folder, &server, "near"), listener.accept().unwrap().0);
}

#[test]
fn a_peer_that_leaves_in_mid_frame_loses_only_that_frame() {
    let folder = near_and_far("");
    let server = folder.serve(&[CONFIG]);
    let near = plug_in(&folder, &server, "near");
    let last_words = framed(&broadcast(7, 100)).repeat(2);
    plug_in(&folder, &server, "far").write_all(&last_words[..150]).unwrap();
    assert_eq!(receive(&near), broadcast(7, 100));
    assert_joined(plug_in(&folder, &server, "far"), near);
    assert_eq!(folder.port_counter("far", "dropped_bad_length"), 1);
}

#[test]
fn wrong_lengths_cost_a_frame_or_the_connection() {
    let folder = near_and_far("");
    let server = folder.serve(&[CONFIG]);
    let (near, mut far) = (plug_in(&folder, &server, "near"), plug_in(&folder, &server, "far"));
    for length in [0, 13, 65536] {
        send(&far, &broadcast(0, length));
    }
    assert_joined(&far, &near);
    assert_eq!(folder.port_counter("far", "dropped_bad_length"), 3);

    far.write_all(b"GET / HTTP/1.1\r\n").unwrap();
    server.await_log("far: dropped the peer: it announced a frame of", 1);
    assert_joined(plug_in(&folder, &server, "far"), near);
}

#[test]
fn a_stalled_peer_holds_nobody_up_and_can_resume() {
    let folder = Folder::with_config(stream_ports(&["from", "to", "stalled"]));
    let server = folder.serve(&[CONFIG]);
    let [from, to, stalled] = ["from", "to", "stalled"].map(|port| plug_in(&folder, &server, port));
    // Several times what the socket, the port and the switch can hold together.
    let (bursts, burst) = (200, 100);
    for fill in 0..bursts {
        (0..burst).for_each(|_| send(&from, &broadcast(fill, 1500)));
        (0..burst).for_each(|_| assert_eq!(receive(&to), broadcast(fill, 1500)));
    }

    // What the stalled peer gets is the first frames, whole and in order, and then new ones.
    let marker = broadcast(0xff, 60);
    let mut received = 0;
    loop {
        let frame = receive(&stalled);
        if frame == marker {
            break;
        }
        assert_eq!(frame, broadcast((received / burst) as u8, 1500));
        received += 1;
        if received % burst == 0 {
            send(&from, &marker);
        }
    }
    let dropped = folder.port_counter("stalled", "dropped_queue_full") as usize;
    assert!(dropped > 0 && received + dropped >= usize::from(bursts) * burst);
}

#[test]
fn each_cause_of_a_drop_has_its_counter() {
    let folder = near_and_far("");
    let server = folder.serve(&[CONFIG]);
    let near = plug_in(&folder, &server, "near");
    let drops = |frame: &[u8], port, counter| {
        (0..3).for_each(|_| send(&near, frame));
        eventually(counter, || folder.port_counter(port, counter) == 3);
    };
    let frame = broadcast(0, 60);
    drops(&frame, "far", "dropped_no_peer");
    drops(&[&frame[6..12], &frame[6..]].concat(), "near", "dropped_no_destination");
    folder.succeeds(&["ctl", "link", "far", "down"]);
    drops(&frame, "far", "dropped_link_down");
    folder.succeeds(&["ctl", "add-fault", "effect=drop"]);
    drops(&frame, "near", "dropped_by_fault");
}

#[test]
fn a_doorbell_sends_frames_to_a_port() {
    let folder = Folder::with_config(TEST_NIC.to_owned() + &stream_ports(&["wire"]));
    let server = folder.serve(&[CONFIG]);
    let wire = plug_in(&folder, &server, "wire");
    let (mut function, frame) = sender(&folder);
    // One is sent before the doorbell returns; the NIC's worker has to finish the thousand.
    for count in [1, 1000] {
        function.set(registers::SEND, count);
        (0..count).for_each(|_| assert_eq!(receive(&wire), frame));
    }
}

#[test]
fn registers_answer_while_the_engine_is_never_idle() {
    let folder = Folder::with_config(TEST_NIC.to_owned() + &stream_ports(&["wire"]));
    let server = folder.serve(&[CONFIG]);
    let wire = plug_in(&folder, &server, "wire");
    let (mut function, frame) = sender(&folder);
    function.set(registers::SEND, u32::MAX.into());
    thread::scope(|scope| {
        scope.spawn(|| (0..10_000).for_each(|_| assert_eq!(receive(&wire), frame)));
        (0..200).for_each(|_| assert_eq!(function.get(registers::SCRATCH), 0));
    });
}

/// A function that is ready to send the returned frame.
fn sender(folder: &Folder) -> (Function, Vec<u8>) {
    let frame = broadcast(9, registers::FRAME_LENGTH as usize);
    let ram = blank_ram(4096);
    ram.write_all_at(&frame, 0).unwrap();
    let mut function = Function::connect(folder);
    function.map(0, &ram);
    function.become_bus_master();
    (function, frame)
}
