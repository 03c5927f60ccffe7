//! Frames, and QEMU's framing of them on a stream.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use crate::support::{Folder, PATIENCE, Server};

const BROADCAST: [u8; 6] = [0xff; 6];
const EXPERIMENTAL_ETHERTYPE: [u8; 2] = [0x88, 0xb5];

pub fn broadcast(fill: u8, length: usize) -> Vec<u8> {
    let mut frame = [&BROADCAST[..], &[2, 0, 0, 0, 0, 1], &EXPERIMENTAL_ETHERTYPE].concat();
    frame.resize(length, fill);
    frame
}

pub fn framed(frame: &[u8]) -> Vec<u8> {
    [&(frame.len() as u32).to_be_bytes(), frame].concat()
}

pub fn send(mut stream: impl Write, frame: &[u8]) {
    stream.write_all(&framed(frame)).unwrap();
}

pub fn receive(mut stream: impl Read) -> Vec<u8> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).unwrap();
    frame
}

pub fn stream_ports(names: &[&str]) -> String {
    names.iter().map(|name| format!("[[port]]\nname = '{name}'\nkind = 'stream'\n")).collect()
}

/// Returns once the port passes frames to the new peer.
pub fn plug_in(folder: &Folder, server: &Server, port: &str) -> UnixStream {
    let message = format!("{port}: a peer connected");
    let earlier = server.log().matches(&message).count();
    let stream = UnixStream::connect(folder.path(format!("{port}.sock"))).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    server.await_log(&message, earlier + 1);
    stream
}
