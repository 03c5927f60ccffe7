//! Writes every frame to a pcapng file, with one interface for each sender.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;

use super::recorder::{Entries, Output, Recorder};
use super::shared_engine::SharedEngine;

const NO_SNAP_LENGTH: u32 = 0;

struct Frame {
    sender: String,
    since_epoch: Duration,
    bytes: Vec<u8>,
    note: String,
}

pub fn start(path: &Path, engine: &SharedEngine) -> Result<Recorder> {
    let wall_time = SystemTime::now().duration_since(UNIX_EPOCH)?;
    let (recorder, feed) = Recorder::start("capture", path, write_file)?;
    engine.access(|engine, start| {
        engine.on_frame(Some(Box::new(move |seen| {
            feed(Frame {
                sender: seen.sender.to_owned(),
                since_epoch: wall_time + seen.time - start,
                bytes: seen.frame.to_vec(),
                note: seen.note.to_owned(),
            });
        })));
    });
    Ok(recorder)
}

fn write_file(file: Output, frames: Entries<Frame>) -> Result<()> {
    let mut file = PcapNgWriter::new(file)?;
    let mut interfaces = HashMap::new();
    while let Some(Frame { sender, since_epoch, bytes, note }) = frames.next(file.get_mut())? {
        if !interfaces.contains_key(&sender) {
            file.write_pcapng_block(describe_interface(&sender))?;
            interfaces.insert(sender.clone(), interfaces.len() as u32);
        }
        let comment = (!note.is_empty()).then(|| CommonOption::Comment(note.into()));
        file.write_pcapng_block(EnhancedPacketBlock {
            interface_id: interfaces[&sender],
            timestamp: since_epoch,
            original_len: bytes.len() as u32,
            data: bytes.into(),
            options: Vec::from_iter(comment.map(EnhancedPacketOption::Common)),
        })?;
    }
    Ok(())
}

fn describe_interface(name: &str) -> InterfaceDescriptionBlock<'_> {
    InterfaceDescriptionBlock {
        linktype: DataLink::ETHERNET,
        snaplen: NO_SNAP_LENGTH,
        options: vec![
            InterfaceDescriptionOption::IfName(name.into()),
            InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO),
        ],
    }
}
