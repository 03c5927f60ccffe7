//! The UDP ports that mean VXLAN.

use std::collections::BTreeSet;

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use wasmnic_plugin::device::Host;

use crate::base::limits;

/// Hardware has it from the start. Linux adds it once, and deletes it after any number of resets.
const STANDARD_PORT: u16 = 4789;

#[derive(Default)]
pub struct VxlanPorts(BTreeSet<u16>);

impl VxlanPorts {
    pub fn apply(&self, host: &mut dyn Host) {
        host.set_vxlan_ports(&Vec::from_iter(self.0.iter().copied().chain([STANDARD_PORT])));
    }

    pub fn add(&mut self, host: &mut dyn Host, port: u16) -> Result {
        ensure!(self.0.len() < limits::VXLAN_PORTS.into(), LimitExceeded, "too many VXLAN ports");
        self.0.insert(port);
        self.apply(host);
        Ok(())
    }

    pub fn remove(&mut self, host: &mut dyn Host, port: u16) -> Result {
        let is_known = self.0.remove(&port) || port == STANDARD_PORT;
        ensure!(is_known, BadResource, "port {port} was not added");
        self.apply(host);
        Ok(())
    }
}
