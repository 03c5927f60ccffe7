//! The last stage of every RDMA packet: its payload, padding and ICRC, and the way to the switch.

use wasmnic_spec::roce::bth;

use crate::base::ids::Qpn;
use crate::hardware::eswitch::{Egress, Exit};
use crate::hardware::queues::{Cutter, QueuePair, Turn};
use crate::memory::{Denied, Dma};
use crate::net::{Crc, Echo, Envelope, Frame, FramePool, LinkLayer};
use crate::plugin::{Checksum, PluginError};
use crate::switch::Uplink;

pub struct Wire<'a> {
    icrc: &'a mut Checksum,
    uplink: &'a mut Uplink,
    egress: Egress<'a>,
    sender: Qpn,
    echo: Echo,
}

impl<'a> Wire<'a> {
    #[inline(always)]
    pub fn new(
        icrc: &'a mut Checksum,
        uplink: &'a mut Uplink,
        egress: Egress<'a>,
        sender: &QueuePair,
    ) -> Self {
        let unheard_by = sender.settings().deaf_to_itself.then_some(sender.number());
        let echo = Echo { unheard_by, ..Echo::default() };
        Self { icrc, uplink, egress, sender: sender.public_number(), echo }
    }

    #[inline(always)]
    pub fn pool(&mut self) -> &mut FramePool {
        self.uplink.pool()
    }

    #[inline(always)]
    pub fn has_credit_for(&mut self, envelope: &Envelope) -> bool {
        self.uplink.has_credit_for(envelope.station())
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
        let (covered_start, payload_start) = (envelope.covered_start(), frame.len());
        frame.grow(Envelope::tail_length(payload_length));
        envelope.seal(&mut frame);
        let (packet, icrc) = frame.split_last_chunk_mut().expect("it was just grown");
        let (headers, tail) = packet.split_at_mut(payload_start);
        let (payload, padding) = tail.split_at_mut(payload_length);
        bth::PAD_COUNT.set(&mut headers[envelope.bytes().len()..], padding.len() as u8);

        let recipe = self.icrc.recipe();
        let crc = recipe.map(|recipe| recipe.begin(&mut headers[covered_start..]));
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
            None => self.icrc.of(&mut packet[covered_start..])?,
        };
        if envelope.link_layer() == LinkLayer::Ethernet {
            frame.pad_to_minimum();
        }
        let exit = self.egress.of_rdma(&mut frame, envelope, self.sender);
        leave(self.uplink, frame, exit, self.echo);
        Ok(Ok(()))
    }

    /// Sends `count` packets that are alike, with their headers made and checked once. It sends
    /// none if anything must look at each of them.
    pub fn send_run(
        &mut self,
        cutter: &mut Cutter,
        count: usize,
        dma: Dma,
        turn: &mut Turn,
    ) -> Result<(), Denied> {
        let (Some(recipe), envelope) = (self.icrc.recipe(), cutter.envelope()) else {
            return Ok(());
        };
        let (mut model, payload_length) = cutter.begin_packet(self.uplink.pool(), false);
        let (covered_start, bth_start, payload_start) =
            (envelope.covered_start(), envelope.bytes().len(), model.len());
        model.grow(Envelope::tail_length(payload_length));
        envelope.seal(&mut model);
        bth::PAD_COUNT.set(&mut model[bth_start..], 0);
        if self.egress.loops_back(envelope) {
            model.keep_inside(Echo::default());
        }
        let stem =
            recipe.stem(&model[covered_start..]).filter(|_| self.egress.lets_all_pass(&model));

        let (before, mut outcome) = (turn.packets, Ok(()));
        while let Some(stem) = stem.filter(|_| turn.packets - before < count) {
            // The next packet's headers are made in the model, which stays in cache.
            bth::PSN.set(&mut model[bth_start..], cutter.begin_alike().value());
            let crc = stem.begin(&model[covered_start..payload_start]);
            let mut frame = self.uplink.pool().take_for(payload_start);
            let (headers, tail) = frame.grow(model.len()).split_at_mut(payload_start);
            let (payload, icrc) = tail.split_last_chunk_mut().expect("it was just grown");
            outcome = cutter.fill(dma.summing(Some(&crc)), payload);
            if outcome.is_err() {
                self.uplink.pool().recycle(frame);
                break;
            }
            headers.copy_from_slice(&model[..payload_start]);
            *icrc = recipe.finish(&crc);
            if model.stays_inside() {
                frame.keep_inside(Echo::default());
            }
            frame.mark_pristine();
            self.uplink.send(frame);
            cutter.end_packet(turn);
        }
        self.egress.count_rdma(&model, (turn.packets - before) as u64);
        self.pool().recycle(model);
        outcome
    }
}

#[inline(always)]
pub fn leave(uplink: &mut Uplink, frame: Frame, exit: Exit, echo: Echo) {
    let Exit::Switch { echoes, is_sniffed, is_forwarded } = exit else {
        return uplink.pool().recycle(frame);
    };
    if is_sniffed {
        uplink.echo(&frame, Echo { is_for_sniffers: true, ..Echo::default() });
    }
    if echoes {
        uplink.echo(&frame, echo);
    }
    if is_forwarded { uplink.keep(frame) } else { uplink.send(frame) }
}
