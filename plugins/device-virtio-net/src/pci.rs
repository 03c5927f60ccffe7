//! BAR 0, with a page for each of virtio's four register blocks. All of it is little-endian.

use wasmnic_plugin::device::virtqueues::Virtqueue;
use wasmnic_plugin::device::{Bar, Host, PciFunction};

use crate::{VirtioNet, feature};

pub mod status {
    pub const DRIVER_OK: u8 = 0x04;
    pub const FEATURES_OK: u8 = 0x08;
    pub const NEEDS_RESET: u8 = 0x40;
}

const BLOCK: u64 = 0x1000;
pub const BAR_SIZE: u64 = 4 * BLOCK;
const COMMON: u64 = 0;
const INTERRUPT_STATUS: u64 = 1;
const DEVICE: u64 = 2;
const NOTIFY: u64 = 3;

const DEVICE_FEATURE_SELECT: u64 = 0x00;
const DEVICE_FEATURE: u64 = 0x04;
const DRIVER_FEATURE_SELECT: u64 = 0x08;
const DRIVER_FEATURE: u64 = 0x0c;
const CONFIG_VECTOR: u64 = 0x10;
const NUM_QUEUES: u64 = 0x12;
const DEVICE_STATUS: u64 = 0x14;
const CONFIG_GENERATION: u64 = 0x15;
const QUEUE_SELECT: u64 = 0x16;
const QUEUE_SIZE: u64 = 0x18;
const QUEUE_VECTOR: u64 = 0x1a;
const QUEUE_ENABLE: u64 = 0x1c;
/// Three addresses of 64 bits, each accessed in halves.
const QUEUE_ADDRESSES: u64 = 0x20;
const COMMON_SIZE: u64 = 0x38;
const DEVICE_SIZE: u64 = 17;

/// The bits of the interrupt status.
const QUEUE_INTERRUPT: u8 = 1;
const CONFIG_INTERRUPT: u8 = 2;

const NO_VECTOR: u16 = 0xffff;
const QUEUE_ENTRIES: u16 = 1024;

#[derive(Clone, Copy)]
pub struct Queue {
    pub layout: Virtqueue,
    pub vector: Option<u16>,
    pub is_enabled: bool,
}

#[derive(Default)]
pub struct Registers {
    pub status: u8,
    pub queues: Vec<Queue>,
    features: u64,
    device_feature_word: u32,
    driver_feature_word: u32,
    selected_queue: u16,
    config_vector: Option<u16>,
    generation: u8,
    interrupt_status: u8,
}

impl Registers {
    pub fn new(pairs: u16) -> Self {
        let layout =
            Virtqueue { size: QUEUE_ENTRIES, descriptors: 0, available: 0, used: 0, quiet: false };
        let queue = Queue { layout, vector: None, is_enabled: false };
        Self { queues: vec![queue; usize::from(2 * pairs + 1)], ..Self::default() }
    }

    pub fn has(&self, feature: u64) -> bool {
        self.features & feature != 0
    }

    pub fn note_change(&mut self) {
        self.generation = self.generation.wrapping_add(1);
    }

    pub fn announce_change(&mut self, host: &mut impl Host) {
        self.note_change();
        self.interrupt_status |= CONFIG_INTERRUPT;
        self.config_vector.inspect(|&vector| host.interrupt(vector));
    }

    pub fn announce_used(&mut self, host: &mut impl Host, queue: u16) {
        self.interrupt_status |= QUEUE_INTERRUPT;
        self.queues[usize::from(queue)].vector.inspect(|&vector| host.interrupt(vector));
    }

    /// One for each queue, and one for changes of the configuration.
    fn vectors(&self) -> u16 {
        self.queues.len() as u16 + 1
    }
}

impl Queue {
    fn address(&mut self, offset: u64) -> (&mut u64, u32) {
        let Virtqueue { descriptors, available, used, .. } = &mut self.layout;
        let word = (offset - QUEUE_ADDRESSES) as u32 / 4;
        (
            [descriptors, available, used]
                .into_iter()
                .nth(word as usize / 2)
                .expect("it is in range"),
            word % 2,
        )
    }
}

fn word_of(value: u64, word: u32) -> u64 {
    u64::from(value.unbounded_shr(word.saturating_mul(u32::BITS)) as u32)
}

fn set_word(target: &mut u64, word: u32, value: u32) {
    let shifted = |bits: u32| u64::from(bits).unbounded_shl(word.saturating_mul(u32::BITS));
    *target = *target & !shifted(u32::MAX) | shifted(value);
}

/// Its position among the capabilities.
pub const WINDOW_CAPABILITY: u8 = 4;

pub fn function(registers: &Registers) -> PciFunction {
    const RED_HAT: u16 = 0x1af4;
    let capability = |kind: u8, block: u64, size: u64, rest: &[u8]| {
        let start = [16 + rest.len() as u8, kind, 0, 0, 0, 0];
        [&start, &((block * BLOCK) as u32).to_le_bytes()[..], &(size as u32).to_le_bytes(), rest]
            .concat()
    };
    PciFunction {
        vendor_id: RED_HAT,
        device_id: 0x1041,
        subsystem_vendor_id: RED_HAT,
        subsystem_id: 0x0040,
        class_code: 0x02_0000,
        revision: 1,
        bars: vec![Bar { index: 0, size: BAR_SIZE, prefetchable: true }],
        vectors: registers.vectors(),
        vendor_capabilities: vec![
            capability(1, COMMON, COMMON_SIZE, &[]),
            // With a multiplier of zero, all queues share one register.
            capability(2, NOTIFY, 4, &[0; 4]),
            capability(3, INTERRUPT_STATUS, 1, &[]),
            capability(4, DEVICE, DEVICE_SIZE, &[]),
            capability(5, COMMON, 0, &[0; 4]),
        ],
    }
}

