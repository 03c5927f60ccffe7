//! What the device holds against a driver.

use std::fmt::Display;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_spec::{Layout, stray_bit};

use crate::bail;
use crate::error::{Error, Refusal::*, Result};

/// Makes a refusal known: to the checker if it shows a driver's mistake, and else in the log.
/// `answer` is what the guest will see of it.
pub fn refuse(host: &mut dyn Host, error: &Error, answer: impl Display) {
    let message = format!("{} ({:?}, {answer})", error.cause, error.status);
    match error.status.rule().filter(|_| !error.is_excused) {
        Some(rule) => host.report(rule, &message),
        None => log::warn!("{message}"),
    }
}

/// Takes each kind of object, and how many of it the driver leaves as it stops.
pub fn report_leaks<'a>(host: &mut dyn Host, counts: impl IntoIterator<Item = (&'a str, usize)>) {
    let left = counts.into_iter().filter(|(_, count)| *count > 0);
    let left = Vec::from_iter(left.map(|(kind, count)| format!("{count} {kind}"))).join(", ");
    if !left.is_empty() {
        let message = format!("the driver stops the function and leaves {left}");
        host.report(Rule::LeakedObjects, &message);
    }
}

/// No field is passed over in silence: a set bit that the layouts do not declare is refused.
/// They all start at the first byte.
pub fn check_fields(layouts: &[Layout], bytes: &[u8]) -> Result {
    let Some((structure, bit)) = stray_bit(layouts, bytes) else { return Ok(()) };
    bail!(BadParameter, "bit {bit:#x} of {structure} is set, and its field is not supported")
}
