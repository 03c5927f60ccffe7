//! Writes every frame to a pcapng file, with one interface for each sender.

use std::borrow::Cow;
use std::mem;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexSet;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use wasmnic::{Brake, Engine, LinkLayer, Sighting};

use super::recorder::Recorder;
use crate::files::capture_file::CAPTURE;

const NO_SNAP_LENGTH: u32 = 0;
/// The notes of many rules could exceed the 16-bit length of an option.
const COMMENT_BYTES: usize = 60_000;

struct Encoder {
    blocks: PcapNgWriter<Vec<u8>>,
    senders: IndexSet<String>,
}

/// `date` is that of the engine's time 0.
pub fn start(path: &Path, engine: &Engine, brake: &Brake, date: Duration) -> Result<Recorder> {
    let mut encoder = Encoder { blocks: PcapNgWriter::new(Vec::new())?, senders: IndexSet::new() };
    let recorder = Recorder::start(CAPTURE, path, &mem::take(encoder.blocks.get_mut()), brake)?;
    let backlog = recorder.backlog();
    engine.on_frame(Some(Box::new(move |seen| {
        backlog.add(|bytes| {
            encoder.encode(&seen, date + seen.time).expect("pcapng has room");
            bytes.append(encoder.blocks.get_mut());
        });
    })));
    Ok(recorder)
}

impl Encoder {
    fn encode(&mut self, seen: &Sighting, since_epoch: Duration) -> Result<()> {
        let interface = match self.senders.get_index_of(seen.sender) {
            Some(known) => known,
            None => {
                self.blocks.write_pcapng_block(describe_interface(seen))?;
                self.senders.insert_full(seen.sender.into()).0
            }
        };
        let note = &seen.note[..seen.note.floor_char_boundary(COMMENT_BYTES)];
        let comment = (!note.is_empty()).then(|| CommonOption::Comment(note.into()));
        let data: Cow<[u8]> = match seen.link_layer {
            LinkLayer::Ethernet => seen.frame.into(),
            LinkLayer::Infiniband => wasmnic::erf_record(seen.frame, since_epoch).into(),
        };
        self.blocks.write_pcapng_block(EnhancedPacketBlock {
            interface_id: interface as u32,
            timestamp: since_epoch,
            original_len: data.len() as u32,
            data,
            options: Vec::from_iter(comment.map(EnhancedPacketOption::Common)),
        })?;
        Ok(())
    }
}

fn describe_interface<'a>(seen: &Sighting<'a>) -> InterfaceDescriptionBlock<'a> {
    InterfaceDescriptionBlock {
        linktype: match seen.link_layer {
            LinkLayer::Ethernet => DataLink::ETHERNET,
            LinkLayer::Infiniband => DataLink::ERF,
        },
        snaplen: NO_SNAP_LENGTH,
        options: vec![
            InterfaceDescriptionOption::IfName(seen.sender.into()),
            InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO),
        ],
    }
}
