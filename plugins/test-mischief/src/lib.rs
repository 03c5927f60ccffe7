//! What the `test-bad-*` plugins share. None of them is built in.
//!
//! | Parameter | Meaning |
//! |---|---|
//! | `mischief` | A name from the plugin's table. It happens once, and not after a crash |
//! | `spins` | How far each call on the data path counts before it answers |

use std::hint::black_box;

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
