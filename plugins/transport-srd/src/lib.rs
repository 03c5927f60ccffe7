//! Scalable reliable datagrams, as AWS describes them, in a wire format of our own. And UD, which
//! is left to `ib-transport`.
//!
//! A message is cut into *pieces* of up to 64 packets. Each piece is one burst, and is
//! acknowledged, refused and sent again by itself. All its packets have the same headers, which say
//! where they belong, so they arrive as runs and can be placed in any order.
//!
//! | Folder | What it owns |
//! |---|---|
//! | `requester` | A queue pair's requests, and their pieces in flight |
//! | `responder` | What has arrived of each peer's pieces, for the whole NIC |
//! | `base` | The headers, the actions of a step, and the config |
//!
//! Not implemented: congestion control beyond a fixed window, and spreading over several paths.

#![forbid(unsafe_code)]

mod base;
mod requester;
mod responder;
mod srd;

use ib_transport::IbTransport;
use wasmnic_plugin::transport::{Event, Opcode, Outcome, Placement, Transport};
use wasmnic_plugin::types::{Boot, Instant, Progress, Qpn, Service};

use crate::base::config::Config;
use crate::base::outbox::Outbox;
use crate::base::packet::{self, Packet};
use crate::srd::Srd;

pub struct SrdAndUd {
    srd: Srd,
    ud: IbTransport<false>,
}

impl Transport for SrdAndUd {
    const SERVICES: &[Service] = &[Service::Datagram, Service::ReliableDatagram];

    fn start(boot: &Boot) -> Result<(Self, Vec<Opcode>), String> {
        let srd = Srd::new(Config::new(boot)?);
        let (ud, mut opcodes) =
            IbTransport::start(&Boot { parameters: Vec::new(), ..boot.clone() })?;
        opcodes.extend(packet::declarations());
        Ok((Self { srd, ud }, opcodes))
    }

    fn step(
        &mut self,
        memory: &mut impl Placement,
        now: Instant,
        events: &[Event],
        mut headers: &[u8],
    ) -> Outcome {
        let (mut out, mut ud_events, mut ud_headers) = (Outbox::default(), Vec::new(), Vec::new());
        for event in events {
            match event {
                Event::Update(update) if update.service == Service::ReliableDatagram => {
                    self.srd.update(update, now);
                }
                Event::Post(post) if self.srd.has(post.qp) => self.srd.post(post, memory),
                Event::Sent(sent) if self.srd.has(sent.qp) => self.srd.sent(sent, now),
                Event::Stalled(it) if self.srd.has(it.qp) => self.srd.stalled(it, now, &mut out),
                Event::Packets(packets) => {
                    let (header, rest) = headers.split_at(packets.header_length.into());
                    headers = rest;
                    match Packet::new(packets, header) {
                        Some(packet) => self.srd.receive(&packet, memory, now, &mut out),
                        None if self.srd.has(packets.qp) => out.drop_foreign(packets),
                        None => {
                            ud_events.push(*event);
                            ud_headers.extend_from_slice(header);
                        }
                    }
                }
                _ => ud_events.push(*event),
            }
        }
        // UD has no timers, so it needs a step only for its events.
        if !ud_events.is_empty() {
            out.append(self.ud.step(memory, now, &ud_events, &ud_headers));
        }
        let deadline = self.srd.settle(now, &mut out);
        out.finish(deadline)
    }

    fn inspect(&self, qp: Qpn) -> Option<Progress> {
        self.ud.inspect(qp)
    }
}

wasmnic_plugin::export_transport!(SrdAndUd);
