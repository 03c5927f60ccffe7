//! The rules for faults in the device. The plugin matches and acts; the triggers are here, so that
//! they outlast a reset.

use crate::fault::Rule;
use crate::wit::Parameter;
use crate::wit::debugging::Timing;

#[derive(Default)]
pub struct DeviceFaults(Vec<Fault>);

struct Fault {
    rule: Rule,
    /// What each new instance of the plugin is given, while the fault waits for matches.
    keys: Option<Vec<Parameter>>,
}

impl DeviceFaults {
    pub fn add(&mut self, mut rule: Rule, keys: Vec<Parameter>, timing: Timing) {
        if timing == Timing::Immediate {
            rule.fires();
        }
        self.0.push(Fault { rule, keys: (timing == Timing::Armed).then_some(keys) });
    }

    pub fn remove(&mut self, id: u32) {
        self.0.retain(|fault| fault.rule.id() != id);
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().map(|fault| &fault.rule)
    }

    pub fn armed(&self) -> impl Iterator<Item = (u32, &Vec<Parameter>)> {
        self.0.iter().filter_map(|fault| Some((fault.rule.id(), fault.keys.as_ref()?)))
    }

    /// Counts a match.
    pub fn fires(&mut self, id: u32) -> bool {
        self.0.iter_mut().find(|fault| fault.rule.id() == id).is_some_and(|it| it.rule.fires())
    }
}
