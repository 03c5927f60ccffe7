//! Hands the device the completions and events of a round.

use crate::hardware::Hardware;
use crate::hardware::report::describe;
use crate::plugin::{PluginError, Plugins};
use crate::wit::Progress;
use crate::wit::device::{Completion, Event};

const EVENTS_PER_ROUND: usize = 64;

#[inline]
pub fn hand_over(
    hardware: &mut Box<Hardware>,
    plugins: &mut Plugins,
    completions: &mut Vec<Completion>,
) -> Result<(), PluginError> {
    let (now, is_tracing) = (hardware.now(), hardware.diagnostics().is_tracing());
    hardware.report_mismatches();
    hardware.reports().take_completions(completions);
    if !completions.is_empty() {
        for completion in completions.iter().take_while(|_| is_tracing) {
            hardware.trace("completion", || describe::completion(completion));
        }
        plugins.device.complete(hardware, completions)?;
    }

    for qp in hardware.reports().take_queries() {
        // The transport knows a queue pair only while it receives, and some it never sees.
        let configured = hardware.qp(qp).map(|qp| qp.connection());
        let (send_psn, receive_psn) = configured.map_or((0, 0), |it| (it.send_psn, it.receive_psn));
        let progress = plugins.transport.inspect(qp)?.unwrap_or(Progress { send_psn, receive_psn });
        hardware.reports().raise(Event::Progress((qp.0, progress)));
    }
    for _ in 0..EVENTS_PER_ROUND {
        let Some(event) = hardware.reports().next_event() else { break };
        if is_tracing && let Some(record) = describe::event(&event) {
            hardware.trace("event", || record);
        }
        plugins.device.notify(hardware, event)?;
    }
    if hardware.reports().take_due_timer(now) {
        plugins.device.notify(hardware, Event::Timer)?;
    }
    Ok(())
}
