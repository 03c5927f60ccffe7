//! `wasmnic serve --capture`.

use std::fs::File;
use std::time::{SystemTime, UNIX_EPOCH};

use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionOption;
use pcap_file::pcapng::{Block, PcapNgReader};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat, open};
use rustix::process::Signal;

use crate::support::{CONFIG, Folder};
use crate::wire::{broadcast, plug_in, receive, send, stream_ports};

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
fn a_full_disk_costs_only_the_capture() {
    let folder = Folder::with_config(stream_ports(&["a", "b"]));
    let mut server = folder.serve(&[CONFIG, "--capture", "/dev/full"]);
    server.await_log("No space left on device", 1);
    let [a, b] = ["a", "b"].map(|port| plug_in(&folder, &server, port));
    send(a, &broadcast(0, 60));
    assert_eq!(receive(b), broadcast(0, 60));
    assert!(server.stop(Signal::TERM).success());
}

#[test]
fn a_pipe_that_nobody_reads_costs_only_the_capture() {
    let folder = Folder::with_config(stream_ports(&["a", "b"]));
    let pipe = folder.path("pipe");
    mknodat(CWD, &pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
    let _reader = open(&pipe, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).unwrap();
    let server = folder.serve(&[CONFIG, "--capture", "pipe"]);
    let [a, b] = ["a", "b"].map(|port| plug_in(&folder, &server, port));
    for _ in 0..300 {
        (0..100).for_each(|_| send(&a, &broadcast(0, 60)));
        (0..100).for_each(|_| assert_eq!(receive(&b), broadcast(0, 60)));
    }
    server.await_log("the capture pipe cannot keep up", 1);
}

#[test]
fn a_file_that_cannot_be_created_is_refused() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    folder
        .fails(&["serve", CONFIG, "--capture", "absent/x"], &["cannot write the capture absent/x"]);
    assert!(folder.sockets().is_empty());
}
