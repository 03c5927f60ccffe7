//! A journal as bytes: a line with the format's version, and then each entry after its length as a
//! 32-bit number. A length of 0 ends it, and the XXH64 of all before follows. Numbers are little-endian.

use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::mem;

use anyhow::{Context, Result, anyhow, ensure};
use twox_hash::XxHash64;

use super::entry::Entry;

pub const OPENING: &[u8] = b"wasmnic journal ";
const VERSION: u32 = 1;
const LONGEST_FIRST_LINE: u64 = 32;
const BUFFER_BYTES: usize = 1 << 18;
const CUT_SHORT: &str = "it is cut short";

pub struct Writer {
    sink: BufWriter<Box<dyn Write + Send>>,
    hash: XxHash64,
    encoded: Vec<u8>,
}

impl Writer {
    pub fn new(sink: Box<dyn Write + Send>) -> io::Result<Self> {
        let sink = BufWriter::with_capacity(BUFFER_BYTES, sink);
        let mut writer = Self { sink, hash: XxHash64::default(), encoded: Vec::new() };
        writer.put(&[OPENING, format!("{VERSION}\n").as_bytes()].concat())?;
        // From now on the file is known for a journal, whatever becomes of the process.
        writer.sink.flush()?;
        Ok(writer)
    }

    pub fn add(&mut self, entry: &Entry) -> io::Result<()> {
        self.encoded.clear();
        let encoded = postcard::to_extend(entry, mem::take(&mut self.encoded));
        let encoded = encoded.map_err(io::Error::other)?;
        self.put(&u32::try_from(encoded.len()).map_err(io::Error::other)?.to_le_bytes())?;
        self.put(&encoded)?;
        self.encoded = encoded;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.put(&0_u32.to_le_bytes())?;
        self.sink.write_all(&self.hash.finish().to_le_bytes())?;
        self.sink.flush()
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.write(bytes);
        self.sink.write_all(bytes)
    }
}

pub struct Reader {
    source: Box<dyn BufRead + Send>,
    hash: XxHash64,
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Reader {
    /// Reads all of it once, so that no part of a bad journal is ever acted on.
    pub fn checked<Source>(open: impl Fn() -> io::Result<Source>) -> Result<Self>
    where
        Source: Read + Send + 'static,
    {
        let mut trial = Self::new(open()?)?;
        while trial.next_entry()?.is_some() {}
        Self::new(open()?)
    }

    fn new(source: impl Read + Send + 'static) -> Result<Self> {
        let (mut source, mut line) = (BufReader::with_capacity(BUFFER_BYTES, source), Vec::new());
        source.by_ref().take(LONGEST_FIRST_LINE).read_until(b'\n', &mut line)?;
        let version = line.strip_prefix(OPENING).context("it is not a journal of wasmnic")?;
        let version = String::from_utf8_lossy(version.strip_suffix(b"\n").context(CUT_SHORT)?);
        ensure!(
            version == VERSION.to_string(),
            "its format is {version:?}, and this release reads format {VERSION}"
        );
        let mut hash = XxHash64::default();
        hash.write(&line);
        Ok(Self { source: Box::new(source), hash, bytes: Vec::new(), has_ended: false })
    }

    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        if self.has_ended {
            return Ok(None);
        }
        let length = u32::from_le_bytes(self.take(size_of::<u32>())?.try_into()?);
        if length > 0 {
            let entry = postcard::from_bytes(self.take(length as usize)?);
            return entry.map(Some).map_err(|cause| anyhow!("it is damaged: {cause}"));
        }
        self.has_ended = true;
        let hash = self.hash.finish().to_le_bytes();
        ensure!(self.take(hash.len())? == hash, "it is damaged: its checksum is wrong");
        ensure!(self.source.fill_buf()?.is_empty(), "it is damaged: more follows its end");
        Ok(None)
    }

