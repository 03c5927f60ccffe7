//! Captures of each format and link type, with odd bytes in their framing and in their frames.

use std::time::Duration;

use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriter};
use wasmnic::{CaptureReader, erf_record};
use wasmnic_spec::management::{attribute, class};

use super::input::Input;
use super::stage::{Scene, Stage};
use crate::subnet::{packet, request};

/// Two guests' traffic.
const RELEASED: &[u8] = include_bytes!("../../../released/0.1.0/capture.pcapng");
/// Its section header, its interfaces and a few frames.
const START_BYTES: usize = 700;
const SNAPSHOT_BYTES: usize = 340;

pub fn scene(_: &Stage) -> Scene {
    let mut reader = CaptureReader::new(RELEASED).unwrap();
    let frames = std::iter::from_fn(|| reader.next_frame().unwrap());
    let mut captures = Vec::from_iter(frames.map(|it| pcap(DataLink::ETHERNET, &it.bytes)));
    let datagram = packet(&request(class::DIRECTED, attribute::PORT_INFO, 1, None), (1, 2));
    let mut others = vec![RELEASED[..START_BYTES].to_vec()];
    others.push(pcap(DataLink::ERF, &erf_record(&datagram, Duration::ZERO)));
    others.extend([DataLink::LINUX_SLL, DataLink::LINUX_SLL2].map(|link| pcap(link, &[8; 80])));
    captures.truncate(256);

    Box::new(move |bytes| {
        let input = &mut Input::new(bytes);
        let choices = if input.any() { &captures } else { &others };
        let mut capture = choices[input.below(choices.len())].clone();
        while !input.is_empty() {
            let at = input.below(capture.len());
            match input.below(4) {
                0 => input.spoil(&mut capture[at..], &[]),
                1 => capture.insert(at, input.any()),
                _ => capture[at] = input.any(),
            }
        }
        let Ok(mut reader) = CaptureReader::new(&capture[..]) else { return };
        while let Ok(Some(frame)) = reader.next_frame() {
            drop(frame.decode().to_string());
        }
    })
}

fn pcap(datalink: DataLink, frame: &[u8]) -> Vec<u8> {
    let header = PcapHeader { datalink, ..PcapHeader::default() };
    let mut writer = PcapWriter::with_header(Vec::new(), header).unwrap();
    let kept = &frame[..frame.len().min(SNAPSHOT_BYTES)];
    writer
        .write_packet(&PcapPacket::new(Duration::ZERO, frame.len() as u32, kept).unwrap())
        .unwrap();
    writer.into_inner()
}
