//! The doorbells that programs ring. Each counts only in the page of its own queue's UAR.

use wasmnic_plugin::device::Host;

use crate::base::map::Doorbell;
use crate::base::number::Uarn;
use crate::objects::Function;

pub fn ring(
    function: &mut Function,
    host: &mut dyn Host,
    uar: Uarn,
    doorbell: Doorbell,
    value: u32,
) {
    if try_to_ring(function, host, uar, doorbell, value).is_none() {
        log::warn!("ignored the doorbell {doorbell:?}: {uar} has no such queue");
    }
}

fn try_to_ring(
    function: &mut Function,
    host: &mut dyn Host,
    uar: Uarn,
    doorbell: Doorbell,
    value: u32,
) -> Option<()> {
    match doorbell {
        Doorbell::Send(number) => {
            let qp = function.qps.get_mut(number).ok().filter(|qp| qp.uar == uar)?;
            qp.sends.ring_doorbell(host, value, format_args!("the send queue of {number}"));
            host.ring(number.0);
        }
        Doorbell::Receive(number) => {
            let qp = function.qps.get_mut(number).ok().filter(|qp| qp.uar == uar)?;
            qp.receives.ring_doorbell(host, value, format_args!("the receive queue of {number}"));
        }
        Doorbell::Cq(number) => {
            let cq = function.cqs.get_mut(number).ok().filter(|cq| cq.uar == uar)?;
            cq.ring_doorbell(&value.to_le_bytes());
            function.announce(host, number);
        }
    }
    Some(())
}