    /// The buffer grows with what is there, and not with what a damaged length claims.
    fn take(&mut self, length: usize) -> Result<&[u8]> {
        self.bytes.clear();
        self.source.by_ref().take(length as u64).read_to_end(&mut self.bytes)?;
        ensure!(self.bytes.len() == length, CUT_SHORT);
        self.hash.write(&self.bytes);
        Ok(&self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Cursor;

    use super::*;
    use crate::journal::entry::{Code, Digest, Input, Link, NicInput, NicSetup, Output, Plugin};

    const STORED: &[u8] = include_bytes!("../../../released/format-1.journal");

    fn one_of_each() -> Vec<Entry> {
        let (bytes, digest) = (|| b"bytes".to_vec().into(), || Digest::of(b"bytes"));
        let pairs = || vec![("key".into(), "value".into())];
        let plugin = |code| Plugin { label: "label".into(), parameters: pairs(), code };
        let link = || {
            let ecn = Some((4, 5, 0.5));
            Some(Link { bits_per_second: 1, delay_nanos: 2, buffer_bytes: 3, ecn, pfc: true })
        };
        let nic = || NicSetup {
            name: "nic".into(),
            mac: [1, 2, 3, 4, 5, 6],
            device: plugin(Code::BuiltIn(digest())),
            transport: plugin(Code::Wasm(bytes())),
            icrc: plugin(Code::BuiltIn(Digest::of(b""))),
            congestion: vec![(Some("name".into()), plugin(Code::Wasm(bytes())))],
            link: link(),
            window_limit: Some(true),
            window_bytes: 7,
        };
        let to_nic = [
            NicInput::Round,
            NicInput::ReadBar { bar: 1, offset: 2, size: 3 },
            NicInput::WriteBar { bar: 1, offset: 2, bytes: bytes() },
            NicInput::ReadCapability { capability: 1, offset: 2, size: 3 },
            NicInput::WriteCapability { capability: 1, offset: 2, size: 3, value: 4 },
            NicInput::Reset,
            NicInput::Map { address: 1, size: 2, file_offset: 3, is_writable: true },
            NicInput::Unmap { address: 1, size: 2 },
            NicInput::UnmapAll,
            NicInput::BusMaster(true),
            NicInput::ListKinds,
            NicInput::ListObjects { kind: "kind".into(), first: 1 },
            NicInput::Reload(nic().into()),
        ];
        let others = [
            Input::Begin { release: "release".into(), unix_nanos: 1 },
            Input::AddNic(nic().into()),
            Input::AddPort { name: "port".into(), link: link() },
            Input::Tend,
            Input::FrameFromOutside { port: 1, bytes: bytes() },
            Input::Collect { port: 1, frames: 2 },
            Input::InsertFrame { port: 1, bytes: bytes() },
            Input::SetLink { port: 1, is_up: false },
            Input::AddFault { keys: pairs() },
            Input::RemoveFault { id: 1 },
        ];
        let outputs = [
            Output::Answer(1),
            Output::Write { address: 1, content: digest() },
            Output::Interrupt { vector: 1 },
            Output::Frame { port: 1, content: digest() },
            Output::Crash,
        ];
        let inputs = others.into_iter().chain(to_nic.map(|input| Input::Nic(1, input)));
        (inputs.map(|input| Entry::Input { now: 9, input }))
            .chain([Entry::Read { address: 1, bytes: bytes() }])
            .chain(outputs.map(Entry::Output))
            .collect()
    }

    fn read(bytes: &[u8]) -> Result<Vec<Entry>> {
        let mut reader = Reader::checked(|| Ok(Cursor::new(bytes.to_vec())))?;
        std::iter::from_fn(|| reader.next_entry().transpose()).collect()
    }

    #[test]
    fn a_stored_journal_means_what_it_did() {
        assert_eq!(read(STORED).unwrap(), one_of_each());
    }

    #[test]
    fn what_is_written_is_read() {
        let mut file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(Box::new(File::try_clone(&file).unwrap())).unwrap();
        one_of_each().iter().for_each(|entry| writer.add(entry).unwrap());
        writer.finish().unwrap();
        let mut bytes = Vec::new();
        io::Seek::rewind(&mut file).and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        assert_eq!(read(&bytes).unwrap(), one_of_each());
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        for length in OPENING.len()..STORED.len() {
            assert_eq!(read(&STORED[..length]).unwrap_err().to_string(), CUT_SHORT);
        }
        for bit in 0..STORED.len() * 8 {
            let mut damaged = STORED.to_vec();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(read(&damaged).is_err(), "bit {bit}");
        }
    }
}