pub fn read(device: &mut VirtioNet, host: &mut impl Host, offset: u64, size: usize) -> u64 {
    match (offset / BLOCK, offset % BLOCK) {
        (COMMON, offset) => read_common(&device.registers, offset),
        (INTERRUPT_STATUS, 0) => std::mem::take(&mut device.registers.interrupt_status).into(),
        (DEVICE, offset) => {
            const FULL_DUPLEX: u8 = 1;
            let block = [
                &device.filter.mac.to_be_bytes()[2..],
                &u16::from(host.has_link()).to_le_bytes(),
                &device.config.pairs.to_le_bytes(),
                &device.config.mtu.to_le_bytes(),
                &device.config.megabits_per_second.to_le_bytes(),
                &[FULL_DUPLEX],
            ];
            let bytes = block.concat().into_iter().skip(offset as usize).take(size);
            bytes.rev().fold(0, |value, byte| value << u8::BITS | u64::from(byte))
        }
        _ => 0,
    }
}

fn read_common(registers: &Registers, offset: u64) -> u64 {
    let queue = registers.queues.get(usize::from(registers.selected_queue)).copied();
    match (offset, queue) {
        (DEVICE_FEATURE_SELECT, _) => registers.device_feature_word.into(),
        (DEVICE_FEATURE, _) => word_of(feature::OFFERED, registers.device_feature_word),
        (DRIVER_FEATURE_SELECT, _) => registers.driver_feature_word.into(),
        (DRIVER_FEATURE, _) => word_of(registers.features, registers.driver_feature_word),
        (CONFIG_VECTOR, _) => registers.config_vector.unwrap_or(NO_VECTOR).into(),
        (NUM_QUEUES, _) => registers.queues.len() as u64,
        (DEVICE_STATUS, _) => registers.status.into(),
        (CONFIG_GENERATION, _) => registers.generation.into(),
        (QUEUE_SELECT, _) => registers.selected_queue.into(),
        (QUEUE_SIZE, Some(queue)) => queue.layout.size.into(),
        (QUEUE_VECTOR, Some(queue)) => queue.vector.unwrap_or(NO_VECTOR).into(),
        (QUEUE_ENABLE, Some(queue)) => queue.is_enabled.into(),
        (QUEUE_ADDRESSES..COMMON_SIZE, Some(mut queue)) => {
            let (address, word) = queue.address(offset);
            word_of(*address, word)
        }
        _ => 0,
    }
}

pub fn write(device: &mut VirtioNet, host: &mut impl Host, offset: u64, value: u32) {
    match (offset / BLOCK, offset % BLOCK) {
        (NOTIFY, _) => device.notified(host, value as u16),
        (COMMON, DEVICE_STATUS) => set_status(device, host, value as u8),
        (COMMON, offset) => write_common(&mut device.registers, offset, value),
        _ => {}
    }
}

fn set_status(device: &mut VirtioNet, host: &mut impl Host, mut wanted: u8) {
    let registers = &mut device.registers;
    if wanted == 0 {
        return device.reset(host);
    }
    if !feature::are_acceptable(registers.features) {
        wanted &= !(status::FEATURES_OK | status::DRIVER_OK);
    }
    let starts = wanted & !registers.status & status::DRIVER_OK != 0;
    registers.status |= wanted;
    if starts {
        device.go_live(host);
    }
}

fn write_common(registers: &mut Registers, offset: u64, value: u32) {
    let vector = Some(value as u16).filter(|&vector| vector < registers.vectors());
    let is_negotiating = registers.status & (status::FEATURES_OK | status::DRIVER_OK) == 0;
    let is_placing = registers.status & status::DRIVER_OK == 0;
    match (offset, registers.queues.get_mut(usize::from(registers.selected_queue))) {
        (DEVICE_FEATURE_SELECT, _) => registers.device_feature_word = value,
        (DRIVER_FEATURE_SELECT, _) => registers.driver_feature_word = value,
        (DRIVER_FEATURE, _) if is_negotiating => {
            set_word(&mut registers.features, registers.driver_feature_word, value);
        }
        (CONFIG_VECTOR, _) => registers.config_vector = vector,
        (QUEUE_SELECT, _) => registers.selected_queue = value as u16,
        (QUEUE_VECTOR, Some(queue)) => queue.vector = vector,
        (QUEUE_SIZE, Some(queue)) if is_placing => {
            queue.layout.size = QUEUE_ENTRIES.min(value as u16)
        }
        (QUEUE_ENABLE, Some(queue)) if is_placing => queue.is_enabled = value == 1,
        (QUEUE_ADDRESSES..COMMON_SIZE, Some(queue)) if is_placing => {
            let (address, word) = queue.address(offset);
            set_word(address, word, value);
        }
        _ => {}
    }
}
