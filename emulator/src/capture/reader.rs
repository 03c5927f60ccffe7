//! Reads the frames of a pcap or pcapng capture.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};

use super::erf;
use crate::base::record::Record;
use crate::net::LinkLayer;
use crate::net::decode::decode_frame;

const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";
/// pcap has one for each byte order and each unit of time.
pub const OPENINGS: &[&[u8]] = &[
    PCAPNG_MAGIC,
    b"\xa1\xb2\xc3\xd4",
    b"\xd4\xc3\xb2\xa1",
    b"\xa1\xb2\x3c\x4d",
    b"\x4d\x3c\xb2\xa1",
];

/// Where the header of a Linux cooked capture, as of `tcpdump -i any`, keeps Ethernet's fields.
struct Cooked {
    size: usize,
    source: usize,
    ethertype: usize,
}

const COOKED_V1: Cooked = Cooked { size: 16, source: 6, ethertype: 14 };
const COOKED_V2: Cooked = Cooked { size: 20, source: 12, ethertype: 0 };

pub struct CapturedFrame {
    pub link_layer: LinkLayer,
    pub bytes: Vec<u8>,
    /// What the snapshot length has cut off its end.
    pub missing_bytes: usize,
    pub has_destination: bool,
}

pub struct CaptureReader<Source: Read>(Format<io::Chain<io::Cursor<Vec<u8>>, Source>>);

enum Format<Source: Read> {
    Pcap(PcapReader<Source>),
    PcapNg(PcapNgReader<Source>),
}

impl CapturedFrame {
    fn new(link: DataLink, data: &[u8], original_length: u32) -> Result<Self> {
        let data = &data[..data.len().min(original_length as usize)];
        let missing_bytes = original_length as usize - data.len();
        let whole = |link_layer, (data, missing_bytes): (&[u8], _)| {
            Ok(Self { link_layer, bytes: data.into(), missing_bytes, has_destination: true })
        };
        let cooked = match link {
            DataLink::ETHERNET => return whole(LinkLayer::Ethernet, (data, missing_bytes)),
            DataLink::ERF => return whole(LinkLayer::Infiniband, erf::packet(data)?),
            DataLink::LINUX_SLL => COOKED_V1,
            DataLink::LINUX_SLL2 => COOKED_V2,
            _ => bail!("its link type is {link:?}, neither Ethernet, Linux cooked nor ERF"),
        };
        let (header, payload) =
            data.split_at_checked(cooked.size).context("a frame lacks its cooked header")?;
        let (source, ethertype) = (&header[cooked.source..][..6], &header[cooked.ethertype..][..2]);
        let bytes = [&[0; 6], source, ethertype, payload].concat();
        Ok(Self { link_layer: LinkLayer::Ethernet, bytes, missing_bytes, has_destination: false })
    }

    pub fn decode(&self) -> Record {
        let length = (self.bytes.len() + self.missing_bytes) as u64;
        let record = decode_frame(self.link_layer, &self.bytes).with("length", length);
        if self.has_destination { record } else { record.without("ethernet.destination") }
    }
}

impl<Source: Read> CaptureReader<Source> {
    pub fn new(mut source: Source) -> Result<Self> {
        let mut magic = Vec::new();
        source.by_ref().take(PCAPNG_MAGIC.len() as u64).read_to_end(&mut magic)?;
        ensure!(OPENINGS.contains(&&magic[..]), "it is neither pcap nor pcapng");
        let is_pcapng = magic == PCAPNG_MAGIC;
        let input = io::Cursor::new(magic).chain(source);
        Ok(Self(match is_pcapng {
            true => Format::PcapNg(PcapNgReader::new(input)?),
            false => Format::Pcap(PcapReader::new(input)?),
        }))
    }

    pub fn next_frame(&mut self) -> Result<Option<CapturedFrame>> {
        match &mut self.0 {
            Format::Pcap(reader) => {
                let link = reader.header().datalink;
                // Raw, since writers get the unused fields wrong: scapy rounds up to 1,000,000 µs.
                let packet = reader.next_raw_packet().transpose()?;
                packet
                    .map(|packet| CapturedFrame::new(link, &packet.data, packet.orig_len))
                    .transpose()
            }
            Format::PcapNg(reader) => loop {
                let Some((block, section)) = reader.next_block().transpose()? else {
                    return Ok(None);
                };
                let (interface, data, length) = match block {
                    Block::EnhancedPacket(it) => (it.interface_id, it.data, it.original_len),
                    Block::Packet(it) => (it.interface_id.into(), it.data, it.original_len),
                    Block::SimplePacket(it) => (0, it.data, it.original_len),
                    _ => continue,
                };
                let interface = section.interfaces().get(interface as usize);
                let link = interface.context("a frame's interface is not described")?.linktype;
                return CapturedFrame::new(link, &data, length).map(Some);
            },
        }
    }
}
