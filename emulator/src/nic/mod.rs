//! One NIC: its plugins, its tables, and the round of work that joins them.
//!
//! An RDMA write passes through these files:
//!
//! | Step | File | What happens |
//! |---|---|---|
//! | 1 | `fetch` | After a doorbell, the device decodes the work entry, and it goes to the transport |
//! | 2 | `actions` | The transport answers with a burst, which joins the queue pair's lane |
//! | 3 | `transmit`, `wire` | The burst is cut into packets, filled from guest memory and checksummed |
//! | 4 | `receive` | The peer checks each ICRC and tells its transport about runs of packets |
//! | 5 | `placement` | That transport has the payload written to guest memory, and acknowledges it |
//! | 6 | `actions` | The acknowledgement completes the request |
//! | 7 | `reports` | The device writes the completion and raises an interrupt |

mod access;
mod actions;
mod congestion;
mod counters;
mod debugging;
mod dma;
mod drops;
mod dynamic;
mod ethernet;
mod fetch;
mod hardware;
mod held;
mod inspect;
mod keys;
mod link_counters;
mod opcodes;
mod paging;
mod placement;
mod port;
mod queue_pair;
mod receive;
mod receive_queue;
mod reports;
mod send_queue;
mod spec;
mod steering;
mod transmit;
mod virtqueues;
mod wire;

use anyhow::{anyhow, ensure};

pub(crate) use hardware::Hardware;
pub use inspect::Page;
pub(crate) use opcodes::Opcodes;
pub(crate) use receive::Run;
pub use spec::NicSpec;

use self::hardware::Task;
use crate::ids::Nanos;
use crate::memory::GuestMemory;
use crate::plugin::wit::PciFunction;
use crate::plugin::wit::device::{CapabilityAccess, Event};
use crate::plugin::{Blame, PluginError, PluginKind, Plugins, Programs, Runtime};
use crate::switch::{Attachment, PortId, Switch};

const KEPT_CRASHES: usize = 16;
const SMALLEST_BAR: u64 = 4 << 10;
const MSIX_VECTORS: u16 = 2048;
/// What the standard capabilities leave of the first 256 bytes of configuration space.
const VENDOR_CAPABILITY_BYTES: usize = 120;

pub(crate) struct Nic {
    programs: Programs,
    /// Absent once they have failed to restart.
    plugins: Option<Plugins>,
    hardware: Box<Hardware>,
    function: PciFunction,
    port: PortId,
    crashes: u64,
    /// The switch's count, as far as the NIC has counted it too.
    pauses: u64,
}

/// A NIC's connection to the switch, for one round.
struct Link<'a> {
    switch: &'a mut Switch,
    port: PortId,
}

impl Nic {
    pub fn new(spec: NicSpec, runtime: &Runtime, switch: &mut Switch) -> Result<Self, PluginError> {
        let (programs, function) = Self::try_out(&spec, runtime)?;
        let mut hardware = Box::new(Hardware::named(&spec.name));
        hardware.vectors = function.vectors;
        let (plugins, _) = programs.start(&mut hardware, false)?;
        let port = switch.add_port(&spec.name, Attachment::Nic, spec.link);
        switch.set_icrc(port, plugins.icrc.recipe.clone());
        Ok(Self {
            programs,
            plugins: Some(plugins),
            hardware,
            function,
            port,
            crashes: 0,
            pauses: 0,
        })
    }

    /// Compiles the plugins, and starts them once on hardware that no guest sees.
    pub fn try_out(
        spec: &NicSpec,
        runtime: &Runtime,
    ) -> Result<(Programs, PciFunction), PluginError> {
        let programs = Programs::compile(spec.clone(), runtime)?;
        let (_, function) = programs.start(&mut Box::new(Hardware::named(&spec.name)), false)?;
        check_function(&function).blame(PluginKind::Device)?;
        Ok((programs, function))
    }

    pub fn reload(
        &mut self,
        spec: NicSpec,
        runtime: &Runtime,
        switch: &mut Switch,
    ) -> Result<(), PluginError> {
        let (programs, function) = Self::try_out(&spec, runtime)?;
        if function != self.function {
            let reason = anyhow!("it declares another PCI function, which takes a new `serve`");
            return Err(reason).blame(PluginKind::Device);
        }
        self.programs = programs;
        self.restart(true);
        switch.set_icrc(self.port, self.plugins.as_ref().and_then(|all| all.icrc.recipe.clone()));
        Ok(())
    }

    pub fn pci_function(&self) -> &PciFunction {
        &self.function
    }

    pub fn memory(&mut self) -> &mut GuestMemory {
        &mut self.hardware.memory
    }

    pub fn on_interrupt(&mut self, raise: Box<dyn FnMut(u16) + Send>) {
        self.hardware.raise_interrupt = Some(raise);
    }

    pub fn read_bar(&mut self, now: Nanos, bar: u8, offset: u64, data: &mut [u8]) {
        data.fill(0xff);
        if self.decodes(bar, offset, data.len()) {
            self.with_plugins(now, |plugins, hardware| {
                let value = plugins.device.read(hardware, bar, offset, data.len() as u8)?;
                data.copy_from_slice(&value.to_le_bytes()[..data.len()]);
                Ok(())
            });
        }
    }

