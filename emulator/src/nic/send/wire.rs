//! The last stage of every RoCE packet: its payload, padding and ICRC, and the way to the switch.

use wasmnic_spec::roce::bth;

use crate::base::ids::Qpn;
use crate::hardware::eswitch::{Egress, Exit};
use crate::hardware::queues::QueuePair;
use crate::memory::Denied;
use crate::net::{Crc, Envelope, Frame, FramePool};
use crate::plugin::{Checksum, PluginError};
use crate::switch::Uplink;

pub struct Wire<'a> {
    icrc: &'a mut Checksum,
    uplink: &'a mut Uplink,
    egress: Egress<'a>,
    sender: Qpn,
}

impl<'a> Wire<'a> {
    #[inline(always)]
    pub fn new(
        icrc: &'a mut Checksum,
        uplink: &'a mut Uplink,
        egress: Egress<'a>,
        sender: &QueuePair,
    ) -> Self {
        Self { icrc, uplink, egress, sender: sender.public_number() }
    }

    #[inline(always)]
    pub fn pool(&mut self) -> &mut FramePool {
        self.uplink.pool()
    }

    #[inline(always)]
    pub fn has_credit_for(&mut self, envelope: &Envelope) -> bool {
        self.uplink.has_credit_for(envelope.destination_mac())
    }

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
        frame.grow(Envelope::tail_length(payload_length));
        envelope.seal(&mut frame);
        let (packet, icrc) = frame.split_last_chunk_mut().expect("it was just grown");
        let (headers, tail) = packet.split_at_mut(payload_start);
        let (payload, padding) = tail.split_at_mut(payload_length);
        bth::PAD_COUNT.set(&mut headers[envelope.bytes().len()..], padding.len() as u8);

        let recipe = self.icrc.recipe();
        let crc = recipe.map(|recipe| recipe.begin(&mut headers[ip_start..]));
        if let Err(cause) = fill(payload, crc.as_ref()) {
            self.pool().recycle(frame);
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
        let exit = self.egress.of_roce(&mut frame, envelope, self.sender);
        leave(self.uplink, frame, exit, None);
        Ok(Ok(()))
    }
}

#[inline(always)]
pub fn leave(uplink: &mut Uplink, frame: Frame, exit: Exit, loopback_domain: Option<u32>) {
    match exit {
        Exit::Nowhere => uplink.pool().recycle(frame),
        Exit::Switch => uplink.send(frame),
        Exit::SwitchAndItself => {
            uplink.echo(&frame, loopback_domain);
            uplink.send(frame);
        }
    }
}
