//! InfiniBand packets in a capture. Wireshark reads them only as records of Endace's ERF format.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wasmnic_spec::infiniband::{VCRC_SIZE, vcrc};

wasmnic_spec::layout! {
    /// It follows the time, whose seconds and fraction of a second are little-endian.
    mod header[16] {
        HAS_EXTENSION: bool = (8, 0, 1),
        KIND: u8 = (8, 1, 7),
        FLAGS: u8 = (9, 0, 8),
        RECORD_LENGTH: u16 = (10, 0, 16),
        WIRE_LENGTH: u16 = (14, 0, 16),
    }
}

const INFINIBAND: u8 = 21;
const VARYING_LENGTH: u8 = 4;

pub fn record(packet: &[u8], since_epoch: Duration) -> Vec<u8> {
    let time = ((since_epoch.as_nanos() << u32::BITS) / Duration::from_secs(1).as_nanos()) as u64;
    let mut record = [&time.to_le_bytes(), &[0; 8][..], packet, &vcrc(packet)].concat();
    let length = record.len() as u16;
    header::KIND.set(&mut record, INFINIBAND);
    header::FLAGS.set(&mut record, VARYING_LENGTH);
    header::RECORD_LENGTH.set(&mut record, length);
    header::WIRE_LENGTH.set(&mut record, length - header::SIZE as u16);
    record
}

/// The packet without its VCRC, and how many of its bytes are missing.
pub fn packet(record: &[u8]) -> Result<(&[u8], usize)> {
    let (start, rest) =
        record.split_at_checked(header::SIZE).context("a record lacks its header")?;
    let is_plain = header::KIND.get(start) == INFINIBAND && !header::HAS_EXTENSION.get(start);
    ensure!(is_plain, "an ERF record is not a plain one of InfiniBand");
    let length = usize::from(header::WIRE_LENGTH.get(start)).saturating_sub(VCRC_SIZE);
    Ok((&rest[..length.min(rest.len())], length.saturating_sub(rest.len())))
}
