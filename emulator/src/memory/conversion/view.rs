//! A key's memory as the wire sees it.

use std::cell::RefCell;
use std::iter;
use std::ops::Range;

use super::cipher::Cipher;
use super::codec::Codec;
use super::signature::Flaw;
use crate::memory::access::Denied;
use crate::wit::conversions;

/// The bytes under a conversion.
pub trait Backing {
    fn length(&self) -> u64;
    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Denied>;
    fn write(&self, offset: u64, data: &[u8]) -> Result<(), Denied>;
}

/// From memory to the wire.
pub struct Conversion(Vec<Stage>);

struct Stage {
    codec: Codec,
    /// The index and the first bytes of the unit that packets are filling.
    unfinished: RefCell<(u64, Vec<u8>)>,
}

impl Conversion {
    pub fn new(stages: &[conversions::Stage]) -> Option<Self> {
        let stage = |it| Some(Stage { codec: Codec::new(it)?, unfinished: RefCell::default() });
        stages.iter().map(stage).collect::<Option<_>>().map(Self)
    }

    /// At most.
    pub fn bytes(&self) -> usize {
        let each = size_of::<Stage>() + Cipher::HEAP_BYTES;
        self.0.iter().map(|stage| each + stage.codec.sizes()[1]).sum()
    }

    pub fn wire_length(&self, in_memory: u64) -> u64 {
        outer_length(&self.0, in_memory)
    }

    pub fn over<'a>(&'a self, memory: &'a dyn Backing, report: &'a dyn Fn(Flaw)) -> impl Backing {
        View { stages: &self.0, memory, report }
    }
}

fn outer_length(stages: &[Stage], in_memory: u64) -> u64 {
    stages.iter().fold(in_memory, |length, stage| stage.codec.outer_length(length))
}

#[derive(Clone, Copy)]
struct View<'a> {
    stages: &'a [Stage],
    memory: &'a dyn Backing,
    report: &'a dyn Fn(Flaw),
}

