//! The signature after one block. It is held as a number whose highest byte is its first.

use crc::{CRC_16_T10_DIF, CRC_32_ISCSI, CRC_32_ISO_HDLC, Crc, Table};

use crate::net::checksum;
use crate::wit::conversions::{Escape, Guard, Part, Signature, Signatures};

static T10: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_T10_DIF);
static CRC32: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC);
static CRC32C: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

const GUARD: u64 = 0xffff << 48;
const APPLICATION: u64 = 0xffff << 32;
const REFERENCE: u64 = 0xffff_ffff;

/// A signature that is not what its block calls for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flaw {
    pub is_on_wire: bool,
    pub part: Part,
    pub offset: u64,
    pub carried: u64,
    pub computed: u64,
}

pub fn size(signature: Option<Signature>) -> usize {
    signature.map_or(0, |it| if has_tags(it) { size_of::<u64>() } else { size_of::<u32>() })
}

fn has_tags(signature: Signature) -> bool {
    matches!(signature.guard, Guard::T10Crc | Guard::IpChecksum)
}

/// Puts the other side's signature, if any, in place of that of the side that the block is from.
pub fn exchange(
    all: &Signatures,
    index: u64,
    block: &mut Vec<u8>,
    from_wire: bool,
) -> Option<Flaw> {
    let (from, to) = if from_wire { (all.wire, all.memory) } else { (all.memory, all.wire) };
    let (offset, mut carried) = (index * block.len() as u64, [0; size_of::<u64>()]);
    carried[..size(from)].copy_from_slice(&block[all.block_bytes.into()..]);
    block.truncate(all.block_bytes.into());
    let carried = u64::from_be_bytes(carried);

    let flaw = from.filter(|_| all.checked != 0).and_then(|from| {
        let computed = compute(from, index, block);
        let part = wrong_part(from, carried, (carried ^ computed) & bytes_of(all.checked))?;
        Some(Flaw { is_on_wire: from_wire, part, offset, carried, computed })
    });
    if let Some(signature) = to {
        let copied = from.map_or(0, |_| bytes_of(all.copied));
        let new = carried & copied | compute(signature, index, block) & !copied;
        block.extend(&new.to_be_bytes()[..size(to)]);
    }
    flaw
}

fn bytes_of(mask: u8) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|bit| (mask >> bit & 1) * u8::MAX))
}

fn compute(signature: Signature, index: u64, block: &[u8]) -> u64 {
    let seed = if signature.starts_with_ones { u32::MAX } else { 0 };
    macro_rules! sum {
        ($crc:ident) => {{
            let mut digest = $crc.digest_with_initial(seed as _);
            digest.update(block);
            digest.finalize()
        }};
    }
    let guard = match signature.guard {
        Guard::Crc32 => return u64::from(sum!(CRC32)).swap_bytes(),
        Guard::Crc32c => return u64::from(sum!(CRC32C)).swap_bytes(),
        Guard::T10Crc => sum!(T10),
        Guard::IpChecksum => !checksum::add(seed as u16, checksum::sum(block)),
    };
    let reference = signature.reference.wrapping_add(index as u32 * u32::from(signature.counts));
    u64::from(guard) << GUARD.trailing_zeros()
        | u64::from(signature.application) << APPLICATION.trailing_zeros()
        | u64::from(reference)
}

fn wrong_part(signature: Signature, carried: u64, wrong: u64) -> Option<Part> {
    let is_excused = match signature.escape {
        _ if !has_tags(signature) => return (wrong != 0).then_some(Part::Guard),
        Escape::Never => false,
        Escape::Application => !carried & APPLICATION == 0,
        Escape::Both => !carried & (APPLICATION | REFERENCE) == 0,
    };
    let application = u64::from(signature.application_mask) << APPLICATION.trailing_zeros();
    let parts =
        [(GUARD, Part::Guard), (REFERENCE, Part::Reference), (application, Part::Application)];
    parts.into_iter().find(|(bits, _)| wrong & bits != 0 && !is_excused).map(|(_, part)| part)
}
