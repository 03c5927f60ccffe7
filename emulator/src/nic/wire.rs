//! The last stage of every RoCE packet: its payload, padding and ICRC, and the way to the switch.

use wasmnic_spec::roce::{ICRC_SIZE, bth};

use super::Link;
use super::access::Denied;
use super::counters::Counters;
use super::port::Port;
use super::steering::Steering;
use crate::ids::Qpn;
use crate::net::{Crc, Envelope, Frame};
use crate::plugin::wit::DropCause;
use crate::plugin::{Checksum, PluginError};

pub struct Wire<'a, 'b> {
    pub icrc: &'a mut Checksum,
    pub link: &'a mut Link<'b>,
    pub port: &'a Port,
    pub steering: &'a Steering,
    pub counters: &'a mut Counters,
    pub sender: Qpn,
}

/// What follows a packet's headers.
#[inline(always)]
pub fn tail_length(payload: usize) -> usize {
    payload.next_multiple_of(4) + ICRC_SIZE
}

impl Wire<'_, '_> {
    /// Takes a frame of headers, and has `fill` copy in the payload and add it to the CRC. That is
    /// of the frame's own copy, so a guest that changes its buffer meanwhile cannot spoil it.
    #[inline(always)]
    pub fn send(
        &mut self,
        envelope: &Envelope,
        mut frame: Frame,
        payload_length: usize,
        fill: impl FnOnce(&mut [u8], Option<&Crc>) -> Result<(), Denied>,
    ) -> Result<Result<(), Denied>, PluginError> {
        let (ip_start, payload_start) = (envelope.ip_start(), frame.len());
        frame.grow(tail_length(payload_length));
        envelope.seal(&mut frame);
        let (packet, icrc) = frame.split_last_chunk_mut().expect("it was just grown");
        let (headers, tail) = packet.split_at_mut(payload_start);
        let (payload, padding) = tail.split_at_mut(payload_length);
        bth::PAD_COUNT.set(&mut headers[envelope.bytes().len()..], padding.len() as u8);

        let recipe = self.icrc.recipe.as_ref();
        let crc = recipe.map(|recipe| recipe.begin(&mut headers[ip_start..]));
        if let Err(cause) = fill(payload, crc.as_ref()) {
            self.link.switch.pool.recycle(frame);
            return Ok(Err(cause));
        }
        padding.fill(0);
        *icrc = match recipe.zip(crc) {
            Some((recipe, crc)) => {
                crc.update(padding);
                recipe.finish(&crc)
            }
            None => self.icrc.of(&mut packet[ip_start..])?,
        };
        frame.pad_to_minimum();
        self.forward(envelope, frame);
        Ok(Ok(()))
    }

    #[inline(always)]
    fn forward(&mut self, envelope: &Envelope, mut frame: Frame) {
        let Link { switch, port } = self.link;
        let destination = envelope.destination_mac();
        if !self.steering.admits_sent(&frame, self.sender, self.counters) {
            switch.pool.recycle(frame);
        } else if !self.port.enabled {
            self.counters.drops.count(DropCause::PortDisabled, 1);
            self.counters.link.sent(&frame);
            switch.pool.recycle(frame);
        } else if frame.len() > self.port.max_frame {
            self.counters.port.too_long_to_send += 1;
            switch.pool.recycle(frame);
        } else {
            self.counters.port.sent.rdma.count(destination, frame.len());
            if destination.is_group() && !self.port.members(envelope.destination).is_empty() {
                switch.copy_to(*port, &frame, None);
            }
            frame.stays_inside = self.port.loops_back(envelope);
            self.counters.link.sent(&frame);
            switch.forward(*port, frame);
        }
    }
}
