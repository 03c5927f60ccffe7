//! A received run of packets, and what the emulator must know of each opcode.

use wasmnic_plugin::transport::{Opcode, Packets, Traits};
use wasmnic_plugin::types::{Qpn, RemoteMemory, Trailer};
use wasmnic_spec::roce::{bth, reth, trailer};
use wasmnic_spec::srd::{OPCODES, PACKETS_PER_PIECE, opcode, srdeth};

use super::span::Span;

pub fn declarations() -> impl Iterator<Item = Opcode> {
    OPCODES.into_iter().map(|(code, _, headers)| {
        let request = Traits::ALWAYS_ANSWERED;
        let traits = match code {
            opcode::SEND | opcode::SEND_IMMEDIATE => request | Traits::TAKES_RECEIVE,
            opcode::WRITE => request | Traits::MIDDLE,
            opcode::WRITE_IMMEDIATE => request | Traits::MIDDLE | Traits::TAKES_RECEIVE,
            opcode::READ_REQUEST => request,
            opcode::READ_RESPONSE => Traits::MIDDLE | Traits::FETCHED,
            _ => Traits::empty(),
        };
        let extension_length = headers.iter().map(|header| header.size as u8).sum();
        Opcode { code, extension_length, traits, initiator: None }
    })
}

pub struct Packet<'a> {
    /// What `Placement` knows it by.
    pub id: u32,
    pub qp: Qpn,
    pub count: u32,
    pub payload_length: u32,
    pub opcode: u8,
    /// The position of the first in its piece.
    pub position: u32,
    pub bth: &'a [u8],
    pub srdeth: &'a [u8; srdeth::SIZE],
    /// The headers of the operation.
    pub extensions: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Nothing if its opcode is not one of SRD's.
    pub fn new(packets: &Packets, header: &'a [u8]) -> Option<Self> {
        let (bth, rest) = header.split_at(bth::SIZE);
        let opcode = bth::OPCODE.get(bth);
        OPCODES.iter().find(|(code, ..)| *code == opcode)?;
        let (srdeth, extensions) = rest.split_first_chunk()?;
        let &Packets { id, qp, count, payload_length, .. } = packets;
        let (count, position) = (count.into(), bth::PSN.get(bth) % PACKETS_PER_PIECE);
        Some(Self { id, qp, count, payload_length, opcode, position, bth, srdeth, extensions })
    }

    pub fn is_request(&self) -> bool {
        !matches!(self.opcode, opcode::READ_RESPONSE | opcode::ACKNOWLEDGE)
    }

    pub fn span(&self) -> Option<Span> {
        Span::new(self.position, self.count)
    }

    /// The memory and the length of a whole read or write.
    pub fn remote_range(&self) -> (RemoteMemory, u32) {
        let reth = self.extensions;
        let memory = RemoteMemory { key: reth::KEY.get(reth), address: reth::ADDRESS.get(reth) };
        (memory, reth::LENGTH.get(reth))
    }

    pub fn trailer(&self) -> Trailer {
        let has_immediate = matches!(self.opcode, opcode::SEND_IMMEDIATE | opcode::WRITE_IMMEDIATE);
        let last = self.extensions.last_chunk::<{ trailer::SIZE }>().filter(|_| has_immediate);
        last.map_or(Trailer::None, |last| Trailer::Immediate(trailer::VALUE.get(last)))
    }
}
