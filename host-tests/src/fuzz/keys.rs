//! Odd keys and odd accesses through them, whose every outcome and byte the model must foresee.

use mlx5_layout::{command_out, mkc};

use super::input::Input;
use super::key_model::{Key, Layout, Model, Right};
use super::stage::{Scene, Stage, expect_no_crash};
use crate::driver::Driver;
use crate::endpoint::Endpoint;
use crate::key::Piece;
use crate::opcode::{ALLOC_PD, DESTROY_MKEY};
use crate::queue_pair::Link;
use crate::ram::PAGE;
use crate::work::Work;

/// Keys lead only to those between the first and the last.
const PAGES: u64 = 4;
const LONGEST: usize = 600;
const RIGHTS: [Right; 5] =
    [Right::Write, Right::Read, Right::Atomic, Right::LocalWrite, Right::LocalRead];

struct Trial {
    here: Endpoint,
    there: Endpoint,
    other_domain: u32,
    model: Model,
    /// All that were ever made.
    numbers: Vec<u32>,
    arena: u64,
    expected: Vec<u8>,
}

pub fn scene(stage: &Stage) -> Scene {
    let network = stage.network();
    let driver = Driver::probe(&network, stage.spec(0, "mlx5"));
    let (here, there) = Endpoint::pair(&driver, &driver, Link { mtu_code: 1, ..Link::default() });
    let expected = Vec::from_iter((0..PAGES * PAGE).map(|at| (at % 127) as u8));
    let (arena, other_domain) = (driver.ram().allocate(PAGES * PAGE), driver.allocate(ALLOC_PD));
    driver.ram().write(arena, &expected);
    there.region.write(0, &Vec::from_iter((0..LONGEST).map(|at| 128 + (at % 113) as u8)));
    let (model, numbers) = Default::default();
    let mut trial = Trial { here, there, other_domain, model, numbers, arena, expected };

    Box::new(move |bytes| {
        let input = &mut Input::new(bytes);
        trial.create(input);
        while !input.is_empty() {
            match input.below(8) {
                0..=2 => trial.create(input),
                3 => trial.destroy(input),
                // A refusal is the end of the queue pair.
                _ if !trial.access(input) => break,
                _ => {}
            }
        }
        expect_no_crash(&network);
    })
}

impl Trial {
    fn create(&mut self, input: &mut Input) {
        let (first, driver) = (self.arena + PAGE, &self.here.driver);
        let length = input.pick(&[PAGE, 64, 1, 0, 700, PAGE + 8]);
        let offset = input.pick(&[0, 8, 3, PAGE - 8]);
        let start = input.pick(&[0, 7 << 40, !(2 * PAGE - 1) - 2 * PAGE]) + offset;
        let (mode, start, layout) = match input.below(4) {
            0 => (0, first + offset.min(2 * PAGE - length), Layout::Physical),
            2 | 3 if !self.numbers.is_empty() => {
                let pieces = (0..=input.below(3)).map(|_| self.piece(input));
                (2, start, Layout::Pieces(pieces.collect()))
            }
            _ => (
                1,
                start,
                Layout::Pages((0..4).map(|_| first + PAGE * input.below(2) as u64).collect()),
            ),
        };
        let lacking = input.below(16);
        let rights = RIGHTS.into_iter().enumerate().filter(|(nth, _)| 15 - nth != lacking);
        let key = Key {
            is_free: lacking == 10,
            is_in_domain: lacking != 9,
            rights: rights.map(|(_, right)| right).collect(),
            start,
            length,
            layout,
        };

        let mut context = driver.key_context(start, length, 12);
        mkc::ACCESS_MODE_1_0.set(&mut context, mode);
        mkc::FREE.set(&mut context, key.is_free);
        mkc::PD.set(&mut context, if key.is_in_domain { driver.pd() } else { self.other_domain });
        mkc::MKEY_7_0.set(&mut context, input.below(2) as u8);
        mkc::LW.set(&mut context, key.rights.contains(&Right::LocalWrite));
        mkc::RR.set(&mut context, key.rights.contains(&Right::Read));
        mkc::RW.set(&mut context, key.rights.contains(&Right::Write));
        mkc::A.set(&mut context, key.rights.contains(&Right::Atomic));
        let list: Vec<u8> = match &key.layout {
            Layout::Physical => Vec::new(),
            Layout::Pages(pages) => pages.iter().flat_map(|it| it.to_be_bytes()).collect(),
            Layout::Pieces(pieces) => pieces.iter().flat_map(|it| it.segment()).collect(),
        };
        let number = driver.create_key(&context, &list).unwrap();
        self.numbers.push(number);
        self.model.0.insert(number, key);
    }

    fn destroy(&mut self, input: &mut Input) {
        let number = input.pick(&self.numbers);
        if self.model.0.remove(&number).is_some() {
            self.here.driver.about(DESTROY_MKEY, number >> 8, command_out::SIZE).unwrap();
        }
    }

    /// At or near an edge of a key.
    fn piece(&self, input: &mut Input) -> Piece {
        let key = self.numbers[self.numbers.len() - 1 - input.below(self.numbers.len())];
        let (start, size) = self.model.0.get(&key).map_or((0, 0), |it| (it.start, it.length));
        let length = input.pick(&[8, 1, 64, 257, LONGEST as u32]);
        let edge = input.pick(&[0, size.wrapping_sub(length.into()), 64, PAGE - 8]);
        let address = start.wrapping_add(edge).wrapping_add(input.pick(&[0, 0, 1, u64::MAX, 8]));
        Piece { key: key ^ u32::from(input.below(16) == 15), address, length }
    }

    /// Returns whether the NIC allowed it.
    fn access(&mut self, input: &mut Input) -> bool {
        let (mut odd, right) = (self.piece(input), input.pick(&RIGHTS));
        if right == Right::Atomic {
            odd.length = 8;
        }
        let length = odd.length as usize;
        let (source, sink) =
            (self.there.region.piece(0, length), self.here.region.piece(0, length));
        let succeeded = 0
            == self.here.execute(match right {
                Right::Write => Work::write(source, odd),
                Right::Read => Work::read(sink, odd),
                Right::Atomic => Work::fetch_add(sink, odd, 0),
                Right::LocalWrite => Work::read(odd, source),
                Right::LocalRead => Work::write(odd, sink),
            });

        let places = self.model.places(odd, right);
        let is_aligned =
            right != Right::Atomic || (odd.address | places[0].unwrap_or(0)).is_multiple_of(8);
        let story = || format!("{right:?} of {odd:x?} with {:x?}", self.model);
        assert_eq!(succeeded, is_aligned && places.iter().all(Option::is_some), "{}", story());

        let found = self.here.driver.ram().read_vec(self.arena, self.expected.len());
        let (written, read) = (self.there.region.read(0, length), self.here.region.read(0, length));
        for (nth, place) in places.iter().enumerate() {
            let Some(at) = place.map(|it| (it - self.arena) as usize) else { continue };
            match (succeeded, matches!(right, Right::Write | Right::LocalWrite)) {
                (true, true) => self.expected[at] = written[nth],
                (true, false) => assert_eq!(read[nth], self.expected[at], "{}", story()),
                // A write that fails may have begun.
                (false, true) => self.expected[at] = found[at],
                (false, false) => {}
            }
        }
        assert!(found == self.expected, "other bytes changed in {}", story());
        succeeded
    }
}
