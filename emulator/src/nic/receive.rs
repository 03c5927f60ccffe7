//! Sorts arriving frames: RoCE packets become events for the transport, and the rest is steered.

use std::ops::Range;

use wasmnic_spec::inet::ethernet;
use wasmnic_spec::roce::{self, ICRC_SIZE, Psn, bth, xrceth};

use super::access::User;
use super::held::{Held, Place};
use super::{Hardware, Link, Opcodes};
use crate::ids::{Qpn, QueueId};
use crate::net::{Frame, FramePool, Headers, Ip, IpHeader, Mac, Route, checksum, ecn};
use crate::plugin::wit::device::{self, Origin};
use crate::plugin::wit::keys::Access;
use crate::plugin::wit::queue_pairs::{Path, Receives};
use crate::plugin::wit::transport::{Event, Packets, Traits};
use crate::plugin::wit::{Alarm, DropCause, QpState};
use crate::plugin::{PluginError, Plugins};

const REPLY_HOP_LIMIT: u8 = 64;

/// The RoCE packets of this round, kept until the transport has said what to do with them.
#[derive(Default)]
pub struct Inbound {
    packets: Vec<Packet>,
    runs: Vec<Run>,
    /// The transport headers of each run, end to end.
    pub headers: Vec<u8>,
    pub held: Held,
    /// The frame just before was a middle packet with no congestion signal, and is the last one
    /// here. What was found out about it holds for those that follow it.
    is_predictable: bool,
}

pub struct Packet {
    frame: Frame,
    ip_header: Range<usize>,
    transport_header: Range<usize>,
    payload_end: usize,
    pub source: Ip,
    pub origin: Origin,
    /// Where it goes after this round, if the transport wants it kept.
    kept_at: Option<Place>,
}

/// Consecutive packets for one queue pair, which the transport sees as one event.
#[derive(Clone, Copy)]
pub struct Run {
    pub qp: Qpn,
    /// Where its receive entries come from.
    pub queue: Option<QueueId>,
    /// For XRC, that of the receive queue; absent if the queue pair may not use that queue.
    pub protection_domain: Option<u32>,
    pub takes_receive: bool,
    first: u32,
    count: u32,
}

impl Run {
    pub fn user(&self, right: Access) -> User {
        User { qp: Some(self.qp), protection_domain: self.protection_domain, right }
    }
}

impl Packet {
    pub fn ip_header(&self) -> &[u8] {
        &self.frame[self.ip_header.clone()]
    }

    #[inline]
    pub fn payload(&self) -> &[u8] {
        &self.frame[self.transport_header.end..self.payload_end]
    }

    pub fn way_back(&self) -> Option<Path> {
        let Route { ip, network, .. } = Headers::parse(&self.frame).roce(&self.frame)?;
        Some(Path {
            version: network.version(),
            source_mac: ethernet::DESTINATION.get(&self.frame),
            destination_mac: ethernet::SOURCE.get(&self.frame),
            source_ip: ip.destination.halves(),
            destination_ip: ip.source.halves(),
            vlan: self.origin.vlan,
            traffic_class: ecn::not_capable(ip.traffic_class),
            hop_limit: REPLY_HOP_LIMIT,
            flow_label: ip.flow_label,
            source_port: ip.transport.map_or(0, |udp| udp.source_port),
        })
    }

    #[inline]
    pub fn header(&self) -> &[u8] {
        &self.frame[self.transport_header.clone()]
    }

    /// Whether a frame differs from this one only in its payload's content, its ICRC, AckReq, and
    /// by one in the PSN.
    #[inline(always)]
    fn precedes(&self, frame: &[u8]) -> bool {
        let Range { start, end } = self.transport_header;
        let (same, extensions) = (..start + bth::ACK_REQUEST.byte_offset(), start + bth::SIZE..end);
        let psn = |frame: &[u8]| Psn::new(bth::PSN.get(&frame[start..]));
        frame.len() == self.frame.len()
            && frame[same] == self.frame[same]
            && psn(frame) == psn(&self.frame).plus(1)
            && (extensions.is_empty() || frame[extensions.clone()] == self.frame[extensions])
    }

