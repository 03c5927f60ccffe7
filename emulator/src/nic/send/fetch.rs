//! After a doorbell, the device decodes work entries, and they start in order.

use crate::hardware::Hardware;
use crate::hardware::queues::LocalRequest;
use crate::plugin::{Blame, Device, PluginError, PluginKind};
use crate::wit::device::Demand;

/// Requests that the device or the engine carries out itself, such as loading a key.
const LOCAL_REQUESTS_PER_ROUND: usize = 64;
/// No further one starts once they have read this much of their lists.
const LIST_BYTES_PER_ROUND: u64 = 256 << 10;

#[inline]
pub fn fetch_requests(
    hardware: &mut Box<Hardware>,
    device: &mut Device,
    demands: &mut Vec<Demand>,
) -> Result<(), PluginError> {
    hardware.demand_requests(demands);
    if demands.is_empty() {
        return Ok(());
    }
    let batch = device.fetch_requests(hardware, demands)?;
    hardware.accept_requests(demands, &batch).blame(PluginKind::Device)
}

#[inline]
pub fn start_requests(
    hardware: &mut Box<Hardware>,
    device: &mut Device,
) -> Result<(), PluginError> {
    let enough = device.bytes_read() + LIST_BYTES_PER_ROUND;
    for _ in 0..LOCAL_REQUESTS_PER_ROUND {
        let Some((qp, request)) = hardware.start_requests() else { break };
        let status = match request {
            LocalRequest::Execute { tag } => device.execute(hardware, qp.0, tag)?,
            LocalRequest::End(status) => status,
        };
        hardware.end_local_request(qp, status);
        if device.bytes_read() >= enough {
            break;
        }
    }
    Ok(())
}
