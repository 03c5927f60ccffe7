//! The NIC on an InfiniBand subnet: its link, its agents, and what their changes mean for its work.

use anyhow::{Context, Result, ensure};
use wasmnic_spec::infiniband::SUBNET_QP;
use wasmnic_spec::roce::bth;

use super::hardware::Hardware;
use crate::base::record::Record;
use crate::hardware::inbound::{Opcodes, Packet};
use crate::net::{Frame, LinkLayer, decode, infiniband};
use crate::subnet::{Adapter, Count, Mad};
use crate::wit::DropCause;
use crate::wit::device::Event;
use crate::wit::subnet::{Change, Identity};

impl Hardware {
    /// An error here is the device's fault.
    pub fn start_agents(&mut self, identity: Identity) -> Result<()> {
        ensure!(self.port.link_layer() == LinkLayer::Infiniband, "its port is not InfiniBand");
        self.port.adapter = Some(Box::new(Adapter::new(identity, self.diagnostics.nic())));
        self.retrainings = self.retrainings.wrapping_add(1);
        Ok(())
    }

    pub fn adapter(&mut self) -> Result<&mut Adapter> {
        self.port.adapter.as_deref_mut().context("it has started no agents")
    }

    pub fn answer_driver(&mut self, mut mad: Mad, checks_key: bool) -> Result<Option<Mad>> {
        let adapter = self.port.adapter.as_mut().context("it has started no agents")?;
        self.diagnostics.trace(self.now, "datagram", || decode::decode_datagram(&mad));
        let answer = adapter.answer(&mut mad, checks_key, &mut self.counters.link().subnet);
        self.diagnostics.trace(self.now, "datagram", || {
            answer.map_or(Record::of("ignored", "wrong M_Key"), |()| decode::decode_datagram(&mad))
        });
        self.follow_agent();
        Ok(answer.map(|()| mad))
    }

    /// Nothing if this end keeps the link down. With a new number, it wants the link trained anew.
    #[inline]
    pub fn link_offer(&self) -> Option<u32> {
        let adapter = self.port.adapter.as_ref()?;
        (self.port.is_enabled() && !adapter.is_disabled()).then_some(self.retrainings)
    }

    #[inline]
    pub fn follow_training(&mut self, training: Option<u32>) {
        if let Some(adapter) = &mut self.port.adapter {
            self.counters
                .link()
                .subnet
                .add(Count::LinkDowned, adapter.follow_link(training).into());
            self.follow_agent();
        }
    }

    /// Gives the frame back unless it is a sound packet for this port.
    #[inline]
    pub(super) fn look_at_infiniband(
        &mut self,
        frame: Frame,
        opcodes: &Opcodes,
    ) -> Result<Packet, Frame> {
        let adapter = self.port.adapter.as_ref();
        let Some(adapter) = adapter.filter(|it| frame.stays_inside() || it.takes_from_link(&frame))
        else {
            return Err(self.drop_frame(DropCause::PortDisabled, frame));
        };
        let is_in_its_lane = |packet: &Packet| {
            let is_for_subnet = bth::DESTINATION_QP.get(packet.header()) == SUBNET_QP;
            is_for_subnet == infiniband::is_for_management(packet.frame())
        };
        let (cause, frame) = match Packet::of_infiniband(frame, opcodes) {
            Ok(it) if !is_in_its_lane(&it) => (DropCause::WrongService, it.into_frame()),
            Ok(it) if !adapter.is_addressed_by(it.frame()) => {
                (DropCause::WrongPeer, it.into_frame())
            }
            Ok(packet) => return Ok(packet),
            Err(frame) => (DropCause::Malformed, frame),
        };
        self.counters.link().subnet.add(Count::ReceiveErrors, 1);
        Err(self.drop_frame(cause, frame))
    }

    /// Returns whether the agent has taken the packet.
    #[cold]
    pub(super) fn serve_subnet(&mut self, packet: &[u8]) -> bool {
        let is_taken = self.port.adapter.as_mut().is_some_and(|adapter| adapter.serve(packet));
        self.follow_agent();
        is_taken
    }

    fn follow_agent(&mut self) {
        let Some(adapter) = &mut self.port.adapter else { return };
        self.retrainings = self.retrainings.wrapping_add(adapter.take_retraining().into());
        for change in adapter.take_changes() {
            if change == Change::Partitions {
                self.follow_partitions();
            }
            self.reports.raise(Event::Subnet(change));
        }
    }

    fn follow_partitions(&mut self) {
        let Some(adapter) = &self.port.adapter else { return };
        for qp in self.qps.values_mut() {
            if qp.set_partition(adapter.partition(qp.settings().partition_index))
                && let Some(update) = qp.update().filter(|_| qp.state().receives())
            {
                self.briefing.tell(update);
            }
        }
    }
}
