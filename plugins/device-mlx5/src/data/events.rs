//! Asynchronous events: the emulator's, and those that a fault rule makes up.

use firmware::error::Result;
use firmware::fault::Raised;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::PageFault;
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue};
use wasmnic_plugin::device::subnet::Change;
use wasmnic_plugin::types::{Alarm, QpState, Service};

use crate::base::number::Qpn;
use crate::objects::cqs::Cqs;
use crate::objects::eqs::Eqs;
use crate::objects::port::Port;
use crate::objects::qp::Drain;
use crate::objects::queues::Queues;
use crate::ring::event::{Event, PortEvent, QpEvent};

/// For a failure that no completion can report.
pub fn fail(queues: &Queues, eqs: &mut Eqs, host: &mut dyn Host, qpn: Qpn) {
    if queues.senders().get(qpn).is_ok() && host.qp_state(qpn.0) != QpState::Error {
        host.set_qp_state(qpn.0, QpState::Error);
        alarm(queues, eqs, host, qpn, Alarm::Fatal);
    }
}

pub fn alarm(queues: &Queues, eqs: &mut Eqs, host: &mut dyn Host, qpn: Qpn, alarm: Alarm) {
    let Ok(qp) = queues.senders().get(qpn) else { return };
    let event = match alarm {
        _ if qp.service() == Service::DynamicTarget => return,
        _ if qp.service() == Service::Ethernet => Event::SqFatal(qpn),
        _ => Event::Qp(qpn, alarm.into()),
    };
    eqs.broadcast(host, event);
}

pub fn drained(queues: &mut Queues, eqs: &mut Eqs, host: &mut dyn Host, qpn: Qpn) {
    if let Ok(qp) = queues.sender_mut(qpn)
        && qp.extras().drain == Some(Drain::Begun)
        && host.qp_state(qpn.0) == QpState::ReadyToSend
    {
        qp.extras_mut().drain = Some(Drain::Over);
        eqs.broadcast(host, Event::Qp(qpn, QpEvent::Drained));
    }
}

pub fn page_fault(eqs: &mut Eqs, host: &mut dyn Host, fault: PageFault) {
    let event = Event::PageFault(fault);
    if eqs.is_wanted(event) {
        eqs.broadcast(host, event);
    } else {
        host.resume(fault.ticket, false);
    }
}

/// mlx5e reads the carrier before it enables the port, and again only after this event.
pub fn link(port: &Port, eqs: &mut Eqs, host: &mut dyn Host) {
    let up = port.is_up(host);
    eqs.broadcast(host, Event::link(up));
}

pub fn subnet(eqs: &mut Eqs, host: &mut dyn Host, change: Change) {
    let event = match change {
        Change::Down => PortEvent::Down,
        Change::Initialized => PortEvent::Initialized,
        Change::Active => PortEvent::Active,
        Change::Lid => PortEvent::Lid,
        Change::Partitions => PortEvent::Partitions,
        Change::Gids => PortEvent::Guids,
        Change::Reregister => PortEvent::Reregister,
        Change::Mtu => return,
    };
    eqs.broadcast(host, Event::Port(event));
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
            queues.srq(number.into())?.arm(0);
            Event::SrqLimit(number.into())
        }
        Raised::RqFatal => {
            let settings = queues.rq(number.into())?.settings();
            let failed = ReceiveQueue { state: QueueState::Error, ..settings };
            queues.configure_receiver(host, number.into(), failed)?;
            Event::RqFatal(number.into())
        }
        Raised::DctDrained => {
            let dctn = queues.dct(number.into())?;
            host.set_qp_state(dctn.0, QpState::Error);
            Event::DctDrained(dctn)
        }
        // The driver polls for it.
        Raised::Health => return Ok(()),
        Raised::Port { up } => Event::link(up),
        Raised::Qp(alarm) => {
            let qpn = queues.senders().known(number)?;
            // The driver looks each kind of queue up by its own type of event.
            let raised = match (queues.senders().get(qpn)?.service(), alarm) {
                (Service::Ethernet, Alarm::Fatal) => Event::SqFatal(qpn),
                _ => queues.qp(qpn).map(|_| Event::Qp(qpn, alarm.into()))?,
            };
            if !matches!(alarm, Alarm::Established | Alarm::LastEntry) {
                host.set_qp_state(qpn.0, QpState::Error);
            }
            raised
        }
    };
    eqs.broadcast(host, event);
    Ok(())
}
