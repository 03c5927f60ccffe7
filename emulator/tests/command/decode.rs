//! Reading captures: `wasmnic decode` and `ctl inject`.

use std::fs;

use crate::support::{CONFIG, Folder};
use crate::wire::{broadcast, stream_ports};

const ETHERNET: u32 = 1;
const COOKED_V1: u32 = 113;
const COOKED_V2: u32 = 276;

pub fn pcap(link_type: u32, snap_length: usize, frames: &[Vec<u8>]) -> Vec<u8> {
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, snap_length as u32, link_type];
    let mut file = header.map(u32::to_le_bytes).concat();
    for frame in frames {
        let kept = &frame[..frame.len().min(snap_length)];
        file.extend([0, 0, kept.len() as u32, frame.len() as u32].map(u32::to_le_bytes).concat());
        file.extend(kept);
    }
    file
}

pub fn capture_of(frames: &[Vec<u8>]) -> Vec<u8> {
    pcap(ETHERNET, 65535, frames)
}

fn cut_off() -> Vec<u8> {
    let mut file = capture_of(&vec![broadcast(0, 60); 3]);
    file.truncate(file.len() - 20);
    file
}

#[test]
fn a_cut_capture_gives_its_whole_frames_and_then_fails() {
    let folder = Folder::new();
    fs::write(folder.path("cut"), cut_off()).unwrap();
    folder.fails(&["decode", "cut"], &["cut off after 2 frames"]);
    let output = folder.command(&["decode", "cut"]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().count(), 2);
}

#[test]
fn an_odd_time_or_snapshot_length_hides_no_frame() {
    let folder = Folder::new();
    let mut file = capture_of(&[broadcast(0, 100)]);
    let (snap_length_at, microseconds_at) = (16, 28);
    file[snap_length_at..][..4].copy_from_slice(&64u32.to_le_bytes());
    file[microseconds_at..][..4].copy_from_slice(&1_000_000u32.to_le_bytes());
    fs::write(folder.path("file"), file).unwrap();
    assert!(folder.succeeds(&["decode", "file"]).contains("length=100"));
}

#[test]
fn cooked_and_shortened_frames_show_what_is_known_of_them() {
    let folder = Folder::new();
    let decode = |file| {
        fs::write(folder.path("file"), file).unwrap();
        folder.succeeds(&["decode", "file"])
    };
    let frame = broadcast(0, 100);
    let whole = decode(capture_of(std::slice::from_ref(&frame)));
    assert_eq!(decode(pcap(ETHERNET, 20, std::slice::from_ref(&frame))), whole);

    let (source, ethertype, payload) = (&frame[6..12], &frame[12..14], &frame[14..]);
    let v1 = [&[0, 1, 0, 1, 0, 6], source, &[0; 2], ethertype, payload].concat();
    let v2 = [ethertype, &[0, 0, 0, 0, 0, 2, 0, 1, 1, 6], source, &[0; 2], payload].concat();
    let expected = whole.replace(" ethernet.destination=ff:ff:ff:ff:ff:ff", "");
    assert_eq!(decode(pcap(COOKED_V1, 65535, &[v1])), expected);
    assert_eq!(decode(pcap(COOKED_V2, 65535, &[v2])), expected);
}

#[test]
fn a_capture_is_sent_whole_or_not_at_all() {
    let folder = Folder::with_config(stream_ports(&["a"]));
    let _server = folder.serve(&[CONFIG]);
    for (file, cause) in [
        (cut_off(), "cut off"),
        (capture_of(&[]), "no frames"),
        (capture_of(&[broadcast(0, 60), broadcast(0, 20_000)]), "frame 2"),
        (pcap(ETHERNET, 20, &[broadcast(0, 60)]), "only the start of frame 1"),
        (pcap(COOKED_V1, 65535, &[broadcast(0, 60)]), "no destination"),
    ] {
        fs::write(folder.path("file"), file).unwrap();
        folder.fails(&["ctl", "inject", "a", "file"], &[cause]);
    }
    assert_eq!(folder.port_counter("a", "dropped_no_destination"), 0);
}
