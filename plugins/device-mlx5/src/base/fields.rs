//! No field is passed over in silence: a set bit that the layouts do not declare is refused.

use wasmnic_spec::{Layout, stray_bit};

use super::error::{Refusal::*, Result, bail};

/// The layouts all start at the first byte.
pub fn check(layouts: &[Layout], bytes: &[u8]) -> Result {
    let Some((structure, bit)) = stray_bit(layouts, bytes) else { return Ok(()) };
    bail!(BadParameter, "bit {bit:#x} of {structure} is set, and its field is not supported")
}
