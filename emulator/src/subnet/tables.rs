//! A switch's forwarding tables. They take memory only as far as they have been written.

use rustc_hash::FxHashMap;
use wasmnic_spec::infiniband::FIRST_MULTICAST_LID;
use wasmnic_spec::management::{ATTRIBUTE_SIZE, attribute, switch_info};

use super::datagram::{Refusal, Request};
use crate::base::limits::MULTICAST_LIDS;

const NO_PORT: u8 = u8::MAX;
const MASKS_PER_BLOCK: usize = ATTRIBUTE_SIZE / size_of::<u16>();
const PORTS_PER_MASK: usize = u16::BITS as usize;

#[derive(Default)]
pub struct Tables {
    linear: Vec<u8>,
    linear_top: u16,
    /// By block and group of ports.
    multicast: FxHashMap<(usize, usize), [u8; ATTRIBUTE_SIZE]>,
    life_time: u8,
    pub has_port_changed: bool,
}

impl Tables {
    #[inline(always)]
    pub fn exit_for(&self, lid: u16) -> Option<u8> {
        let exit = self.linear.get(usize::from(lid)).copied();
        exit.filter(|&exit| exit != NO_PORT && lid <= self.linear_top)
    }

    pub fn is_member(&self, lid: u16, port: u8) -> bool {
        let (group, port) = (usize::from(lid - FIRST_MULTICAST_LID), usize::from(port));
        let block = self.multicast.get(&(group / MASKS_PER_BLOCK, port / PORTS_PER_MASK));
        let mask = block.map(|block| block.as_chunks().0[group % MASKS_PER_BLOCK]);
        mask.is_some_and(|mask| u16::from_be_bytes(mask) & 1 << (port % PORTS_PER_MASK) != 0)
    }

    /// Nothing if the attribute is not one of these. `ports` counts the switch's own.
    pub fn serve(
        &mut self,
        request: &Request,
        ports: usize,
        answer: &mut [u8],
    ) -> Option<Result<(), Refusal>> {
        let &Request { attribute, modifier, given } = request;
        Some(match attribute {
            attribute::SWITCH_INFO => self.serve_switch_info(given, answer),
            attribute::LINEAR_TABLE => self.serve_linear(modifier as usize, given, answer),
            attribute::MULTICAST_TABLE => {
                let (block, position) = (modifier as usize & 0x1ff, modifier as usize >> 28);
                if block * MASKS_PER_BLOCK >= MULTICAST_LIDS || position * PORTS_PER_MASK >= ports {
                    return Some(Err(Refusal::Value));
                }
                let masks = self.multicast.entry((block, position)).or_insert([0; _]);
                given.inspect(|given| masks.copy_from_slice(given));
                answer.copy_from_slice(masks);
                Ok(())
            }
            _ => return None,
        })
    }

    fn serve_switch_info(
        &mut self,
        given: Option<&[u8]>,
        answer: &mut [u8],
    ) -> Result<(), Refusal> {
        use switch_info::*;
        if let Some(given) = given {
            (LINEAR_TOP.get(given) < FIRST_MULTICAST_LID).then_some(()).ok_or(Refusal::Value)?;
            (self.linear_top, self.life_time) = (LINEAR_TOP.get(given), LIFE_TIME.get(given));
            self.has_port_changed &= !PORT_STATE_CHANGE.get(given);
        }
        LINEAR_CAP.set(answer, FIRST_MULTICAST_LID);
        MULTICAST_CAP.set(answer, MULTICAST_LIDS as u16);
        LINEAR_TOP.set(answer, self.linear_top);
        LIFE_TIME.set(answer, self.life_time);
        PORT_STATE_CHANGE.set(answer, self.has_port_changed);
        Ok(())
    }

    fn serve_linear(
        &mut self,
        block: usize,
        given: Option<&[u8]>,
        answer: &mut [u8],
    ) -> Result<(), Refusal> {
        let exists = block < usize::from(FIRST_MULTICAST_LID) / ATTRIBUTE_SIZE;
        let start = exists.then(|| block * ATTRIBUTE_SIZE).ok_or(Refusal::Value)?;
        self.linear.resize(self.linear.len().max(start + ATTRIBUTE_SIZE), NO_PORT);
        let exits = &mut self.linear[start..start + ATTRIBUTE_SIZE];
        given.inspect(|given| exits.copy_from_slice(given));
        answer.copy_from_slice(exits);
        Ok(())
    }
}
