//! Asynchronous events: those of a queue pair that breaks, and those that a fault rule makes up.

use firmware::bail;
use firmware::error::{Refusal, Result};
use firmware::fault::Raised;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::{Alarm, QpState};

use crate::base::number::Qpn;
use crate::roce::objects::cqs::Cqs;
use crate::roce::objects::eqs::Eqs;
use crate::roce::objects::queues::Queues;
use crate::roce::ring::cursor::Broken;
use crate::roce::ring::event::Event;

/// For a failure of an existing queue pair that no completion can report.
pub fn fail(eqs: &mut Eqs, host: &mut dyn Host, qpn: Qpn) {
    if host.qp_state(qpn.0) != QpState::Error {
        host.set_qp_state(qpn.0, QpState::Error);
        eqs.announce(host, Event::Qp(qpn, Alarm::Fatal));
    }
}

/// As [`fail`], where the driver is to blame.
pub fn blame(eqs: &mut Eqs, host: &mut dyn Host, qpn: Qpn, (rule, cause): Broken) {
    host.report(rule, &format!("{qpn}: {cause}"));
    fail(eqs, host, qpn);
}

/// The object also gets into the state that the event speaks of.
pub fn raise(
    queues: &mut Queues,
    cqs: &mut Cqs,
    eqs: &mut Eqs,
    host: &mut dyn Host,
    event: Raised,
    number: u32,
) -> Result {
    let event = match event {
        Raised::CqError => return cqs.break_down(host, eqs, number.into()),
        Raised::SrqLimit => {
            queues.srqs.get_mut(number.into())?.limit = 0;
            Event::SrqLimit(number.into())
        }
        Raised::Qp(alarm) => {
            let qpn = queues.qps.known(number)?;
            if !matches!(alarm, Alarm::Established | Alarm::LastEntry) {
                host.set_qp_state(qpn.0, QpState::Error);
            }
            Event::Qp(qpn, alarm)
        }
        _ => bail!(Refusal::BadParameter, "hns has no event {event:?}"),
    };
    eqs.announce(host, event);
    Ok(())
}
