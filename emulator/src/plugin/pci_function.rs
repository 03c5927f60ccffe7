//! What a device may declare as its PCI function.

use anyhow::{Result, ensure};

use crate::wit::PciFunction;

const SMALLEST_BAR: u64 = 4 << 10;
const MSIX_VECTORS: u16 = 2048;
/// What the standard capabilities leave of the first 256 bytes of configuration space.
const VENDOR_CAPABILITY_BYTES: usize = 120;

pub fn check(function: &PciFunction) -> Result<()> {
    let vectors = function.vectors;
    ensure!((1..=MSIX_VECTORS).contains(&vectors), "it asks for {vectors} MSI-X vectors");
    for (position, bar) in function.bars.iter().enumerate() {
        let repeated = function.bars[..position].iter().any(|other| other.index == bar.index);
        ensure!(matches!(bar.index, 0 | 2) && !repeated, "it cannot have BAR {}", bar.index);
        let fits = bar.size.is_power_of_two() && bar.size >= SMALLEST_BAR;
        ensure!(fits, "the size of BAR {} is not a power of two of at least 4 KiB", bar.index);
    }
    // Each follows an id and a link, and is padded to a whole register.
    let sizes =
        function.vendor_capabilities.iter().map(|body| (2 + body.len()).next_multiple_of(4));
    let fit = sizes.sum::<usize>() <= VENDOR_CAPABILITY_BYTES;
    ensure!(fit, "its vendor capabilities take more than {VENDOR_CAPABILITY_BYTES} bytes");
    Ok(())
}
