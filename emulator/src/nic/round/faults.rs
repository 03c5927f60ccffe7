//! Faults in the device, whose plugin says what a rule's keys mean.

use std::time::Duration;

use anyhow::{Context, Error, Result};

use super::function::Nic;
use crate::fault::Rule;
use crate::wit::Parameter;
use crate::wit::debugging::Timing;

impl Nic {
    pub(crate) fn rules(&mut self) -> impl Iterator<Item = &Rule> {
        self.hardware.faults().rules()
    }

    pub(crate) fn add_fault(
        &mut self,
        now: Duration,
        rule: Rule,
        keys: Vec<(String, String)>,
    ) -> Result<()> {
        let keys = Vec::from_iter(keys.into_iter().map(|(name, value)| Parameter { name, value }));
        let answer = self.with_plugins(now, |plugins, hardware| {
            plugins.device.add_fault(hardware, rule.id(), &keys, rule.is_unconditional())
        });
        let timing = answer.context("the device plugin has crashed")?.map_err(Error::msg)?;
        let id = rule.id();
        self.hardware.faults().add(rule, keys, timing);
        if timing == Timing::Immediate {
            self.hardware.fires(id);
        }
        Ok(())
    }

    pub(crate) fn remove_fault(&mut self, now: Duration, id: u32) {
        self.hardware.faults().remove(id);
        self.with_plugins(now, |plugins, hardware| plugins.device.remove_fault(hardware, id));
        if self.hardware.faults().vanished_by == Some(id) {
            self.restart(true);
        }
    }

    /// If so, even its config space reads as all ones.
    pub fn has_vanished(&mut self) -> bool {
        self.hardware.faults().vanished_by.is_some()
    }
}
