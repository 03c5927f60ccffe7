//! Captures in files: to decode, and to send.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use wasmnic::{CAPTURE_OPENINGS, CaptureReader, CapturedFrame, LinkLayer};
use wasmnic_spec::inet::ethernet;

use super::output::Kind;

const MAX_SENT_MIB: usize = 256;

pub const CAPTURE: Kind = Kind { name: "capture", openings: CAPTURE_OPENINGS };

/// Of a damaged file, `take` gets the frames before the damage.
pub fn for_each_frame(
    path: &Path,
    mut take: impl FnMut(CapturedFrame) -> Result<()>,
) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let explain = |error: Error, whole_frames: u64| {
        let cause = error.root_cause().downcast_ref::<io::Error>();
        let error = match cause.map(io::Error::kind) {
            Some(ErrorKind::UnexpectedEof) => anyhow!("it is cut off after {whole_frames} frames"),
            _ => error,
        };
        error.context(format!("cannot read {} as a capture", path.display()))
    };
    let mut reader = CaptureReader::new(file).map_err(|error| explain(error, 0))?;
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
