//! Ends each packet with the sum of the bytes after its IP and UDP headers.

use wasmnic_plugin::icrc::{Description, Icrc};
use wasmnic_plugin::types::Boot;

pub struct Sum;

impl Icrc for Sum {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        boot.refuse_parameters()?;
        Ok((Self, Description { recipe: None, verify: true }))
    }

    fn checksum(&mut self, packet: &mut [u8]) -> u32 {
        let headers = if packet[0] >> 4 == 4 { 28 } else { 48 };
        packet[headers..].iter().copied().map(u32::from).sum()
    }
}

wasmnic_plugin::export_icrc!(Sum);
