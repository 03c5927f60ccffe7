//! `wasmnic serve --capture`.

use std::fs::{self, File};
use std::io::Write;
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionOption;
use pcap_file::pcapng::{Block, PcapNgReader};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat, open};
use rustix::process::{Resource, Rlimit, Signal, prlimit};

use crate::support::{CONFIG, Folder, eventually};
use crate::wire::{broadcast, framed, plug_in, receive, send, stream_ports};

#[test]
fn after_a_signal_the_file_has_every_frame_with_its_sender_and_time() {
    let wall_time = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let start = wall_time();
    let folder = Folder::with_config(stream_ports(&["a", "b"]));
    let mut server = folder.serve(&[CONFIG, "--capture", "wire.pcapng"]);
    let peers = ["a", "b"].map(|port| (port, plug_in(&folder, &server, port)));
    let mut sent = Vec::new();
    for index in 0..100 {
        let ((name, from), (_, to)) = (&peers[index % 2], &peers[1 - index % 2]);
        send(from, &broadcast(index as u8, 60 + index));
        sent.push((name.to_string(), receive(to)));
    }
    assert!(server.stop(Signal::TERM).success());

    let mut file = PcapNgReader::new(File::open(folder.path("wire.pcapng")).unwrap()).unwrap();
    let (mut names, mut captured) = (Vec::new(), Vec::new());
    while let Some(block) = file.next_block() {
        match block.unwrap().0 {
            Block::InterfaceDescription(interface) => match &interface.options[0] {
                InterfaceDescriptionOption::IfName(name) => names.push(name.to_string()),
                other => panic!("{other:?} is not a name"),
            },
            Block::EnhancedPacket(packet) => {
                assert!((start..wall_time()).contains(&packet.timestamp));
                captured.push((names[packet.interface_id as usize].clone(), packet.data.to_vec()));
            }
            other => panic!("unexpected {other:?}"),
        }
    }
    assert_eq!(captured, sent);
}

#[test]
fn a_burst_reaches_a_capture_and_a_trace_whole() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    let mut server = folder.serve(&[CONFIG, "--capture", "wire", "--trace", "trace"]);
    let frames = 100_000;
    plug_in(&folder, &server, "a").write_all(&framed(&broadcast(0, 200)).repeat(frames)).unwrap();
    eventually("all have arrived", || folder.port_counter("a", "frames_in") == frames as u64);
    assert!(server.stop(Signal::TERM).success());
    assert_eq!(folder.succeeds(&["decode", "wire"]).lines().count(), frames);
    assert_eq!(fs::read_to_string(folder.path("trace")).unwrap().lines().count(), frames);
}

#[test]
fn a_write_error_ends_the_capture_and_fails_the_run() {
    let folder = Folder::with_config(stream_ports(&["a", "b"]));
    folder.fails(&["serve", CONFIG, "--capture", "/dev/full"], &["No space left on device"]);

    let mut server = folder.serve(&[CONFIG, "--capture", "first"]);
    let limit = Some(8000);
    prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current: limit, maximum: limit })
        .unwrap();
    let [a, b] = ["a", "b"].map(|port| plug_in(&folder, &server, port));
    send(&a, &broadcast(0, 9000));
    server.await_log("cannot write the capture first, so it ends here", 1);
    assert_eq!(receive(&b), broadcast(0, 9000));
    folder.succeeds(&["ctl", "start-capture", "second"]);
    server.ends_with(1, "the capture first is not whole: File too large");
}

fn folder_with_pipe() -> Folder {
    let folder = Folder::with_config(stream_ports(&["a", "b"]));
    mknodat(CWD, folder.path("pipe"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    folder
}

#[test]
fn a_pipe_that_nobody_reads_holds_nobody_up_and_fails_the_run() {
    let folder = folder_with_pipe();
    let _reader = open(folder.path("pipe"), OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
    let mut server = folder.serve(&[CONFIG, "--capture", "pipe"]);
    let [a, b] = ["a", "b"].map(|port| plug_in(&folder, &server, port));
    for _ in 0..400 {
        (0..100).for_each(|_| send(&a, &broadcast(0, 60)));
        (0..100).for_each(|_| assert_eq!(receive(&b), broadcast(0, 60)));
    }
    server.await_log("the capture pipe cannot keep up", 1);
    server.ends_with(1, "its reader has not taken the rest");
}

#[test]
fn a_pipes_reader_may_come_late_but_must_come() {
    let folder = folder_with_pipe();
    let mut server = folder.serve(&[CONFIG, "--capture", "pipe"]);
    folder.fails(&["ctl", "start-trace", "pipe"], &["a file each"]);
    let [a, b] = ["a", "b"].map(|port| plug_in(&folder, &server, port));
    send(&a, &broadcast(0, 60));
    receive(&b);
    let pipe = File::open(folder.path("pipe")).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| folder.succeeds(&["ctl", "stop-capture"]));
        let blocks = PcapNgReader::new(pipe).unwrap().into_iter().map(Result::unwrap);
        assert_eq!(blocks.filter(|block| matches!(block, Block::EnhancedPacket(_))).count(), 1);
    });

    folder.succeeds(&["ctl", "start-capture", "pipe"]);
    server.ends_with(1, "the pipe has no reader");
}

#[test]
fn a_file_that_cannot_be_created_is_refused() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    folder
        .fails(&["serve", CONFIG, "--capture", "absent/x"], &["cannot write the capture absent/x"]);
    assert!(folder.sockets().is_empty());
}