    #[inline]
    fn icrc_start(&self) -> usize {
        self.payload_end + usize::from(bth::PAD_COUNT.get(self.header()))
    }
}

impl Inbound {
    #[inline]
    pub fn run(&self, id: u32) -> Option<Run> {
        self.runs.get(id as usize).copied()
    }

    #[inline]
    pub fn packets(&self, run: Run) -> &[Packet] {
        &self.packets[run.first as usize..][..run.count as usize]
    }

    pub fn hold(&mut self, run: Run) -> bool {
        let packets = &mut self.packets[run.first as usize..][..run.count as usize];
        let place = (run.qp, bth::PSN.get(packets[0].header()));
        let kept = packets[0].kept_at.is_none() && self.held.reserve(place, packets.len());
        if kept {
            packets.iter_mut().for_each(|packet| packet.kept_at = Some(place));
        }
        kept
    }

    pub fn release(&mut self, pool: &mut FramePool) {
        self.runs.clear();
        // In reverse, so that the pool hands the same buffers out in the same order again.
        for mut packet in self.packets.drain(..).rev() {
            match packet.kept_at.take() {
                Some(place) => self.held.keep(place, packet),
                None => pool.recycle(packet.frame),
            }
        }
    }
}

pub fn sort_frames(
    hardware: &mut Hardware,
    plugins: &mut Plugins,
    link: &mut Link,
) -> Result<(), PluginError> {
    for place in std::mem::take(&mut hardware.inbound.held.released) {
        for packet in hardware.inbound.held.take(place).into_iter().rev() {
            let traits = plugins.transport.opcodes.traits(packet.header());
            hardware.add_packet(place.0, packet, traits);
        }
    }
    hardware.inbound.is_predictable = false;
    while let Some(frame) = link.switch.take(link.port) {
        if hardware.port.enabled && frame.len() <= hardware.port.max_frame {
            hardware.counters.link.received(&frame);
        }
        if let Some(unwanted) = hardware.sort_frame(frame, plugins)? {
            link.switch.pool.recycle(unwanted);
        }
    }
    Ok(())
}

impl Hardware {
    /// Returns the frame if nothing wants it.
    #[inline]
    fn sort_frame(
        &mut self,
        mut frame: Frame,
        plugins: &mut Plugins,
    ) -> Result<Option<Frame>, PluginError> {
        let before = self.inbound.packets.last().filter(|_| self.inbound.is_predictable);
        if let Some(before) = before.filter(|before| before.precedes(&frame)) {
            let (ip_header, transport_header) =
                (before.ip_header.clone(), before.transport_header.clone());
            let icrc_start = before.icrc_start();
            let mut packet = Packet { frame, ip_header, transport_header, ..*before };
            if !self.check_icrc(&mut packet.frame, packet.ip_header.start..icrc_start, plugins)? {
                return Ok(Some(packet.frame));
            }
            let wanted = if self.extend_run(&packet) { Ok(()) } else { Err(DropCause::NoRoom) };
            return Ok(self.keep_if(wanted, packet));
        }
        self.inbound.is_predictable = false;
        if !self.port.enabled {
            return Ok(self.drop_frame(DropCause::PortDisabled, frame));
        }
        if frame.len() > self.port.max_frame {
            self.counters.port.too_long_to_receive += 1;
            return Ok(Some(frame));
        }
        let headers = Headers::parse(&frame);
        let Some(Route { network, ip, bth_start }) = self.as_roce(&frame, &headers) else {
            return Ok(self.steer(frame, headers));
        };

        let whole = (bth_start + bth::SIZE + ICRC_SIZE..=frame.len()).contains(&ip.claimed_end);
        if !whole || !checksum::ip_is_good(&frame, &ip) {
            return Ok(self.drop_frame(DropCause::Malformed, frame));
        }
        let icrc_start = ip.claimed_end - ICRC_SIZE;
        if !self.check_icrc(&mut frame, ip.start..icrc_start, plugins)? {
            return Ok(Some(frame));
        }

        let opcodes = &plugins.transport.opcodes;
        let header = &frame[bth_start..];
        let header_end = bth_start + opcodes.header_length(header);
        let payload_end = icrc_start - usize::from(bth::PAD_COUNT.get(header));
        if payload_end < header_end {
            return Ok(self.drop_frame(DropCause::Malformed, frame));
        }
        let packet = Packet {
            frame,
            ip_header: ip.start..ip.payload_start,
            transport_header: bth_start..header_end,
            payload_end,
            source: ip.source,
            origin: Origin { network, vlan: headers.vlan.map(|(_, tag)| tag) },
            kept_at: None,
        };
        Ok(self.admit(packet, &ip, opcodes))
    }

