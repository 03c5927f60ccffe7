//! Reads the frames of a pcap or pcapng file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};

use crate::config::read_bounded;

const MAX_CAPTURE_MIB: u64 = 256;
const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";

pub fn read(path: &Path) -> Result<Vec<Vec<u8>>> {
    let bytes = read_bounded(path, MAX_CAPTURE_MIB)?;
    let frames = if bytes.starts_with(PCAPNG_MAGIC) { pcapng(&bytes) } else { pcap(&bytes) };
    frames.with_context(|| format!("cannot read {} as a capture", path.display()))
}

fn ensure_ethernet(link: DataLink) -> Result<()> {
    ensure!(link == DataLink::ETHERNET, "its link type is {link:?}, not Ethernet");
    Ok(())
}

fn pcap(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (mut reader, mut frames) = (PcapReader::new(bytes)?, Vec::new());
    ensure_ethernet(reader.header().datalink)?;
    while let Some(packet) = reader.next_packet() {
        frames.push(packet?.data().to_vec());
    }
    Ok(frames)
}

fn pcapng(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (mut reader, mut frames) = (PcapNgReader::new(bytes)?, Vec::new());
    while let Some(block) = reader.next_block() {
        match block?.0 {
            Block::InterfaceDescription(interface) => ensure_ethernet(interface.linktype)?,
            Block::EnhancedPacket(packet) => frames.push(packet.data.into_owned()),
            Block::SimplePacket(packet) => frames.push(packet.data.into_owned()),
            _ => {}
        }
    }
    Ok(frames)
}

/// The engine reads no files, so a fault's `capture` becomes its `frames`.
pub fn inline_in_rule(
    keys: &mut [(String, String)],
    locate: impl Fn(&str) -> std::path::PathBuf,
) -> Result<()> {
    for (key, value) in keys.iter_mut().filter(|(key, _)| key == "capture") {
        let frames = read(&locate(value))?;
        ensure!(!frames.is_empty(), "the `capture` {value} has no frames");
        (*key, *value) =
            ("frames".into(), Vec::from_iter(frames.iter().map(hex::encode)).join(","));
    }
    Ok(())
}
