//! Datagram queue pairs join multicast groups, and leave them.

use firmware::error::Result;
use mlx5_layout::attach_to_mcg_in;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::IpAddress;

use crate::base::command::Command;
use crate::objects::gids::ip_address;
use crate::objects::queues::Queues;

fn group(command: &Command) -> IpAddress {
    ip_address(attach_to_mcg_in::MULTICAST_GID.of(&command.input))
}

pub fn attach(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    queues.attach(host, group(command), command.object())
}

pub fn detach(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    queues.detach(host, group(command), command.object())
}
