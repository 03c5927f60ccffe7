//! The rules for faults in the device. The plugin matches and acts; the triggers are here, so that
//! they outlast a reset.

use crate::fault::Rule;
use crate::wit::Parameter;
use crate::wit::debugging::Timing;

#[derive(Default)]
pub struct DeviceFaults {
    faults: Vec<Fault>,
    /// The rule that has made the function vanish.
    pub vanished_by: Option<u32>,
}

struct Fault {
    rule: Rule,
    /// What each new instance of the plugin is given, while the fault waits for matches.
    keys: Option<Vec<Parameter>>,
}

impl DeviceFaults {
    pub fn add(&mut self, rule: Rule, keys: Vec<Parameter>, timing: Timing) {
        self.faults.push(Fault { rule, keys: (timing == Timing::Armed).then_some(keys) });
    }

    pub fn remove(&mut self, id: u32) {
        self.faults.retain(|fault| fault.rule.id() != id);
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.faults.iter().map(|fault| &fault.rule)
    }

    pub fn armed(&self) -> impl Iterator<Item = (u32, &Vec<Parameter>)> {
        self.faults.iter().filter_map(|fault| Some((fault.rule.id(), fault.keys.as_ref()?)))
    }

    /// Counts a match, and returns the rule if it fires.
    pub fn fire(&mut self, id: u32) -> Option<&Rule> {
        let rule = &mut self.faults.iter_mut().find(|fault| fault.rule.id() == id)?.rule;
        rule.fires().then_some(rule)
    }
}
