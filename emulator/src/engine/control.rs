//! Looking into a running engine, and making it fail on request.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Engine, NicId, is_frame, nanos};
use crate::fault::{Rule, RuleKeys, Trigger, WireFault};
use crate::limits;
use crate::nic::{Nic, NicSpec, Page};
use crate::plugin::PluginError;
use crate::record::Record;
use crate::switch::{Observer, PortId};
use crate::trace::Tracer;

impl Engine {
    /// Shows every frame to `observer`, also one that a NIC sends to itself.
    pub fn on_frame(&mut self, observer: Option<Observer>) {
        self.switch.observer = observer;
    }

    /// Gives `tracer` a record for each command, work request, completion, event and packet.
    pub fn on_trace(&mut self, tracer: Option<Arc<dyn Fn(Record) + Send + Sync>>) {
        self.switch.tracer = tracer.map(Tracer);
        for nic in &mut self.nics {
            nic.debugging().tracer.clone_from(&self.switch.tracer);
        }
    }

    pub fn find_nic(&self, name: &str) -> Result<NicId> {
        let position = self.nics.iter().position(|nic| nic.name() == name);
        position.map(NicId).with_context(|| format!("there is no NIC `{name}`"))
    }

    fn find_port(&self, name: &str) -> Result<PortId> {
        self.switch.find(name).with_context(|| format!("there is no NIC or port `{name}`"))
    }

    pub fn nics(&self) -> Vec<Record> {
        self.nics.iter().map(Nic::describe).collect()
    }

    /// The switch's side of each NIC and outside port.
    pub fn ports(&self) -> Vec<Record> {
        self.switch.describe()
    }

    /// All kinds of object that the NIC can have, or the one that is asked for.
    pub fn object_kinds(
        &mut self,
        nic: NicId,
        now: Duration,
        only: Option<&str>,
    ) -> Result<Vec<String>> {
        let all = self.nics[nic.0].object_kinds(nanos(now))?;
        let Some(only) = only.map(str::to_lowercase) else { return Ok(all) };
        ensure!(all.contains(&only), "there is no kind `{only}`; the kinds are {}", all.join(", "));
        Ok(vec![only])
    }

    /// The objects of a kind whose numbers are `first` or more, a page at a time.
    pub fn objects(&mut self, nic: NicId, now: Duration, kind: &str, first: u32) -> Result<Page> {
        self.nics[nic.0].objects(nanos(now), kind, first)
    }

    /// The causes of the plugins' crashes that no fault asked for: the first few of each NIC.
    pub fn crashes(&self) -> Vec<String> {
        self.nics.iter().flat_map(Nic::crashes).cloned().collect()
    }

    /// Lifts the limit on what plugins may log, for the NICs that are added from now on.
    pub fn keep_whole_log(&mut self) {
        self.runtime.keeps_whole_log = true;
    }

    /// Since the NIC's last reset.
    pub fn counters(&self, nic: NicId) -> Record {
        self.nics[nic.0].counters()
    }

    /// What the driver checker has reported, oldest first.
    pub fn findings(&mut self) -> Vec<Record> {
        self.nics.iter_mut().flat_map(|nic| nic.debugging().findings.clone()).collect()
    }

    pub fn set_link(&mut self, name: &str, up: bool) -> Result<()> {
        self.switch.set_link(self.find_port(name)?, up);
        Ok(())
    }

    /// Sends a frame as if the NIC or port of this name had.
    pub fn insert_frame(&mut self, name: &str, now: Duration, frame: &[u8]) -> Result<()> {
        ensure!(is_frame(frame), "frames have 14 to {} bytes", limits::FRAME_BYTES);
        self.switch.advance(nanos(now));
        self.switch.insert(self.find_port(name)?, frame, "injected");
        Ok(())
    }

    /// Returns the rule's id. With the key `nic` it is a device fault, and otherwise a wire fault.
    pub fn add_fault(&mut self, now: Duration, keys: &[(String, String)]) -> Result<u32> {
        ensure!(
            self.rules().count() < limits::FAULTS,
            "over the limit of {} rules",
            limits::FAULTS
        );
        let (id, mut keys) = (self.last_fault + 1, RuleKeys::new(keys)?);
        let rule = Rule { id, text: keys.summary(), trigger: Trigger::parse(&mut keys)? };
        match keys.text("nic") {
            Some(name) => {
                let NicId(nic) = self.find_nic(&name).context("`nic` is wrong")?;
                self.nics[nic].add_fault(nanos(now), rule, keys.rest())?;
            }
            None => self.switch.add_fault(rule, WireFault::parse(keys)?)?,
        }
        self.last_fault = id;
        Ok(id)
    }

    pub fn remove_fault(&mut self, now: Duration, id: u32) -> Result<()> {
        ensure!(self.rules().any(|rule| rule.id == id), "there is no fault {id}");
        self.switch.faults.retain(|(rule, _)| rule.id != id);
        self.nics.iter_mut().for_each(|nic| nic.remove_fault(nanos(now), id));
        Ok(())
    }

    pub fn faults(&self) -> Vec<Record> {
        let mut rules = Vec::from_iter(self.rules());
        rules.sort_by_key(|rule| rule.id);
        rules.into_iter().map(Rule::describe).collect()
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        let on_the_wire = self.switch.faults.iter().map(|(rule, _)| rule);
        on_the_wire.chain(self.nics.iter().flat_map(Nic::rules))
    }

    /// Returns a function that compiles plugins without the engine, so that [`Self::reload`] then
    /// holds nobody up.
    pub fn precompiler(&self) -> impl FnOnce(&NicSpec) -> Result<(), PluginError> + use<> {
        let runtime = self.runtime.clone();
        move |spec| Nic::try_out(spec, &runtime).map(drop)
    }

    /// Replaces the NIC's plugins, which its driver sees as a crash and restart of the firmware.
    /// If the new ones do not fit, the old ones run on.
    pub fn reload(&mut self, nic: NicId, spec: NicSpec) -> Result<(), PluginError> {
        self.nics[nic.0].reload(spec, &self.runtime, &mut self.switch)
    }

    /// The time spent in plugins and in calling them since the last call, which starts the count.
    pub fn take_plugin_time(&mut self) -> Duration {
        let nics = self.nics.iter_mut();
        nics.filter_map(|nic| nic.debugging().plugin_time.replace(Duration::ZERO)).sum()
    }
}
