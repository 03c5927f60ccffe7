//! A command from either ring, which is answered in place.

use firmware::error;
use firmware::error::{Refusal, Result};
use hns_layout::{Opcode, cmq_desc, error_opcode, ethernet_opcode, roce_opcode};

pub type Descriptor = [u8; cmq_desc::SIZE];

/// What a fault rule may ask for.
pub const STATUSES: &[(&str, u8)] = &[
    ("result-error", RESULT_ERROR),
    ("no-authority", 1),
    ("not-supported", NOT_SUPPORTED),
    ("queue-full", 3),
    ("not-executed", 5),
    ("bad-parameter", BAD_PARAMETER),
    ("timeout", 8),
];

const NOT_SUPPORTED: u8 = 2;
const BAD_PARAMETER: u8 = 6;
const RESULT_ERROR: u8 = 7;

pub fn status_of(refusal: Refusal) -> u8 {
    match refusal {
        Refusal::BadOpcode => NOT_SUPPORTED,
        Refusal::BadParameter | Refusal::BadInputLength => BAD_PARAMETER,
        _ => RESULT_ERROR,
    }
}

pub fn opcodes() -> impl Iterator<Item = &'static Opcode> {
    [roce_opcode::ALL, ethernet_opcode::ALL, error_opcode::ALL].into_iter().flatten()
}

/// It only carries a mailbox command, which meets the faults and the trace by itself.
pub fn is_carrier(opcode: u16) -> bool {
    matches!(opcode, roce_opcode::POST_MB | roce_opcode::QUERY_MB_ST)
}

pub struct Command {
    /// At least one.
    descriptors: Vec<Descriptor>,
}

impl Command {
    /// Takes the first command of the descriptors that are posted, which are at least one.
    pub fn first_of(posted: &[Descriptor]) -> Self {
        let goes_on = posted.iter().take_while(|it| cmq_desc::NEXT.get(*it)).count();
        let count = if has_one_header(&posted[0]) { posted.len() } else { goes_on + 1 };
        Self { descriptors: posted[..count.min(posted.len())].to_vec() }
    }

    pub fn descriptors(&self) -> &[Descriptor] {
        &self.descriptors
    }

    pub fn opcode(&self) -> u16 {
        cmq_desc::OPCODE.get(&self.descriptors[0])
    }

    pub fn row(&self) -> Option<&'static Opcode> {
        opcodes().find(|row| row.number == self.opcode())
    }

    pub fn is_read(&self) -> bool {
        cmq_desc::WR.get(&self.descriptors[0])
    }

    /// Of the first descriptor.
    pub fn data(&mut self) -> &mut [u8] {
        cmq_desc::DATA.of_mut(&mut self.descriptors[0])
    }

    pub fn part(&mut self, position: usize) -> Result<&mut [u8]> {
        let descriptor = self.descriptors.get_mut(position);
        let descriptor = descriptor
            .ok_or_else(|| error!(Refusal::BadInputLength, "it has too few descriptors"))?;
        Ok(cmq_desc::DATA.of_mut(descriptor))
    }

    /// Clears the data of every descriptor, for an answer that takes nothing from them.
    pub fn cleared(&mut self) -> &mut Self {
        self.descriptors.iter_mut().for_each(|it| cmq_desc::DATA.of_mut(it).fill(0));
        self
    }

    /// All that follows the first header.
    pub fn body(&mut self) -> &mut [u8] {
        &mut self.descriptors.as_flattened_mut()[cmq_desc::DATA.byte_offset()..]
    }

    pub fn set_status(&mut self, status: u8) {
        let headers = if has_one_header(&self.descriptors[0]) { 1 } else { usize::MAX };
        for descriptor in self.descriptors.iter_mut().take(headers) {
            cmq_desc::RETVAL.set(descriptor, status.into());
        }
    }
}

/// Such a command has data in place of its later descriptors' headers.
fn has_one_header(first: &Descriptor) -> bool {
    cmq_desc::OPCODE.get(first) == ethernet_opcode::STATS_MAC_ALL
}
