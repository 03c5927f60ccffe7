//! The configuration space of a PCI Express endpoint with MSI-X and function-level reset.
//!
//! May import: `interrupts`.

mod fields;

use std::ops::Range;

use wasmnic::{CapabilityAccess, PciFunction};

use self::fields::{Field, bar, capability, express, header, msix};
use super::interrupts;

pub const SIZE: usize = 4096;

const LANES: u8 = 16;

/// Besides the addresses in BARs.
const WRITABLE: [Field; 16] = [
    header::MEMORY_SPACE_ENABLE,
    header::BUS_MASTER_ENABLE,
    header::PARITY_ERROR_RESPONSE,
    header::SERR_ENABLE,
    header::INTERRUPT_DISABLE,
    header::CACHE_LINE_SIZE,
    header::INTERRUPT_LINE,
    express::ERROR_REPORTING,
    express::RELAXED_ORDERING,
    express::MAX_PAYLOAD,
    express::EXTENDED_TAGS,
    express::MAX_READ_REQUEST,
    express::INITIATE_FUNCTION_LEVEL_RESET,
    express::COMMON_CLOCK,
    msix::FUNCTION_MASK,
    msix::ENABLE,
];

pub struct ConfigSpace {
    current: Vec<u8>,
    after_reset: Vec<u8>,
    /// Has a one for each bit that the guest can change.
    writable: Vec<u8>,
    vendor_capabilities: Vec<Range<usize>>,
}

impl ConfigSpace {
    pub fn new(function: &PciFunction) -> Self {
        let (mut space, mut writable) = (vec![0; SIZE], vec![0; SIZE]);
        describe_identity(&mut space, function);
        describe_express(&mut space);
        describe_msix(&mut space, function);
        let vendor_capabilities = list_capabilities(&mut space, &function.vendor_capabilities);

        let bars = function.bars.iter().map(|bar| (bar.index, bar.size, bar.prefetchable));
        for (index, size, prefetchable) in
            bars.chain([(function.msix_bar(), interrupts::BAR_SIZE, false)])
        {
            bar::is_64_bit(index).set(&mut space, true);
            bar::is_prefetchable(index).set(&mut space, prefetchable);
            bar::address(index, size).set(&mut writable, u64::MAX);
        }
        for field in WRITABLE {
            field.set(&mut writable, u64::MAX);
        }
        Self { current: space.clone(), after_reset: space, writable, vendor_capabilities }
    }

    pub fn read(&self, offset: usize, data: &mut [u8]) {
        let bytes = self.current.iter().skip(offset).chain(std::iter::repeat(&u8::MAX));
        data.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    }

    pub fn write(&mut self, offset: usize, data: &[u8]) {
        let bytes = self.current.iter_mut().zip(&self.writable).skip(offset);
        for ((byte, writable), new) in bytes.zip(data) {
            *byte = *byte & !writable | new & writable;
        }
    }

    /// The parts of an access that are the device's to answer, each with its place in the data.
    pub fn for_device(&self, offset: usize, size: usize) -> Vec<(CapabilityAccess, Range<usize>)> {
        let mut parts = Vec::new();
        for (capability, place) in (0..).zip(&self.vendor_capabilities) {
            for register in place.clone().step_by(capability::ALIGNMENT).skip(1) {
                let start = register.max(offset);
                let end = offset.saturating_add(size).min(register + capability::ALIGNMENT);
                if start < end {
                    let (within, size) = ((start - place.start) as u8, (end - start) as u8);
                    let access = CapabilityAccess { capability, offset: within, size };
                    parts.push((access, start - offset..end - offset));
                }
            }
        }
        parts
    }

    pub fn reset(&mut self) {
        self.current.copy_from_slice(&self.after_reset);
    }

    pub fn wants_reset(&self) -> bool {
        express::INITIATE_FUNCTION_LEVEL_RESET.is_set(&self.current)
    }

    pub fn is_bus_master(&self) -> bool {
        header::BUS_MASTER_ENABLE.is_set(&self.current)
    }

    pub fn allows_interrupts(&self) -> bool {
        msix::ENABLE.is_set(&self.current) && !msix::FUNCTION_MASK.is_set(&self.current)
    }
}

fn describe_identity(space: &mut [u8], function: &PciFunction) {
    header::VENDOR_ID.set(space, function.vendor_id);
    header::DEVICE_ID.set(space, function.device_id);
    header::REVISION.set(space, function.revision);
    header::CLASS_CODE.set(space, function.class_code);
    header::SUBSYSTEM_VENDOR_ID.set(space, function.subsystem_vendor_id);
    header::SUBSYSTEM_ID.set(space, function.subsystem_id);
}

fn describe_express(space: &mut [u8]) {
    express::VERSION.set(space, 2u8);
    express::MAX_PAYLOAD_SUPPORTED.set(space, express::SIZE_512_BYTES);
    express::HAS_EXTENDED_TAGS.set(space, true);
    express::HAS_ROLE_BASED_ERRORS.set(space, true);
    express::HAS_FUNCTION_LEVEL_RESET.set(space, true);
    express::RELAXED_ORDERING.set(space, true);
    express::MAX_READ_REQUEST.set(space, express::SIZE_512_BYTES);
    express::SUPPORTED_LINK_SPEEDS.set(space, express::SPEEDS_UP_TO_16_GT);
    for speed in [express::MAX_LINK_SPEED, express::TARGET_LINK_SPEED, express::LINK_SPEED] {
        speed.set(space, express::SPEED_16_GT);
    }
    for width in [express::MAX_LINK_WIDTH, express::LINK_WIDTH] {
        width.set(space, LANES);
    }
}

fn describe_msix(space: &mut [u8], function: &PciFunction) {
    msix::LAST_VECTOR.set(space, function.vectors - 1);
    msix::TABLE_BAR.set(space, function.msix_bar());
    msix::TABLE_OFFSET.set(space, interrupts::TABLE_OFFSET / msix::OFFSET_UNIT);
    msix::PENDING_BITS_BAR.set(space, function.msix_bar());
    msix::PENDING_BITS_OFFSET.set(space, interrupts::PENDING_BITS_OFFSET / msix::OFFSET_UNIT);
}

/// Places the vendor's capabilities after the standard ones, links them all, and returns where
/// the vendor's lie.
fn list_capabilities(space: &mut [u8], vendor_capabilities: &[Vec<u8>]) -> Vec<Range<usize>> {
    let mut list = vec![(express::START, express::ID), (msix::START, msix::ID)];
    let (mut start, mut places) = (msix::END, Vec::new());
    for body in vendor_capabilities {
        list.push((start, capability::VENDOR_SPECIFIC_ID));
        let end = start + capability::HEADER_SIZE + body.len();
        space[..capability::END][end - body.len()..end].copy_from_slice(body);
        places.push(start..end);
        start = end.next_multiple_of(capability::ALIGNMENT);
    }

    header::HAS_CAPABILITIES.set(space, true);
    let mut link = header::FIRST_CAPABILITY;
    for (start, id) in list {
        link.set(space, start as u8);
        capability::id(start).set(space, id);
        link = capability::next(start);
    }
    places
}
