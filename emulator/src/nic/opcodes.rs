//! What the transport has declared about its opcodes: all that the engine knows of them.

use anyhow::{Result, ensure};
use wasmnic_spec::roce::{bth, xrceth};

use crate::limits;
use crate::plugin::wit::transport::{Opcode, Traits};

pub struct Opcodes([(u8, Traits); 256]);

impl Opcodes {
    pub fn new(declared: &[Opcode]) -> Result<Self> {
        let mut table = [(0, Traits::empty()); 256];
        for &Opcode { code, extension_length, traits } in declared {
            let names = traits.intersects(Traits::NAMES_QUEUE | Traits::NAMES_INITIATOR);
            let shortest = if names { xrceth::SIZE } else { 0 };
            ensure!(
                (shortest..=limits::TRANSPORT_HEADER - bth::SIZE)
                    .contains(&extension_length.into()),
                "opcode {code:#04x} cannot have {extension_length} bytes of extension headers"
            );
            table[usize::from(code)] = (extension_length, traits);
        }
        Ok(Self(table))
    }

    /// With the BTH.
    #[inline]
    pub fn header_length(&self, opcode: u8) -> usize {
        bth::SIZE + usize::from(self.0[usize::from(opcode)].0)
    }

    #[inline]
    pub fn traits(&self, opcode: u8) -> Traits {
        self.0[usize::from(opcode)].1
    }
}
