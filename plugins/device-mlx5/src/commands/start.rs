//! What a driver asks before anything else.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::{query_adapter_out, query_adapter_param_block, query_issi_out, set_issi_in};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::config::{BOARD_ID, IEEE_VENDOR_ID};
use crate::objects::pages::Pages;
use crate::objects::port::Port;
use crate::objects::vxlan::VxlanPorts;

/// The revision of the command set in which shared receive queues are RMPs.
const ISSI: u16 = 1;

/// For the steps of start-up at which hardware has work to do, and we have none.
pub fn acknowledge(_: &mut dyn Host, _: &mut Command) -> Result {
    Ok(())
}

/// Zeros say that the port is in no bond. UCX asks whatever the capabilities say.
pub use acknowledge as query_lag;

pub fn initialize(
    pages: &mut Pages,
    port: &mut Port,
    vxlan_ports: &VxlanPorts,
    host: &mut dyn Host,
    _: &mut Command,
) -> Result {
    vxlan_ports.apply(host);
    pages.start()?;
    // An Ethernet port waits for its netdev.
    port.subnet().is_some().then(|| port.enable(host, true));
    Ok(())
}

pub fn query_issi(_: &mut dyn Host, command: &mut Command) -> Result {
    query_issi_out::CURRENT_ISSI.set(&mut command.output, ISSI);
    query_issi_out::SUPPORTED_ISSI_DW0.set(&mut command.output, 1 << ISSI);
    Ok(())
}

pub fn set_issi(_: &mut dyn Host, command: &mut Command) -> Result {
    let issi = set_issi_in::CURRENT_ISSI.get(&command.input);
    ensure!(issi == ISSI, BadParameter, "ISSI {issi} is not supported");
    Ok(())
}

pub fn query_adapter(_: &mut dyn Host, command: &mut Command) -> Result {
    let adapter = query_adapter_out::QUERY_ADAPTER_STRUCT.of_mut(&mut command.output);
    query_adapter_param_block::IEEE_VENDOR_ID.set(adapter, IEEE_VENDOR_ID);
    *query_adapter_param_block::VSD_CONTD_PSID.of_mut(adapter) = *BOARD_ID;
    Ok(())
}
