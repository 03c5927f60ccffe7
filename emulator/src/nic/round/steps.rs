//! A round: one bounded turn at each step of the data path.

use std::time::Duration;

use super::function::{Batches, Nic};
use super::reports;
use crate::base::ids::{Nanos, PortId, earlier, nanos};
use crate::hardware::Hardware;
use crate::journal::entry::NicInput;
use crate::nic::{receive, send};
use crate::plugin::{Blame, Congestion, PluginError, PluginKind, Plugins};
use crate::switch::Uplink;
use crate::wit::congestion::Event;

impl Nic {
    /// When there is next something to do.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<Nanos> {
        let hardware = &self.hardware;
        if hardware.link_offer() != self.uplink.offer() {
            return Some(0);
        }
        let sends_at = hardware.sends_at(self.uplink.paused());
        let for_link = self.uplink.deadline(hardware.has_cable(), sends_at);
        earlier(hardware.deadline(), for_link)
    }

    #[inline]
    pub(crate) fn is_due(&self, now: Duration) -> bool {
        self.deadline().is_some_and(|deadline| deadline <= nanos(now))
    }

    /// Whether a round now is sure to be short, so that another NIC's thread may run it.
    pub(crate) fn is_quick(&self, now: Duration) -> bool {
        self.programs.are_all_built_in() && self.hardware.has_only_quick_work(nanos(now))
    }

    pub(crate) fn run(&mut self, now: Duration) {
        let _turn = self.take_input(now, || NicInput::Round);
        self.hardware.advance(nanos(now));
        let news = self.uplink.fetch(nanos(now), self.hardware.dcb(), self.hardware.link_offer());
        self.hardware.follow_training(news.training);
        self.hardware.follow_cable(news.is_up, news.flow_control);
        if self.hardware.vports().has_any_to_wake() {
            self.uplink.wake(self.hardware.vports().take_those_to_wake());
        }
        if news.has_new_credit {
            self.hardware.renew_credit();
        }
        let is_due = self.is_due(now);
        let Self { plugins, hardware, uplink, batches, .. } = self;
        let Some(plugins) = plugins else {
            uplink.drop_received();
            return hardware.reset();
        };
        if is_due && let Err(error) = round(plugins, hardware, uplink, batches) {
            uplink.hand_over();
            self.crash(&error);
        }
    }

    /// The NICs that the last round has given news, and when the switch next needs tending.
    pub(crate) fn aftermath(&self) -> (&[PortId], Option<Nanos>) {
        self.uplink.aftermath()
    }
}

fn round(
    plugins: &mut Plugins,
    hardware: &mut Box<Hardware>,
    uplink: &mut Uplink,
    Batches { demands, brief, completions, signals, ethernet }: &mut Batches,
) -> Result<(), PluginError> {
    let Plugins { device, transport, icrc, congestion } = plugins;
    send::fetch_requests(hardware, device, demands)?;
    send::start_requests(hardware, device)?;

    receive::sort_frames(hardware, icrc, transport.opcodes(), uplink)?;
    receive::fetch_entries(hardware, device, demands)?;
    hardware.deliver_frames(uplink.pool());

    // A queue pair must have its first window before the transport asks for a read.
    if hardware.congestion().has_opened_any() {
        step_congestion(hardware, congestion, signals)?;
    }
    if hardware.brief_transport(brief) {
        let outcome = transport.step(hardware, brief)?;
        hardware.obey_transport(outcome, uplink.pool()).blame(PluginKind::Transport)?;
    }
    step_congestion(hardware, congestion, signals)?;

    send::transmit(hardware, icrc, uplink, ethernet)?;
    uplink.hand_over();
    // What it hears of the packets just sent would otherwise take a round of its own.
    step_congestion(hardware, congestion, signals)?;
    reports::hand_over(hardware, plugins, completions)
}

#[inline]
fn step_congestion(
    hardware: &mut Box<Hardware>,
    plugins: &mut [Congestion],
    events: &mut Vec<Event>,
) -> Result<(), PluginError> {
    let now = hardware.now();
    for (algorithm, plugin) in plugins.iter_mut().enumerate() {
        if hardware.congestion().algorithms()[algorithm].take_due_events(now, events) {
            let outcome = plugin.step(hardware, events).map_err(|error| error.at(algorithm))?;
            hardware.obey_congestion(algorithm, outcome);
        }
    }
    Ok(())
}