    #[cold]
    fn drop_frame(&mut self, cause: DropCause, frame: Frame) -> Option<Frame> {
        self.counters.drops.count(cause, 1);
        Some(frame)
    }

    /// Counts the packet as good or bad. Steering may drop a good one.
    #[inline]
    fn check_icrc(
        &mut self,
        frame: &mut [u8],
        covered: Range<usize>,
        plugins: &mut Plugins,
    ) -> Result<bool, PluginError> {
        let found = *frame[covered.end..].first_chunk().expect("the packet is whole");
        let is_good = !plugins.icrc.verify || plugins.icrc.of(&mut frame[covered])? == found;
        match is_good {
            true => self.counters.port.received.rdma.count(Mac::destination_of(frame), frame.len()),
            false => self.counters.port.bad_icrc += 1,
        }
        Ok(is_good && self.steering.admits_received(frame, &mut self.counters))
    }

    /// Nothing unless this is a RoCE packet for this NIC.
    #[inline]
    fn as_roce(&self, frame: &Frame, headers: &Headers) -> Option<Route> {
        let route = headers.roce(frame).filter(|route| !route.ip.has_options())?;
        let tag = headers.vlan.map(|(_, tag)| tag);
        self.port.takes_roce_for(Mac::destination_of(frame), &route, tag).then_some(route)
    }

    #[inline]
    fn admit(&mut self, packet: Packet, ip: &IpHeader, opcodes: &Opcodes) -> Option<Frame> {
        let header = packet.header();
        let traits = opcodes.traits(header);
        let destination = bth::DESTINATION_QP.get(header);
        if Mac::destination_of(&packet.frame).is_group() {
            return self.add_multicast(ip.destination, packet, traits);
        }
        if bth::OPCODE.get(header) == roce::CNP_OPCODE {
            let qp = self.qps.get(&Qpn(destination));
            match qp.is_some_and(|qp| self.congestion.notified(qp, packet.payload())) {
                true => self.counters.port.notifications_handled += 1,
                false => self.counters.port.notifications_ignored += 1,
            }
            return Some(packet.frame);
        }
        let number = match destination {
            roce::MANAGEMENT_QP => self.management_qp,
            target if let Some(initiator) = opcodes.initiator(header) => {
                self.responder_for(Qpn(target), initiator, &packet)
            }
            other => Some(Qpn(other)),
        };
        let Some(number) = number else {
            return self.drop_frame(DropCause::NoQueuePair, packet.frame);
        };
        let (marked, echoed) = (ecn::is_marked(ip), bth::BECN.get(header));
        if (marked || echoed)
            && let Some(qp) = self.qps.get_mut(&number)
        {
            self.counters.port.marked += u64::from(marked);
            marked.then(|| self.congestion.marked(qp, traits.contains(Traits::FETCHED)));
            echoed.then(|| self.congestion.echoed(qp));
        }
        let unwanted = self.add_packet(number, packet, traits);
        self.inbound.is_predictable =
            unwanted.is_none() && traits.contains(Traits::MIDDLE) && !marked && !echoed;
        unwanted
    }

