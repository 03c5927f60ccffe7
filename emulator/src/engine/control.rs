//! Looking into a running engine, and making it fail on request. One lock is held at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::{Mutex, MutexGuard};

use super::network::{Engine, is_frame};
use super::setup;
use crate::base::ids::{NicId, PortId, nanos};
use crate::base::limits;
use crate::base::record::Record;
use crate::base::trace::Tracer;
use crate::fault::{Rule, RuleKeys, WireFault};
use crate::journal::entry::{Input, NicInput, Output};
use crate::nic::Nic;
use crate::plugin::{NicSpec, PluginError};
use crate::switch::Observer;

/// A capture's comment on a frame that `insert_frame` has sent.
pub(super) const INSERTED: &str = "injected";

impl Engine {
    /// Shows every frame to `observer`, also one that a NIC sends to itself.
    pub fn on_frame(&self, observer: Option<Observer>) {
        self.switch.lock().on_frame(observer);
    }

    /// Gives `tracer` a record for each command, work request, completion, event and packet.
    pub fn on_trace(&self, tracer: Option<Arc<dyn Fn(Record) + Send + Sync>>) {
        let tracer = tracer.map(Tracer);
        self.each_nic().for_each(|mut nic| nic.diagnostics().set_tracer(tracer.clone()));
        self.switch.lock().on_trace(tracer);
    }

    pub fn find_nic(&self, name: &str) -> Result<NicId> {
        let port = self.switch.lock().find(name);
        port.and_then(|port| self.nic_at(port)).with_context(|| format!("there is no NIC `{name}`"))
    }

    fn find_port(&self, name: &str) -> Result<PortId> {
        self.switch.lock().find(name).with_context(|| format!("there is no NIC or port `{name}`"))
    }

    fn each_nic(&self) -> impl Iterator<Item = MutexGuard<'_, Nic>> {
        self.nics.iter().map(Mutex::lock)
    }

    pub fn nics(&self) -> Vec<Record> {
        self.each_nic().map(|mut nic| nic.describe()).collect()
    }

    /// The switch's side of each NIC and outside port, and then the ports between switches.
    pub fn ports(&self) -> Vec<Record> {
        self.switch.lock().describe()
    }

    /// The causes of the plugins' crashes that no fault asked for: the first few of each NIC.
    pub fn crashes(&self) -> Vec<String> {
        self.each_nic().flat_map(|mut nic| nic.diagnostics().crashes().to_vec()).collect()
    }

    /// Since the NIC's last reset.
    pub fn counters(&self, nic: NicId) -> Record {
        self.nic(nic).counters()
    }

    /// What the driver checker has reported, oldest first.
    pub fn findings(&self) -> Vec<Record> {
        self.each_nic().flat_map(|mut nic| nic.diagnostics().findings().to_vec()).collect()
    }

    pub fn set_link(&self, name: &str, is_up: bool) -> Result<()> {
        let port = self.find_port(name)?;
        let _turn = self.tape.input(0, || Input::SetLink { port: port.0 as u32, is_up });
        self.switch.lock().set_link(port, is_up);
        Ok(())
    }

    /// Sends a frame as if the NIC or port of this name had. False means that its destination has
    /// no room yet.
    pub fn insert_frame(&self, name: &str, now: Duration, frame: &[u8]) -> Result<bool> {
        ensure!(is_frame(frame), "frames have 14 to {} bytes", limits::FRAME_BYTES);
        let port = self.switch.lock().find_sender(name);
        let port = port.with_context(|| format!("there is no NIC or port `{name}`"))?;
        let _turn = self.tape.input(nanos(now), || Input::Tend);
        let mut switch = self.switch.lock();
        switch.advance(nanos(now));
        let has_room = switch.has_credit(port, frame);
        if has_room {
            let input = || Input::InsertFrame { port: port.0 as u32, bytes: frame.to_vec().into() };
            self.tape.note(nanos(now), input);
            switch.insert(port, frame, INSERTED);
        }
        Ok(has_room)
    }

    /// Returns the rule's id. With the key `nic` it is a device fault, and otherwise a wire fault.
    pub fn add_fault(&self, now: Duration, given: &[(String, String)]) -> Result<u32> {
        let mut ids = self.faults.lock();
        ensure!(ids.in_use.len() < limits::FAULTS, "over the limit of {} rules", limits::FAULTS);
        let (id, mut keys) = (ids.last + 1, RuleKeys::new(given)?);
        let rule = Rule::parse(id, &mut keys)?;
        let nic = keys.text("nic").map(|name| self.find_nic(&name).context("`nic` is wrong"));
        let nic = nic.transpose()?;
        self.disturb(
            nic,
            now,
            || Input::AddFault { keys: given.into() },
            |nic| {
                let added = match nic {
                    Some(nic) => nic.add_fault(now, rule, keys.rest()),
                    None => {
                        let fault = WireFault::parse(keys, self.link_layer());
                        fault.and_then(|fault| self.switch.lock().add_fault(rule, fault))
                    }
                };
                self.tape.output(|| Output::Answer(added.is_ok().into()));
                added
            },
        )?;
        ids.last = id;
        ids.in_use.insert(id, nic);
        Ok(id)
    }

    pub fn remove_fault(&self, now: Duration, id: u32) -> Result<()> {
        let mut ids = self.faults.lock();
        let owner = ids.in_use.remove(&id).with_context(|| format!("there is no fault {id}"))?;
        self.disturb(
            owner,
            now,
            || Input::RemoveFault { id },
            |nic| match nic {
                Some(nic) => nic.remove_fault(now, id),
                None => self.switch.lock().remove_fault(id),
            },
        );
        Ok(())
    }

    pub fn faults(&self) -> Vec<Record> {
        let mut rules = Vec::from_iter(self.switch.lock().rules().map(Rule::describe));
        self.each_nic().for_each(|mut nic| rules.extend(nic.rules().map(Rule::describe)));
        rules.sort_by_key(|rule| rule.number("id"));
        rules
    }

    /// Replaces the NIC's plugins, which its driver sees as a crash and restart of the firmware.
    /// The old ones run on while the new ones are compiled, and for good if those do not fit.
    pub fn reload(&self, id: NicId, spec: NicSpec) -> Result<(), PluginError> {
        let stored = setup::store_nic(&spec);
        let programs = self.compile(spec)?;
        let function = programs.try_out()?;
        let input = || Input::Nic(id.0 as u32, NicInput::Reload(stored));
        self.disturb(Some(id), Duration::ZERO, input, |nic| {
            nic.map_or(Ok(()), |nic| nic.reload(programs, &function))
        })
    }

    /// Acts on a NIC in a way that may give it work, or with none on the switch.
    fn disturb<T>(
        &self,
        id: Option<NicId>,
        now: Duration,
        input: impl FnOnce() -> Input,
        action: impl FnOnce(Option<&mut Nic>) -> T,
    ) -> T {
        let mut nic = id.map(|id| self.nic(id));
        let _turn = self.tape.input(nanos(now), input);
        let result = action(nic.as_deref_mut());
        id.inspect(|id| self.switch.lock().stir(self.nic_ports[id.0]));
        result
    }

    /// The time spent in plugins and in calling them since the last call, which starts the count.
    pub fn take_plugin_time(&self) -> Duration {
        let take =
            |mut nic: MutexGuard<Nic>| nic.diagnostics().plugin_time().replace(Duration::ZERO);
        self.each_nic().filter_map(take).sum()
    }
}
