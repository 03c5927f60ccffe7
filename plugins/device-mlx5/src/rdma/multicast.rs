//! Which datagram queue pairs receive what is sent to a multicast address.

use std::collections::BTreeMap;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::{IpAddress, Service};

use crate::command::Command;
use crate::error::{Refusal::*, Result, ensure, granted};
use crate::layout::attach_to_mcg_in;
use crate::limits;
use crate::nic::Nic;
use crate::number::Qpn;
use crate::port::gid;

#[derive(Default)]
pub struct Groups(BTreeMap<IpAddress, Vec<u32>>);

impl Groups {
    fn members(&self, group: IpAddress) -> Vec<u32> {
        self.0.get(&group).cloned().unwrap_or_default()
    }

    fn leave(&mut self, host: &mut dyn Host, group: IpAddress, qpn: Qpn) {
        let Some(members) = self.0.get_mut(&group) else { return };
        members.retain(|&member| member != qpn.0);
        host.set_members(group, members);
        if members.is_empty() {
            self.0.remove(&group);
        }
    }

    pub fn discard(&self, host: &mut dyn Host) {
        for &group in self.0.keys() {
            host.set_members(group, &[]);
        }
    }
}

fn group(command: &Command) -> IpAddress {
    gid::ip_address(attach_to_mcg_in::MULTICAST_GID.of(&command.input))
}

pub fn attach(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let (qpn, group) = (command.object(), group(command));
    ensure!(nic.qps.get(qpn)?.service == Service::Datagram, BadParameter, "{qpn} is not UD");
    let mut members = nic.multicast.members(group);
    if members.contains(&qpn.0) {
        return Ok(());
    }
    let groups = nic.multicast.0.len() + usize::from(members.is_empty());
    ensure!(groups <= 1 << limits::LOG_MULTICAST_GROUPS, LimitExceeded, "too many groups");
    ensure!(members.len() < limits::GROUP_MEMBERS as usize, LimitExceeded, "the group is full");
    members.push(qpn.0);
    granted(host.set_members(group, &members))?;
    nic.multicast.0.insert(group, members);
    Ok(())
}

pub fn detach(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let (qpn, group): (Qpn, _) = (command.object(), group(command));
    ensure!(nic.multicast.members(group).contains(&qpn.0), BadParameter, "{qpn} is no member");
    nic.multicast.leave(host, group, qpn);
    Ok(())
}

pub fn leave_all(nic: &mut Nic, host: &mut dyn Host, qpn: Qpn) {
    let joined = nic.multicast.0.iter().filter(|(_, members)| members.contains(&qpn.0));
    for group in joined.map(|(&group, _)| group).collect::<Vec<_>>() {
        nic.multicast.leave(host, group, qpn);
    }
}
