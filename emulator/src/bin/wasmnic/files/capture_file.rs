//! Reads the frames of a pcap or pcapng file.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};
use wasmnic::{LinkLayer, Record};
use wasmnic_spec::inet::ethernet;

use super::erf;
use super::output::Kind;

const MAX_SENT_MIB: usize = 256;
const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";

pub const CAPTURE: Kind = Kind {
    name: "capture",
    // pcap has one for each byte order and each unit of time.
    openings: &[
        PCAPNG_MAGIC,
        b"\xa1\xb2\xc3\xd4",
        b"\xd4\xc3\xb2\xa1",
        b"\xa1\xb2\x3c\x4d",
        b"\x4d\x3c\xb2\xa1",
    ],
};

/// Where the header of a Linux cooked capture, as of `tcpdump -i any`, keeps Ethernet's fields.
struct Cooked {
    size: usize,
    source: usize,
    ethertype: usize,
}

const COOKED_V1: Cooked = Cooked { size: 16, source: 6, ethertype: 14 };
const COOKED_V2: Cooked = Cooked { size: 20, source: 12, ethertype: 0 };

pub struct Frame {
    link_layer: LinkLayer,
    bytes: Vec<u8>,
    /// What the snapshot length has cut off its end.
    missing_bytes: usize,
    has_destination: bool,
}

enum Reader {
    Pcap(PcapReader<Input>),
    PcapNg(PcapNgReader<Input>),
}

type Input = io::Chain<io::Cursor<Vec<u8>>, File>;

impl Frame {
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
        let record = wasmnic::decode_frame(self.link_layer, &self.bytes).with("length", length);
        if self.has_destination { record } else { record.without("ethernet.destination") }
    }
}

impl Reader {
    fn new(mut file: File) -> Result<Self> {
        let mut magic = Vec::new();
        file.by_ref().take(PCAPNG_MAGIC.len() as u64).read_to_end(&mut magic)?;
        ensure!(CAPTURE.openings.contains(&&magic[..]), "it is neither pcap nor pcapng");
        let is_pcapng = magic == PCAPNG_MAGIC;
        let input = io::Cursor::new(magic).chain(file);
        Ok(match is_pcapng {
            true => Self::PcapNg(PcapNgReader::new(input)?),
            false => Self::Pcap(PcapReader::new(input)?),
        })
    }

    fn next_frame(&mut self) -> Result<Option<Frame>> {
        match self {
            Self::Pcap(reader) => {
                let link = reader.header().datalink;
                // Raw, since writers get the unused fields wrong: scapy rounds up to 1,000,000 µs.
                let packet = reader.next_raw_packet().transpose()?;
                packet.map(|packet| Frame::new(link, &packet.data, packet.orig_len)).transpose()
            }
            Self::PcapNg(reader) => loop {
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
                return Frame::new(link, &data, length).map(Some);
            },
        }
    }
}

/// Of a damaged file, `take` gets the frames before the damage.
pub fn for_each_frame(path: &Path, mut take: impl FnMut(Frame) -> Result<()>) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let explain = |error: Error, whole_frames: u64| {
        let cause = error.root_cause().downcast_ref::<io::Error>();
        let error = match cause.map(io::Error::kind) {
            Some(ErrorKind::UnexpectedEof) => anyhow!("it is cut off after {whole_frames} frames"),
            _ => error,
        };
        error.context(format!("cannot read {} as a capture", path.display()))
    };
    let mut reader = Reader::new(file).map_err(|error| explain(error, 0))?;
    let mut count = 0;
    while let Some(frame) = reader.next_frame().map_err(|error| explain(error, count))? {
        take(frame)?;
        count += 1;
    }
    Ok(())
}

/// All frames, if each can be sent as it was seen.
pub fn frames_to_send(path: &Path) -> Result<(LinkLayer, Vec<Vec<u8>>)> {
    let (mut link_layer, mut frames, mut bytes, name) = (None, Vec::new(), 0, path.display());
    for_each_frame(path, |frame| {
        let (number, limit) = (frames.len() + 1, wasmnic::FRAME_BYTES);
        let is_alike = *link_layer.get_or_insert(frame.link_layer) == frame.link_layer;
        ensure!(is_alike, "{name} has both Ethernet and InfiniBand");
        ensure!(frame.has_destination, "{name} is a cooked capture, which has no destination MACs");
        ensure!(frame.missing_bytes == 0, "{name} has only the start of frame {number}");
        ensure!(
            (ethernet::SIZE..=limit).contains(&frame.bytes.len()),
            "frame {number} of {name} cannot be sent: frames have 14 to {limit} bytes"
        );
        bytes += frame.bytes.len();
        ensure!(bytes <= MAX_SENT_MIB << 20, "{name} is over the limit of {MAX_SENT_MIB} MiB");
        frames.push(frame.bytes);
        Ok(())
    })?;
    Ok((link_layer.with_context(|| format!("{name} has no frames"))?, frames))
}

/// The engine reads no files, so a fault's `capture` becomes its `frames`, or InfiniBand's
/// `packets`. Returns the file.
pub fn inline_in_rule(
    keys: &mut [(String, String)],
    locate: impl Fn(&str) -> PathBuf,
) -> Result<Option<PathBuf>> {
    let mut captures = keys.iter_mut().filter(|(key, _)| key == "capture");
    let Some((key, value)) = captures.next() else { return Ok(None) };
    ensure!(captures.next().is_none(), "`capture` is given twice");
    let file = locate(value);
    let (link_layer, frames) = frames_to_send(&file)?;
    *key = if link_layer == LinkLayer::Ethernet { "frames" } else { "packets" }.into();
    *value = Vec::from_iter(frames.iter().map(hex::encode)).join(",");
    Ok(Some(file))
}
