//! What the `test-bad-*` and `test-odd-*` plugins share. None of them is built in. The former take:
//!
//! | Parameter | Meaning |
//! |---|---|
//! | `mischief` | A name from the plugin's table. It happens once, and not after a crash |
//! | `spins` | How far each call on the data path counts before it answers |

mod dice;
pub mod loopback;
mod odd_types;

use std::hint::black_box;

pub use dice::{Dice, Odd};
use wasmnic_plugin::device::{Bar, PciFunction};
use wasmnic_plugin::types::Boot;

pub struct Plan<Mischief> {
    /// Until it has been done.
    pub mischief: Option<Mischief>,
    spins: u64,
}

impl<Mischief: Copy> Plan<Mischief> {
    pub fn new(boot: &Boot, table: &[(&str, Mischief)]) -> Result<Self, String> {
        boot.read_parameters(|parameters| {
            let mischief = parameters.choice("mischief", table)?.filter(|_| !boot.after_crash);
            Ok(Self { mischief, spins: parameters.number("spins")?.unwrap_or(0) })
        })
    }

    pub fn dawdle(&self) {
        (0..self.spins).for_each(|spin| _ = black_box(spin));
    }
}

pub fn pci_function() -> PciFunction {
    PciFunction {
        vendor_id: 0x1234,
        device_id: 0x0bad,
        subsystem_vendor_id: 0,
        subsystem_id: 0,
        class_code: 0x02_00_00,
        revision: 0,
        bars: vec![Bar { index: 0, size: 0x1000, prefetchable: false }],
        vectors: 1,
        vendor_capabilities: Vec::new(),
    }
}

/// For the sound plugin inside a bad one.
pub fn without_parameters(boot: &Boot) -> Boot {
    Boot { parameters: Vec::new(), ..boot.clone() }
}

pub fn never_return() -> ! {
    loop {
        black_box(());
    }
}

pub fn hoard_memory() -> ! {
    loop {
        black_box(Vec::<u8>::with_capacity(16 << 20)).leak();
    }
}
