//! No import may call a plugin, so receive entries are fetched before the packets are placed.

use crate::hardware::Hardware;
use crate::plugin::{Blame, Device, PluginError, PluginKind};
use crate::wit::device::Demand;

#[inline]
pub fn fetch_entries(
    hardware: &mut Box<Hardware>,
    device: &mut Device,
    demands: &mut Vec<Demand>,
) -> Result<(), PluginError> {
    hardware.demand_receives(demands);
    if demands.is_empty() {
        return Ok(());
    }
    let batch = device.fetch_receives(hardware, demands)?;
    hardware.accept_receives(demands, &batch).blame(PluginKind::Device)
}
