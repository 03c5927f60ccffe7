//! The common registers: the status, the features, and each queue's place and vector.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::virtqueues::{Used, Virtqueue};

use crate::feature;

mod status {
    pub const DRIVER_OK: u8 = 0x04;
    pub const FEATURES_OK: u8 = 0x08;
    pub const NEEDS_RESET: u8 = 0x40;
}

const DEVICE_FEATURE_SELECT: u64 = 0x00;
const DEVICE_FEATURE: u64 = 0x04;
const DRIVER_FEATURE_SELECT: u64 = 0x08;
const DRIVER_FEATURE: u64 = 0x0c;
const CONFIG_VECTOR: u64 = 0x10;
const NUM_QUEUES: u64 = 0x12;
pub const DEVICE_STATUS: u64 = 0x14;
const CONFIG_GENERATION: u64 = 0x15;
const QUEUE_SELECT: u64 = 0x16;
const QUEUE_SIZE: u64 = 0x18;
const QUEUE_VECTOR: u64 = 0x1a;
const QUEUE_ENABLE: u64 = 0x1c;
/// Three addresses of 64 bits, each accessed in halves.
const QUEUE_ADDRESSES: u64 = 0x20;
pub const COMMON_SIZE: u64 = 0x38;

/// The bits of the interrupt status.
const QUEUE_INTERRUPT: u8 = 1;
const CONFIG_INTERRUPT: u8 = 2;

const NO_VECTOR: u16 = 0xffff;
const QUEUE_ENTRIES: u16 = 1024;

#[derive(Clone, Copy)]
struct Queue {
    layout: Virtqueue,
    vector: Option<u16>,
    is_enabled: bool,
}

#[derive(Default)]
pub struct Registers {
    status: u8,
    queues: Vec<Queue>,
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

    /// How many pairs of queues the driver has agreed to.
    pub fn pairs(&self) -> u16 {
        if self.has(feature::MQ) { self.queues.len() as u16 / 2 } else { 1 }
    }

    /// Nothing unless the driver has enabled the queue.
    pub fn layout(&self, queue: u16) -> Option<Virtqueue> {
        self.queues.get(usize::from(queue)).filter(|it| it.is_enabled).map(|it| it.layout)
    }

    pub fn is_running(&self) -> bool {
        self.status & (status::DRIVER_OK | status::NEEDS_RESET) == status::DRIVER_OK
    }

    /// Takes the bits that it can accept, and says whether they start the device.
    pub fn add_status(&mut self, mut wanted: u8) -> bool {
        if !feature::are_acceptable(self.features) {
            wanted &= !(status::FEATURES_OK | status::DRIVER_OK);
        }
        let starts = wanted & !self.status & status::DRIVER_OK != 0;
        self.status |= wanted;
        starts
    }

    pub fn ask_for_reset(&mut self) {
        self.status |= status::NEEDS_RESET;
    }

    /// Stops the device until the driver resets it.
    pub fn break_down(&mut self, host: &mut impl Host, rule: Rule, queue: u16, cause: &str) {
        host.report(rule, &format!("virtqueue {queue}: {cause}"));
        host.set_port_enabled(false);
        self.ask_for_reset();
        self.announce_change(host);
    }

    pub fn note_change(&mut self) {
        self.generation = self.generation.wrapping_add(1);
    }

    pub fn announce_change(&mut self, host: &mut impl Host) {
        self.note_change();
        self.interrupt_status |= CONFIG_INTERRUPT;
        self.config_vector.inspect(|&vector| host.interrupt(vector));
    }

    pub fn give_back(&mut self, host: &mut impl Host, queue: u16, chains: &[Used]) {
        if host.give_chains(queue as u8, chains) {
            self.interrupt_status |= QUEUE_INTERRUPT;
            self.queues[usize::from(queue)].vector.inspect(|&vector| host.interrupt(vector));
        }
    }

    /// Reading clears it.
    pub fn take_interrupt_status(&mut self) -> u8 {
        std::mem::take(&mut self.interrupt_status)
    }

    /// One for each queue, and one for changes of the configuration.
    pub fn vectors(&self) -> u16 {
        self.queues.len() as u16 + 1
    }

    pub fn read(&self, offset: u64) -> u64 {
        let queue = self.queues.get(usize::from(self.selected_queue)).copied();
        match (offset, queue) {
            (DEVICE_FEATURE_SELECT, _) => self.device_feature_word.into(),
            (DEVICE_FEATURE, _) => word_of(feature::OFFERED, self.device_feature_word),
            (DRIVER_FEATURE_SELECT, _) => self.driver_feature_word.into(),
            (DRIVER_FEATURE, _) => word_of(self.features, self.driver_feature_word),
            (CONFIG_VECTOR, _) => self.config_vector.unwrap_or(NO_VECTOR).into(),
            (NUM_QUEUES, _) => self.queues.len() as u64,
            (DEVICE_STATUS, _) => self.status.into(),
            (CONFIG_GENERATION, _) => self.generation.into(),
            (QUEUE_SELECT, _) => self.selected_queue.into(),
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

    /// Any but the status.
    pub fn write(&mut self, offset: u64, value: u32) {
        let vector = Some(value as u16).filter(|&vector| vector < self.vectors());
        let is_negotiating = self.status & (status::FEATURES_OK | status::DRIVER_OK) == 0;
        let is_placing = self.status & status::DRIVER_OK == 0;
        match (offset, self.queues.get_mut(usize::from(self.selected_queue))) {
            (DEVICE_FEATURE_SELECT, _) => self.device_feature_word = value,
            (DRIVER_FEATURE_SELECT, _) => self.driver_feature_word = value,
            (DRIVER_FEATURE, _) if is_negotiating => {
                set_word(&mut self.features, self.driver_feature_word, value);
            }
            (CONFIG_VECTOR, _) => self.config_vector = vector,
            (QUEUE_SELECT, _) => self.selected_queue = value as u16,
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
