//! What the transport has declared about its opcodes: all that the engine knows of them.

use anyhow::{Result, ensure};
use wasmnic_spec::roce::{bth, xrceth};

use crate::base::limits;
use crate::wit::transport::{HeaderField, Opcode, Traits};

pub struct Opcodes([Opcode; 256]);

impl Opcodes {
    pub fn new(declared: &[Opcode]) -> Result<Self> {
        let plain = |code| Opcode {
            code: code as u8,
            extension_length: 0,
            traits: Traits::empty(),
            initiator: None,
        };
        let mut table = std::array::from_fn(plain);
        for &opcode in declared {
            let Opcode { code, extension_length, traits, initiator } = opcode;
            let shortest = if traits.contains(Traits::NAMES_QUEUE) { xrceth::SIZE } else { 0 };
            ensure!(
                (shortest..=limits::TRANSPORT_HEADER - bth::SIZE)
                    .contains(&extension_length.into()),
                "opcode {code:#04x} cannot have {extension_length} bytes of extension headers"
            );
            let fits = |HeaderField { offset, length }| {
                (1..=4).contains(&length) && offset.saturating_add(length) <= extension_length
            };
            ensure!(initiator.is_none_or(fits), "opcode {code:#04x} has no such `initiator` field");
            table[usize::from(code)] = opcode;
        }
        Ok(Self(table))
    }

    /// Each of these takes a packet from its BTH on.
    #[inline]
    fn of(&self, packet: &[u8]) -> &Opcode {
        &self.0[usize::from(bth::OPCODE.get(packet))]
    }

    /// With the BTH.
    #[inline]
    pub fn header_length(&self, packet: &[u8]) -> usize {
        bth::SIZE + usize::from(self.of(packet).extension_length)
    }

    #[inline]
    pub fn traits(&self, packet: &[u8]) -> Traits {
        self.of(packet).traits
    }

    #[inline]
    pub fn initiator(&self, packet: &[u8]) -> Option<u32> {
        let HeaderField { offset, length } = self.of(packet).initiator?;
        let bytes = &packet[bth::SIZE + usize::from(offset)..][..length.into()];
        Some(bytes.iter().fold(0, |high, &byte| high << u8::BITS | u32::from(byte)))
    }
}