    fn add_multicast(&mut self, group: Ip, packet: Packet, traits: Traits) -> Option<Frame> {
        let mut wanted = Err(DropCause::NoQueuePair);
        if bth::DESTINATION_QP.get(packet.header()) == roce::MULTICAST_QP {
            for member in self.port.members(group).to_vec() {
                if packet.frame.unheard_by != Some(member) {
                    wanted = self.begin_run(member, &packet, traits).or(wanted);
                }
            }
        }
        self.keep_if(wanted, packet)
    }

    #[inline]
    fn add_packet(&mut self, qp: Qpn, packet: Packet, traits: Traits) -> Option<Frame> {
        let before = self.inbound.packets.last().filter(|_| traits.contains(Traits::MIDDLE));
        let follows = before.is_some_and(|before| before.precedes(&packet.frame));
        let wanted = match follows && self.extend_run(&packet) {
            true => Ok(()),
            false => self.begin_run(qp, &packet, traits),
        };
        self.keep_if(wanted, packet)
    }

    #[inline]
    fn keep_if(&mut self, wanted: Result<(), DropCause>, packet: Packet) -> Option<Frame> {
        if let Err(cause) = wanted {
            return self.drop_frame(cause, packet.frame);
        }
        self.inbound.packets.push(packet);
        None
    }

    #[inline]
    fn extend_run(&mut self, packet: &Packet) -> bool {
        let Inbound { runs, headers, .. } = &mut self.inbound;
        let (Some(run), Some(Event::Packets(event))) =
            (runs.last_mut(), self.transport_events.last_mut())
        else {
            return false;
        };
        if event.count == u16::MAX {
            return false;
        }
        run.count += 1;
        event.count += 1;
        event.payload_length += packet.payload().len() as u32;
        if bth::ACK_REQUEST.get(packet.header()) {
            let start = headers.len() - usize::from(event.header_length);
            bth::ACK_REQUEST.set(&mut headers[start..], true);
        }
        true
    }

    /// Tells the transport of the packet, which the caller then keeps, unless the queue pair is in
    /// no state to take it or is connected to someone else.
    #[inline]
    fn begin_run(&mut self, number: Qpn, packet: &Packet, traits: Traits) -> Result<(), DropCause> {
        let qp = self
            .qps
            .get_mut(&number)
            .filter(|qp| qp.state.receives() && qp.service.has_transport());
        let qp = qp.ok_or(DropCause::NoQueuePair)?;
        let from_peer = qp.envelope.as_ref().is_some_and(|way| way.destination == packet.source);
        if !from_peer && !qp.service.is_datagram() {
            return Err(DropCause::WrongPeer);
        }
        let connecting = qp.state == QpState::ReadyToReceive && !qp.service.is_datagram();
        if connecting && !std::mem::replace(&mut qp.established, true) {
            self.reports.events.push_back(device::Event::Alarm((number.0, Alarm::Established)));
        }

        let header = packet.header();
        let (queue, protection_domain) = match qp.receives {
            Receives::Domain(domain) if traits.contains(Traits::NAMES_QUEUE) => {
                let named = QueueId(xrceth::SHARED_QUEUE.get(&header[bth::SIZE..]));
                let queue = self.receive_queues.get(named).map(|queue| &queue.settings);
                let queue = queue.filter(|queue| queue.xrc_domain == Some(domain));
                queue.map(|queue| (named, queue.protection_domain)).unzip()
            }
            _ => (qp.receive_queue(), Some(qp.protection_domain)),
        };
        if let Some(queue) = queue.filter(|_| traits.contains(Traits::TAKES_RECEIVE)) {
            self.receive_queues.want_entry(queue);
        }

        let Inbound { packets, runs, headers, .. } = &mut self.inbound;
        self.transport_events.push(Event::Packets(Packets {
            id: runs.len() as u32,
            qp: number.0,
            header_length: header.len() as u8,
            count: 1,
            payload_length: packet.payload().len() as u32,
        }));
        headers.extend_from_slice(header);
        runs.push(Run {
            qp: number,
            queue,
            protection_domain,
            takes_receive: traits.contains(Traits::TAKES_RECEIVE),
            first: packets.len() as u32,
            count: 1,
        });
        Ok(())
    }
}
