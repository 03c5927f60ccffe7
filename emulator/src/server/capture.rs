//! Writes every frame to a pcapng file, with one interface for each sender.
//!
//! A thread of its own does the writing, so a slow disk or pipe costs the capture frames and never
//! holds up the engine.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use log::{error, warn};
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};

use super::shared_engine::SharedEngine;

/// 64 MiB of the largest RoCE packets.
const QUEUED_FRAMES: usize = 16 * 1024;
const WRITE_SIZE: usize = 256 * 1024;
const NO_SNAP_LENGTH: u32 = 0;

/// Dropping it completes the file.
pub struct Capture {
    queue: SyncSender<Message>,
    writer: Option<JoinHandle<()>>,
    missed: Arc<AtomicU64>,
}

enum Message {
    Frame { sender: String, since_epoch: Duration, bytes: Vec<u8> },
    Finish,
}

impl Capture {
    pub fn start(path: &Path, engine: &SharedEngine) -> Result<Self> {
        let failure = format!("cannot write the capture {}", path.display());
        let file = File::create(path).context(failure.clone())?;
        let (queue, messages) = mpsc::sync_channel(QUEUED_FRAMES);
        let writer = thread::Builder::new().name("capture".into()).spawn(move || {
            if let Err(cause) = write_file(file, &messages) {
                error!("{failure}, so it ends here: {}", cause.root_cause());
            }
        })?;

        let capture = Self { queue, writer: Some(writer), missed: Arc::default() };
        let (queue, missed) = (capture.queue.clone(), capture.missed.clone());
        let wall_time = SystemTime::now().duration_since(UNIX_EPOCH)?;
        engine.access(|engine, start| {
            engine.on_frame(Box::new(move |sender, now, frame| {
                let message = Message::Frame {
                    sender: sender.to_owned(),
                    since_epoch: wall_time + now - start,
                    bytes: frame.to_vec(),
                };
                if let Err(TrySendError::Full(_)) = queue.try_send(message)
                    && missed.fetch_add(1, Ordering::Relaxed) == 0
                {
                    warn!("the capture cannot keep up, and is missing frames");
                }
            }));
        });
        Ok(capture)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // Both fail only if the writer has stopped, and it has said why.
        _ = self.queue.send(Message::Finish);
        _ = self.writer.take().map(JoinHandle::join);
        let missed = self.missed.load(Ordering::Relaxed);
        if missed > 0 {
            warn!("the capture is missing {missed} frames");
        }
    }
}

fn write_file(file: File, messages: &Receiver<Message>) -> Result<()> {
    let mut file = PcapNgWriter::new(BufWriter::with_capacity(WRITE_SIZE, file))?;
    let mut interfaces = HashMap::new();
    loop {
        let message = match messages.try_recv() {
            Ok(message) => message,
            Err(_) => {
                // Whenever the wire is quiet, a reader sees everything so far.
                file.get_mut().flush()?;
                messages.recv()?
            }
        };
        let Message::Frame { sender, since_epoch, bytes } = message else {
            return Ok(file.get_mut().flush()?);
        };
        if !interfaces.contains_key(&sender) {
            file.write_pcapng_block(describe_interface(&sender))?;
            interfaces.insert(sender.clone(), interfaces.len() as u32);
        }
        file.write_pcapng_block(EnhancedPacketBlock {
            interface_id: interfaces[&sender],
            timestamp: since_epoch,
            original_len: bytes.len() as u32,
            data: bytes.into(),
            options: Vec::new(),
        })?;
    }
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