    pub fn write_bar(&mut self, now: Nanos, bar: u8, offset: u64, data: &[u8]) {
        if self.decodes(bar, offset, data.len()) {
            let mut value = [0; 8];
            value[..data.len()].copy_from_slice(data);
            let (size, value) = (data.len() as u8, u64::from_le_bytes(value));
            self.with_plugins(now, |plugins, hardware| {
                plugins.device.write(hardware, bar, offset, size, value)
            });
        }
    }

    pub fn read_capability(&mut self, now: Nanos, access: CapabilityAccess) -> Option<u32> {
        let mut value = None;
        self.with_plugins(now, |plugins, hardware| {
            value = plugins.device.read_capability(hardware, access)?;
            Ok(())
        });
        value
    }

    pub fn write_capability(&mut self, now: Nanos, access: CapabilityAccess, value: u32) {
        self.with_plugins(now, |plugins, hardware| {
            plugins.device.write_capability(hardware, access, value)
        });
    }

    fn decodes(&mut self, bar: u8, offset: u64, size: usize) -> bool {
        let found = self.function.bars.iter().find(|found| found.index == bar);
        let decoded = matches!(size, 1 | 2 | 4 | 8)
            && found.is_some_and(|bar| offset <= bar.size - size as u64);
        if !decoded {
            self.hardware.warn(format_args!("ignored {size} bytes at {offset:#x} in BAR {bar}"));
        }
        decoded
    }

    pub fn run(&mut self, switch: &mut Switch) {
        let (now, pauses) = (switch.now, switch.pauses(self.port));
        let new_pauses = pauses - std::mem::replace(&mut self.pauses, pauses);
        self.hardware.counters.link.paused(new_pauses);
        if self.deadline(switch).is_none_or(|deadline| deadline > now) {
            return;
        }
        let has_link = switch.down_until(self.port) <= now;
        if std::mem::replace(&mut self.hardware.has_link, has_link) != has_link {
            self.hardware.reports.events.push_back(Event::Link(has_link));
            self.hardware.follow_link();
        }
        let mut link = Link { switch, port: self.port };
        self.with_plugins(now, |plugins, hardware| {
            fetch::fetch_requests(hardware, &mut plugins.device)?;
            fetch::start_requests(hardware, &mut plugins.device)?;
            receive::sort_frames(hardware, plugins, &mut link)?;
            receive_queue::fetch_entries(hardware, &mut plugins.device)?;
            ethernet::deliver_frames(hardware, &mut link);
            congestion::open(hardware, &mut plugins.congestion)?;
            actions::step_transport(hardware, &mut plugins.transport, &mut link)?;
            congestion::step(hardware, &mut plugins.congestion)?;
            transmit::send(hardware, &mut plugins.icrc, &mut link)?;
            reports::hand_over(hardware, plugins)
        });
        if self.plugins.is_none() {
            switch.drop_waiting(self.port);
            self.hardware.clear();
        }
    }

    /// When there is next something to do.
    pub fn deadline(&self, switch: &Switch) -> Option<Nanos> {
        if !switch.waiting(self.port).is_empty() {
            return Some(0);
        }
        let sends = self.hardware.agenda.len(Task::Send) > 0;
        let link_ready = sends.then(|| switch.ready_at(self.port));
        let link_changes = match (self.hardware.has_link, switch.down_until(self.port)) {
            (true, until) => (until > switch.now).then_some(0),
            (false, until) => (until < Nanos::MAX).then_some(until),
        };
        [self.hardware.deadline(), link_ready, link_changes].into_iter().flatten().min()
    }

    pub fn reset(&mut self) {
        self.restart(false);
    }

    /// A plugin that fails takes the others with it, as in a firmware crash.
    fn with_plugins(
        &mut self,
        now: Nanos,
        work: impl FnOnce(&mut Plugins, &mut Box<Hardware>) -> Result<(), PluginError>,
    ) {
        self.hardware.now = now;
        let Some(plugins) = &mut self.plugins else { return };
        if let Err(error) = work(plugins, &mut self.hardware) {
            self.note_failure("crashed", &error);
            self.crashes += 1;
            self.restart(true);
        }
    }

    fn restart(&mut self, after_crash: bool) {
        self.plugins = None;
        self.hardware.clear();
        let started = self.programs.start(&mut self.hardware, after_crash);
        let armed = started.and_then(|(mut plugins, _)| {
            debugging::arm_faults(&mut self.hardware, &mut plugins).map(|()| plugins)
        });
        match armed {
            Ok(plugins) => self.plugins = Some(plugins),
            Err(error) => {
                self.note_failure("did not restart, so the NIC is dead until a reset", &error);
                self.hardware.clear();
            }
        }
    }

    fn note_failure(&mut self, what: &str, error: &PluginError) {
        let (spec, kind) = (&self.programs.spec, error.kind);
        let label = &spec.plugin(kind).label;
        let cause = format!("{}: the {kind} plugin `{label}` {what}: {error}", spec.name);
        if self.hardware.log_limit.allow() {
            log::error!("{cause}");
        }
        let debugging = &mut self.hardware.debugging;
        let was_asked_for = std::mem::take(&mut debugging.crash_was_asked_for);
        if !was_asked_for && debugging.crashes.len() < KEPT_CRASHES {
            debugging.crashes.push(cause);
        }
    }
}

fn check_function(function: &PciFunction) -> anyhow::Result<()> {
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
