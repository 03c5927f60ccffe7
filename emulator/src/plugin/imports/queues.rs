//! A device's queues, and the congestion control that paces them.

use wasmtime::{Result, ensure};

use super::checks::QP_NUMBERS;
use crate::base::ids::{Qpn, QueueId};
use crate::net::Ip;
use crate::plugin::sandbox::Sandbox;
use crate::wit::{IpAddress, QpState, Service, queue_pairs, receive_queues, tuning};

impl queue_pairs::Host for Sandbox {
    fn create(&mut self, qp: u32, service: Service) -> Result<bool> {
        ensure!(qp < QP_NUMBERS, "{} has more than 24 bits", Qpn(qp));
        ensure!(self.existing(qp).is_err(), "it created {} twice", Qpn(qp));
        Ok(self.hardware.create_qp(Qpn(qp), service))
    }

    fn configure(&mut self, qp: u32, settings: queue_pairs::Settings) -> Result<()> {
        self.ensure_room_for_event()?;
        self.algorithm(settings.congestion.algorithm)?;
        let checked = settings.path.map_or(Ok(()), |path| self.hardware.check_path(&path));
        checked.map_err(wasmtime::Error::from_anyhow)?;
        self.hardware.configure_qp(self.existing(qp)?, settings);
        Ok(())
    }

    fn set_state(&mut self, qp: u32, state: QpState) -> Result<()> {
        self.ensure_room_for_event()?;
        self.hardware.set_qp_state(self.existing(qp)?, state);
        Ok(())
    }

    fn state(&mut self, qp: u32) -> Result<QpState> {
        Ok(self.qp(qp)?.state())
    }

    fn query(&mut self, qp: u32) -> Result<()> {
        self.ensure_room_for_event()?;
        let qp = self.existing(qp)?;
        self.hardware.reports().query(qp);
        Ok(())
    }

    fn ring(&mut self, qp: u32) -> Result<()> {
        self.ensure_room_for_event()?;
        ensure!(qp < QP_NUMBERS && self.hardware.ring(Qpn(qp)), "no {}", Qpn(qp));
        Ok(())
    }

    fn pause(&mut self, qp: u32) -> Result<Option<u32>> {
        self.ensure_room_for_event()?;
        Ok(self.hardware.pause(self.existing(qp)?))
    }

    fn go_on(&mut self, qp: u32) -> Result<()> {
        self.hardware.go_on(self.existing(qp)?);
        Ok(())
    }

    fn destroy(&mut self, qp: u32) -> Result<()> {
        self.hardware.destroy_qp(self.existing(qp)?);
        Ok(())
    }

    fn set_known(&mut self, protection_domain: u32, peer: IpAddress, known: bool) -> Result<bool> {
        Ok(self.hardware.known_peers().set(protection_domain, Ip::from(peer), known))
    }

    fn set_members(&mut self, group: IpAddress, members: Vec<u32>) -> Result<bool> {
        Ok(self
            .hardware
            .port()
            .set_members(Ip::from(group), members.into_iter().map(Qpn).collect()))
    }
}

impl receive_queues::Host for Sandbox {
    fn put(&mut self, queue: u32, settings: receive_queues::ReceiveQueue) -> Result<bool> {
        Ok(self.hardware.put_receive_queue(QueueId(queue), settings))
    }

    fn set_packing(&mut self, queue: u32, packing: receive_queues::Packing) -> Result<()> {
        self.hardware.set_packing(QueueId(queue), packing).map_err(wasmtime::Error::from_anyhow)
    }

    fn remove(&mut self, queue: u32) -> Result<()> {
        self.hardware.remove_receive_queue(QueueId(queue));
        Ok(())
    }
}

impl tuning::Host for Sandbox {
    fn algorithms(&mut self) -> Result<Vec<String>> {
        Ok(self.hardware.congestion().algorithms().iter().map(|it| it.name().into()).collect())
    }

    fn get(&mut self, algorithm: u8, knob: String) -> Result<Option<u32>> {
        Ok(self.algorithm(algorithm)?.knob(&knob))
    }

    fn set(&mut self, algorithm: u8, knob: String, value: u32) -> Result<bool> {
        self.ensure_room_for_event()?;
        Ok(self.algorithm(algorithm)?.turn_knob(&knob, value))
    }
}
