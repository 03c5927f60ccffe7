//! Which datagram queue pairs receive what is sent to a multicast address.

use std::collections::BTreeMap;

use firmware::ensure;
use firmware::error::{Refusal::*, Result, granted};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::IpAddress;

use crate::base::limits;
use crate::base::number::Qpn;

#[derive(Default)]
pub struct Groups(BTreeMap<IpAddress, Vec<u32>>);

impl Groups {
    pub fn attach(&mut self, host: &mut dyn Host, group: IpAddress, qpn: Qpn) -> Result {
        let mut members = self.0.get(&group).cloned().unwrap_or_default();
        if members.contains(&qpn.0) {
            return Ok(());
        }
        let groups = self.0.len() + usize::from(members.is_empty());
        ensure!(groups <= 1 << limits::LOG_MULTICAST_GROUPS, LimitExceeded, "too many groups");
        ensure!(members.len() < limits::GROUP_MEMBERS as usize, LimitExceeded, "the group is full");
        members.push(qpn.0);
        granted(host.set_members(group, &members))?;
        self.0.insert(group, members);
        Ok(())
    }

    pub fn detach(&mut self, host: &mut dyn Host, group: IpAddress, qpn: Qpn) -> Result {
        let is_member = self.0.get(&group).is_some_and(|members| members.contains(&qpn.0));
        ensure!(is_member, BadParameter, "{qpn} is no member");
        self.leave(host, group, qpn);
        Ok(())
    }

    pub fn leave_all(&mut self, host: &mut dyn Host, qpn: Qpn) {
        let joined = self.0.iter().filter(|(_, members)| members.contains(&qpn.0));
        for group in joined.map(|(&group, _)| group).collect::<Vec<_>>() {
            self.leave(host, group, qpn);
        }
    }

    fn leave(&mut self, host: &mut dyn Host, group: IpAddress, qpn: Qpn) {
        let Some(members) = self.0.get_mut(&group) else { return };
        members.retain(|&member| member != qpn.0);
        host.set_members(group, members);
        if members.is_empty() {
            self.0.remove(&group);
        }
    }

    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.0.pop_last().map(|(group, _)| host.set_members(group, &[])).is_some()
    }
}
