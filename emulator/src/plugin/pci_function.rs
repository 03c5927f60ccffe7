//! What a device may declare as its PCI function.

use anyhow::{Result, ensure};

use crate::wit::PciFunction;

/// Each is 64 bits wide, and so takes two registers.
const BARS: [u8; 3] = [0, 2, 4];
const SMALLEST_BAR: u64 = 4 << 10;
const MSIX_VECTORS: u16 = 2048;
/// What the standard capabilities leave of the first 256 bytes of configuration space.
const VENDOR_CAPABILITY_BYTES: usize = 120;

impl PciFunction {
    /// The BAR with the MSI-X table: the last one that the device leaves free.
    pub fn msix_bar(&self) -> u8 {
        let is_free = |index: &u8| self.bars.iter().all(|bar| bar.index != *index);
        BARS.into_iter().rfind(is_free).expect("a function that leaves none is refused")
    }
}

pub fn check(function: &PciFunction) -> Result<()> {
    let vectors = function.vectors;
    ensure!((1..=MSIX_VECTORS).contains(&vectors), "it asks for {vectors} MSI-X vectors");
    for (position, bar) in function.bars.iter().enumerate() {
        let repeated = function.bars[..position].iter().any(|other| other.index == bar.index);
        ensure!(BARS.contains(&bar.index) && !repeated, "it cannot have BAR {}", bar.index);
        let fits = bar.size.is_power_of_two() && bar.size >= SMALLEST_BAR;
        ensure!(fits, "the size of BAR {} is not a power of two of at least 4 KiB", bar.index);
    }
    ensure!(function.bars.len() < BARS.len(), "it leaves no BAR for the MSI-X table");
    // Each follows an id and a link, and is padded to a whole register.
    let sizes =
        function.vendor_capabilities.iter().map(|body| (2 + body.len()).next_multiple_of(4));
    let fit = sizes.sum::<usize>() <= VENDOR_CAPABILITY_BYTES;
    ensure!(fit, "its vendor capabilities take more than {VENDOR_CAPABILITY_BYTES} bytes");
    Ok(())
}