impl Backing for View<'_> {
    fn length(&self) -> u64 {
        outer_length(self.stages, self.memory.length())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Denied> {
        let Some((stage, inner)) = self.peel() else { return self.memory.read(offset, into) };
        for (index, in_unit, part) in stage.units(offset, into.len()) {
            let (unit, flaw) = stage.outer_unit(&inner, index)?;
            flaw.filter(|_| in_unit.end == unit.len()).into_iter().for_each(self.report);
            into[part].copy_from_slice(&unit[in_unit]);
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), Denied> {
        let Some((stage, inner)) = self.peel() else { return self.memory.write(offset, data) };
        let [inner_size, outer_size] = stage.codec.sizes();
        for (index, in_unit, part) in stage.units(offset, data.len()) {
            let in_order = stage.go_on_with(index, in_unit.start, &data[part.clone()]);
            let (is_checked, known) = match &in_order {
                Some(unit) if unit.len() < outer_size => (false, stage.codec.settled(unit.len())),
                whole => (whole.is_some(), inner_size),
            };
            let mut unit = match in_order {
                Some(unit) => unit,
                None => {
                    let (mut unit, _) =
                        stage.outer_unit(&View { report: &|_| (), ..inner }, index)?;
                    unit[in_unit.clone()].copy_from_slice(&data[part]);
                    unit
                }
            };
            let flaw = stage.codec.convert(index, &mut unit, true);
            flaw.filter(|_| is_checked).into_iter().for_each(self.report);
            let first = stage.codec.settled(in_unit.start);
            let end = known.min(stage.inner_bytes(&inner, index)).max(first);
            inner.write(index * inner_size as u64 + first as u64, &unit[first..end])?;
        }
        Ok(())
    }
}

impl<'a> View<'a> {
    /// The outermost stage, and all that lies under it.
    fn peel(self) -> Option<(&'a Stage, Self)> {
        self.stages.split_last().map(|(last, stages)| (last, Self { stages, ..self }))
    }
}

impl Stage {
    /// For each unit that an access touches: its index, and the same bytes in it and in the access.
    fn units(
        &self,
        offset: u64,
        length: usize,
    ) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
        let ([_, size], mut done) = (self.codec.sizes(), 0);
        iter::from_fn(move || {
            let at = offset + done as u64;
            let start = (at % size as u64) as usize;
            let bytes = (size - start).min(length - done);
            done += bytes;
            (bytes > 0).then(|| (at / size as u64, start..start + bytes, done - bytes..done))
        })
    }

    /// The last unit may be short.
    fn inner_bytes(&self, inner: &View, index: u64) -> usize {
        let size = self.codec.sizes()[0] as u64;
        inner.length().saturating_sub(index * size).min(size) as usize
    }

    fn outer_unit(&self, inner: &View, index: u64) -> Result<(Vec<u8>, Option<Flaw>), Denied> {
        let ([size, _], mut unit) = (self.codec.sizes(), vec![0; self.inner_bytes(inner, index)]);
        inner.read(index * size as u64, &mut unit)?;
        let is_whole = unit.len() == size;
        let flaw = self.codec.convert(index, &mut unit, false).filter(|_| is_whole);
        Ok((unit, flaw))
    }

    /// Returns the unit up to the end of these bytes, if all before them have just come.
    fn go_on_with(&self, index: u64, start: usize, bytes: &[u8]) -> Option<Vec<u8>> {
        let (latest, so_far) = &mut *self.unfinished.borrow_mut();
        (start == 0 || (*latest == index && start <= so_far.len())).then_some(())?;
        let unit = [&so_far[..start], bytes].concat();
        let is_whole = unit.len() == self.codec.sizes()[1];
        (*latest, *so_far) = (index, if is_whole { Vec::new() } else { unit.clone() });
        Some(unit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wit::conversions::{Escape, Guard, Part, Signature, Signatures, Stage as Given};

    impl Backing for RefCell<Vec<u8>> {
        fn length(&self) -> u64 {
            self.borrow().len() as u64
        }

        fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Denied> {
            into.copy_from_slice(&self.borrow()[offset as usize..][..into.len()]);
            Ok(())
        }

        fn write(&self, offset: u64, data: &[u8]) -> Result<(), Denied> {
            self.borrow_mut()[offset as usize..][..data.len()].copy_from_slice(data);
            Ok(())
        }
    }

    fn signature(guard: Guard, starts_with_ones: bool) -> Option<Signature> {
        let (application, application_mask, reference) = (0xabcd, u16::MAX, 7);
        let (counts, escape) = (true, Escape::Application);
        Some(Signature {
            guard,
            starts_with_ones,
            application,
            application_mask,
            reference,
            counts,
            escape,
        })
    }

    fn signed(block_bytes: u16, memory: Option<Signature>, wire: Option<Signature>) -> Given {
        Given::Signatures(Signatures { block_bytes, memory, wire, checked: u8::MAX, copied: 0 })
    }

    fn cipher(unit_bytes: u16, secret: Vec<u8>, tweak: u64) -> Given {
        let (tweak, encrypts_wire) = ((0, tweak), true);
        Given::Cipher(conversions::Cipher { unit_bytes, secret, tweak, encrypts_wire })
    }

    fn sent(stages: &[Given], memory: &[u8]) -> Vec<u8> {
        let (conversion, memory) =
            (Conversion::new(stages).unwrap(), RefCell::new(memory.to_vec()));
        let view = conversion.over(&memory, &|flaw| panic!("{flaw:?}"));
        let mut wire = vec![0; view.length() as usize];
        view.read(0, &mut wire).unwrap();
        wire
    }

    /// The memory and the flaws, after these ranges of the wire's bytes have come.
    fn received(
        stages: &[Given],
        size: usize,
        wire: &[u8],
        parts: &[Range<usize>],
    ) -> (Vec<u8>, Vec<Flaw>) {
        let (conversion, memory) = (Conversion::new(stages).unwrap(), RefCell::new(vec![0; size]));
        let flaws = RefCell::new(Vec::new());
        let report = |flaw| flaws.borrow_mut().push(flaw);
        for part in parts {
            conversion
                .over(&memory, &report)
                .write(part.start as u64, &wire[part.clone()])
                .unwrap();
        }
        (memory.take(), flaws.take())
    }

    #[test]
    fn guards_have_their_published_check_values() {
        for (guard, starts_with_ones, expected) in [
            (Guard::T10Crc, false, "d0dbabcd00000007"),
            (Guard::IpChecksum, false, "f62aabcd00000007"),
            (Guard::Crc32, true, "2639f4cb"),
            (Guard::Crc32c, true, "839206e3"),
        ] {
            let wire = sent(&[signed(9, None, signature(guard, starts_with_ones))], b"123456789");
            assert_eq!(hex::encode(&wire[9..]), expected);
        }
    }

    #[test]
    fn the_cipher_gives_the_second_vector_of_ieee_1619() {
        let stage = cipher(32, [[0x11; 16], [0x22; 16]].concat(), 0x33_3333_3333);
        let expected = "c454185e6a16936e39334038acef838bfb186fff7480adc4289382ecd6d394f0";
        assert_eq!(hex::encode(sent(&[stage], &[0x44; 32])), expected);
    }

    #[test]
    fn any_stages_undo_their_work_however_the_packets_are_cut_or_repeated() {
        let mut random = fastrand::Rng::with_seed(1);
        let data = Vec::from_iter(iter::repeat_with(|| random.u8(..)).take(2048));
        let (t10, crc) = (signature(Guard::T10Crc, false), signature(Guard::Crc32, true));
        let with_t10 = sent(&[signed(512, None, t10)], &data);
        for (stages, memory) in [
            (vec![signed(512, None, t10)], &data),
            (vec![signed(512, t10, None)], &with_t10),
            (vec![signed(512, t10, None), signed(1024, None, crc)], &with_t10),
            (vec![signed(512, None, t10), cipher(520, vec![5; 64], 9)], &data),
            (vec![cipher(512, vec![5; 32], u64::MAX), signed(512, None, crc)], &data),
        ] {
            let wire = sent(&stages, memory);
            for _ in 0..20 {
                let (mut parts, mut end) = (Vec::new(), 0usize);
                while end < wire.len() {
                    let start = end.saturating_sub(random.usize(..2) * random.usize(..700));
                    end = wire.len().min(end + random.usize(1..700));
                    parts.push(start..end);
                }
                assert_eq!(
                    received(&stages, memory.len(), &wire, &parts),
                    (memory.clone(), vec![])
                );
            }
        }
    }

    #[test]
    fn a_wrong_byte_is_blamed_on_its_part_and_block_unless_the_tag_excuses_it() {
        let stages = [signed(512, None, signature(Guard::T10Crc, false))];
        let good = sent(&stages, &[3; 1024]);
        for (spoilt, expected) in [
            (600..601, Some(Part::Guard)),
            (1034..1035, Some(Part::Application)),
            (1039..1040, Some(Part::Reference)),
            (1030..1036, None),
        ] {
            let mut wire = good.clone();
            wire[spoilt].fill(u8::MAX);
            let (_, flaws) = received(&stages, 1024, &wire, &[0..1035, 1035..1040]);
            let found = Vec::from_iter(flaws.iter().map(|flaw| (flaw.part, flaw.offset)));
            assert_eq!(found, Vec::from_iter(expected.map(|part| (part, 520))));
        }
    }
}
