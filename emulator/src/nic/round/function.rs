//! The life of a NIC: its plugins start, crash, and start again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use parking_lot::Mutex;

use crate::base::ids::nanos;
use crate::hardware::Hardware;
use crate::hardware::eswitch::Bond;
use crate::hardware::queues::Brief;
use crate::journal::entry::{NicInput, Output};
use crate::journal::{Tape, Turn};
use crate::net::LinkLayer;
use crate::nic::send;
use crate::plugin::{Blame, PluginError, PluginKind, Plugins, Programs};
use crate::switch::{Switch, Uplink};
use crate::wit::device::{Completion, Demand};
use crate::wit::{PciFunction, congestion};

pub struct Nic {
    pub(super) programs: Programs,
    /// Absent once they have failed to restart, or a fault has made the function vanish.
    pub(super) plugins: Option<Plugins>,
    pub(super) hardware: Box<Hardware>,
    pub(super) uplink: Uplink,
    pub(super) batches: Batches,
    pub(super) function: PciFunction,
    pub(super) crashes: u64,
}

/// What is given to plugins, kept from round to round for its allocations.
#[derive(Default)]
pub(super) struct Batches {
    pub demands: Vec<Demand>,
    pub brief: Brief,
    pub completions: Vec<Completion>,
    pub signals: Vec<congestion::Event>,
    pub ethernet: send::Buffers,
}

impl Nic {
    pub(crate) fn new(
        programs: Programs,
        switch: &Arc<Mutex<Switch>>,
        tape: Tape,
    ) -> Result<Self, PluginError> {
        let (spec, function) = (programs.spec(), programs.try_out()?);
        let mut hardware = spec.hardware(function.vectors);
        let (plugins, _) = programs.start(&mut hardware, false)?;
        if spec.kin.functions() > 0 && !hardware.vports().is_managed() {
            return Err(anyhow!("it has no eswitch for other functions")).blame(PluginKind::Device);
        }
        if spec.link_layer == LinkLayer::Infiniband && hardware.adapter().is_err() {
            return Err(anyhow!("it has no InfiniBand port")).blame(PluginKind::Device);
        }
        hardware.memory().follow(tape);
        switch.lock().set_link_layer(spec.link_layer).blame(PluginKind::Device)?;
        let uplink = Uplink::plug_in(switch, &spec.name, spec.mac.into(), spec.link);
        uplink.set_icrc(plugins.icrc.recipe().cloned());
        let (plugins, batches) = (Some(plugins), Batches::default());
        Ok(Self { programs, plugins, hardware, uplink, batches, function, crashes: 0 })
    }

    /// Makes it a function behind the manager's eswitch.
    pub(crate) fn put_behind(&mut self, manager: &mut Self, function: u16) -> anyhow::Result<()> {
        let (port, address) = (manager.uplink.port(), self.programs.spec().mac.into());
        let bond = Arc::new(Bond::new(port, self.uplink.port(), address));
        manager.hardware.vports().adopt(function, bond.clone())?;
        self.hardware.vports().join(bond);
        self.hardware.follow_cable(true, None);
        self.uplink.put_behind(port);
        Ok(())
    }

    /// `function` is what the programs declared when they were tried out.
    pub(crate) fn reload(
        &mut self,
        programs: Programs,
        function: &PciFunction,
    ) -> Result<(), PluginError> {
        if *function != self.function {
            let reason = anyhow!("it declares another PCI function, which takes a new `serve`");
            return Err(reason).blame(PluginKind::Device);
        }
        self.programs = programs;
        self.restart(true);
        self.uplink.set_icrc(self.plugins.as_ref().and_then(|all| all.icrc.recipe().cloned()));
        Ok(())
    }

    /// Drops all that the guest set up and restarts the plugins. Guest memory stays mapped.
    pub fn reset(&mut self) {
        let _turn = self.take_input(Duration::ZERO, || NicInput::Reset);
        self.restart(false);
    }

    /// Whatever can change the NIC begins with this, for the journal's sake.
    #[inline(always)]
    pub(crate) fn take_input(&self, now: Duration, input: impl FnOnce() -> NicInput) -> Turn {
        self.hardware.tape().nic_input(nanos(now), input)
    }

    /// Nothing if a plugin is dead or fails now.
    #[inline]
    pub(super) fn with_plugins<T>(
        &mut self,
        now: Duration,
        work: impl FnOnce(&mut Plugins, &mut Box<Hardware>) -> Result<T, PluginError>,
    ) -> Option<T> {
        self.hardware.advance(nanos(now));
        work(self.plugins.as_mut()?, &mut self.hardware).map_err(|error| self.crash(&error)).ok()
    }

    /// A plugin that fails takes the others with it, as in a firmware crash.
    #[cold]
    pub(super) fn crash(&mut self, error: &PluginError) {
        self.note_failure("crashed", error);
        self.crashes += 1;
        if self.hardware.faults().vanished_by.is_some() { self.stop() } else { self.restart(true) }
    }

    fn stop(&mut self) {
        self.plugins = None;
        self.hardware.reset();
    }

    pub(super) fn restart(&mut self, after_crash: bool) {
        self.stop();
        self.hardware.faults().vanished_by = None;
        match self.start_plugins(after_crash) {
            Ok(plugins) => self.plugins = Some(plugins),
            Err(error) => {
                self.note_failure("did not restart, so the NIC is dead until a reset", &error);
                self.hardware.reset();
            }
        }
    }

    fn start_plugins(&mut self, after_crash: bool) -> Result<Plugins, PluginError> {
        let hardware = &mut self.hardware;
        let (mut plugins, _) = self.programs.start(hardware, after_crash)?;
        let armed = Vec::from_iter(hardware.faults().armed().map(|(id, keys)| (id, keys.clone())));
        for (id, keys) in armed {
            if let Err(why) = plugins.device.add_fault(hardware, id, &keys, false)? {
                let diagnostics = hardware.diagnostics();
                diagnostics.warn(format_args!("the new device plugin refuses fault {id}: {why}"));
            }
        }
        Ok(plugins)
    }

    fn note_failure(&mut self, what: &str, error: &PluginError) {
        self.hardware.tape().output(|| Output::Crash);
        let (kind, label) =
            (error.kind, &self.programs.spec().plugin(error.kind, error.position).label);
        let diagnostics = self.hardware.diagnostics();
        diagnostics.note_crash(format_args!("the {kind} plugin `{label}` {what}: {error}"));
    }
}
