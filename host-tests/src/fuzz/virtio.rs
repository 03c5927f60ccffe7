//! A virtio-net NIC with its rings in place, and what a guest can do to those.

use wasmnic::{NicId, PortId};

use super::input::Input;
use super::rig::frame_start;
use super::stage::{Scene, Stage, steps};
use crate::network::Network;
use crate::ram::Ram;

const ENTRIES: u16 = 16;
const AVAILABLE: u64 = 0x400;
const USED: u64 = 0x800;
const NOTIFY: u64 = 0x3000;

const NEXT: u16 = 1;
const WRITE: u16 = 2;
const INDIRECT: u16 = 4;

const RECEIVE: usize = 0;
const CONTROL: usize = 2;

/// All that the device offers but several queues, and mergeable buffers.
const FEATURES: u64 = 1 << 56 | 1 << 32 | 1 << 28 | 0x8f_3823;
const MERGEABLE_BUFFERS: u64 = 1 << 15;

pub fn scene(stage: &Stage) -> Scene {
    let network = stage.alone(stage.spec(0, "virtio-net"));
    let mut device = Virtio::new(&network, FEATURES | [MERGEABLE_BUFFERS, 0][stage.variant]);
    steps([network], move |input| device.abuse(input))
}

struct Virtio {
    network: Network,
    nic: NicId,
    port: PortId,
    ram: Ram,
    /// A page for each queue, and how many chains it has been offered.
    rings: [(u64, u16); 3],
}

impl Virtio {
    fn new(network: &Network, features: u64) -> Self {
        let (ram, nic) = (Ram::new(), network.engine().find_nic("nic").unwrap());
        ram.share(network.engine().nic(nic).memory(), 0, 0);
        let rings = [(); 3].map(|()| (ram.allocate(4096), 0));
        let device = Self { network: network.clone(), nic, port: network.cable(), ram, rings };

        for word in 0..2 {
            device.write(0x08, word);
            device.write(0x0c, features >> (32 * word));
        }
        for (queue, (page, _)) in (0..).zip(rings) {
            let places = [(0x20, page), (0x28, page + AVAILABLE), (0x30, page + USED)];
            let settings = [(0x16, queue), (0x18, ENTRIES.into()), (0x1a, queue), (0x1c, 1)];
            settings.into_iter().chain(places).for_each(|(at, value)| device.write(at, value));
        }
        device.write(0x14, 0x0f);
        device
    }

    fn write(&self, offset: u64, value: u64) {
        let bytes = (value as u32).to_le_bytes();
        self.network.write_bar(self.nic, 0, offset, &bytes);
    }

    fn abuse(&mut self, input: &mut Input) {
        let (queue, now) = (input.below(3), self.network.now());
        match input.below(12) {
            0 => {
                let offset = 0x1000 * input.below(4) + input.below(0x40);
                self.network.read_bar::<4>(self.nic, 0, offset as u64);
                self.write(offset as u64, (input.any::<u32>() >> input.below(32)).into());
            }
            1 => {
                let address = self.rings[queue].0 + input.pick(&[0, 64, AVAILABLE]);
                let mut bytes: [u8; 64] = self.ram.read(address);
                input.spoil(&mut bytes, &[]);
                self.ram.write(address, &bytes);
                self.write(NOTIFY, queue as u64);
            }
            2 | 3 => {
                let mut frame = frame_start(input);
                frame.resize(input.pick(&[200, 14, 1500, 9000]), 0);
                self.network.engine().inject(self.port, now, &frame);
            }
            4..=6 => {
                self.network.step();
                self.network.take_frames(self.port);
                self.network.set_time(now + std::time::Duration::from_micros(500));
            }
            _ => self.offer(queue, input),
        }
    }

    /// Offers a chain of two buffers, either of which may be unsound.
    fn offer(&mut self, queue: usize, input: &mut Input) {
        let buffer = self.ram.allocate(16 << 10);
        let mut content = [0; 12].to_vec();
        if queue == CONTROL {
            content[..2].copy_from_slice(&[input.below(5) as u8, input.below(2) as u8]);
        }
        input.spoil(&mut content, &[]);
        self.ram.write(buffer, &[content, frame_start(input)].concat());

        let (page, offered) = &mut self.rings[queue];
        let is_indirect: bool = input.any();
        let head = 2 * *offered % ENTRIES;
        let lengths = [(); 2].map(|()| input.pick(&[12, 1, 0, 200, 3000, u32::MAX]));
        let first_flags = NEXT | if queue == RECEIVE { WRITE } else { 0 };
        let second_flags = if queue == RECEIVE || queue == CONTROL { WRITE } else { 0 };
        let mut chain = [
            descriptor(buffer, lengths[0], first_flags, if is_indirect { 1 } else { head + 1 }),
            descriptor(buffer + u64::from(lengths[0]), lengths[1], second_flags, 0),
        ]
        .concat();
        if input.below(4) == 3 {
            input.spoil(&mut chain, &[]);
        }
        if is_indirect {
            let table = self.ram.allocate(32);
            self.ram.write(table, &chain);
            chain = descriptor(table, 32, INDIRECT, 0);
        }
        self.ram.write(*page + 16 * u64::from(head), &chain);
        self.ram
            .write(*page + AVAILABLE + 4 + 2 * u64::from(*offered % ENTRIES), &head.to_le_bytes());
        *offered += 1;
        self.ram.write(*page + AVAILABLE + 2, &offered.to_le_bytes());
        self.write(NOTIFY, queue as u64);
    }
}

fn descriptor(address: u64, length: u32, flags: u16, next: u16) -> Vec<u8> {
    [&address.to_le_bytes()[..], &length.to_le_bytes(), &flags.to_le_bytes(), &next.to_le_bytes()]
        .concat()
}
