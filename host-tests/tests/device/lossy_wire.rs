//! Two transports in virtual time, over a wire that loses, repeats and reorders packets.

use std::time::Duration;

use fastrand::Rng;
use mlx5_driver::layout::qpc;
use mlx5_driver::{Cable, Driver, Endpoint, Link, Network, Work};
use wasmnic::{PluginKind, PluginSpec};

use crate::random_bytes;

const MESSAGES: usize = 120;
const SLOT: usize = 4096;
const TICK: Duration = Duration::from_micros(200);
const WRAP: u32 = 1 << 24;
/// Where the atomics add, past all slots.
const SUM: usize = MESSAGES * SLOT;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Send,
    Write,
    Read,
    Add,
}

fn spoil(cable: &Cable, from: usize, rng: &mut Rng, held: &mut Vec<mlx5_driver::Packet>) {
    let mut arriving: Vec<_> = held.extract_if(.., |_| rng.bool()).collect();
    for packet in cable.take(from) {
        match rng.u8(..100) {
            0..4 => {}
            4..8 => arriving.extend([packet.clone(), packet]),
            8..12 => held.push(packet),
            _ => arriving.push(packet),
        }
    }
    cable.give(1 - from, &arriving);
}

/// Every message must arrive once, in order and intact.
pub fn exchange(cable: &Cable, seed: u64) {
    use Operation::*;
    let mut rng = Rng::with_seed(seed);
    let first_psn = WRAP - rng.u32(1..200);
    let link = Link { mtu_code: 1, first_psn, log_reads: rng.u8(..=4), ..Link::default() };
    let (mut here, mut there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], link);
    let data = random_bytes(seed, MESSAGES * SLOT);
    let plan: Vec<_> = (0..MESSAGES)
        .map(|index| (index * SLOT, [Send, Write, Read, Add][rng.usize(..4)], rng.usize(..SLOT)))
        .collect();

    for &(at, operation, length) in &plan {
        let source = if operation == Read { &there.region } else { &here.region };
        source.write(at, &data[at..][..length]);
        let (own, theirs) = (here.region.piece(at, length), there.region.piece(at, length));
        if operation == Send {
            there.qp.receive(there.region.piece(at, SLOT));
        }
        here.qp.post(match operation {
            Send => Work::send_with_immediate(own, at as u32),
            Write => Work::write(own, theirs),
            Read => Work::read(own, theirs),
            Add => Work::fetch_add(here.region.piece(at, 8), there.region.piece(SUM, 8), 1),
        });
    }
    here.qp.ring();

    let (mut held, mut completed) = ([Vec::new(), Vec::new()], 0);
    for _ in 0..100_000 {
        (0..2).for_each(|from| spoil(cable, from, &mut rng, &mut held[from]));
        while let Some(done) = here.cq.poll() {
            assert_eq!((done.counter, done.syndrome), (completed, 0), "seed {seed}");
            completed += 1;
        }
        if usize::from(completed) == MESSAGES {
            break;
        }
        cable.advance(TICK);
    }
    assert_eq!(usize::from(completed), MESSAGES, "seed {seed}");
    cable.flush();

    let mut sum = 0u64;
    for &(at, operation, length) in &plan {
        if operation == Add {
            assert_eq!(here.region.read(at, 8), sum.to_le_bytes(), "seed {seed}");
            sum += 1;
            continue;
        }
        let target = if operation == Read { &here.region } else { &there.region };
        assert!(target.read(at, length) == data[at..][..length], "seed {seed}, offset {at}");
        if operation == Send {
            let arrival = there.cq.poll().map(|it| (it.immediate, it.length, it.syndrome));
            assert_eq!(arrival, Some((at as u32, length as u32, 0)), "seed {seed}");
        }
    }
    assert_eq!((there.cq.poll(), there.region.read(SUM, 8)), (None, sum.to_le_bytes().into()));
    assert!(qpc::NEXT_RCV_PSN.get(&there.qp.context()) < first_psn, "the PSNs did not wrap");
}

#[test]
fn every_message_arrives_once_in_order_and_intact_across_the_psn_wrap() {
    let cable = Cable::default();
    (0..40).for_each(|seed| exchange(&cable, seed));
}

fn with_transport(index: u8, name: &str) -> Driver {
    let mut spec = Network::spec(index);
    spec.transport = PluginSpec::builtin(PluginKind::Transport, name).unwrap();
    Driver::probe(&Network::new(), spec)
}

#[test]
fn so_it_does_with_selective_repeat() {
    let cable = Cable::between([0, 1].map(|index| with_transport(index, "selective-repeat")));
    (0..40).for_each(|seed| exchange(&cable, seed));
}

#[test]
fn selective_repeat_resends_only_the_lost_packet_of_a_write_or_a_read() {
    let cable = Cable::between([0, 1].map(|index| with_transport(index, "selective-repeat")));
    let (mut here, there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], Link::default());
    let (own, theirs) = (here.region.piece(0, 10 * SLOT), there.region.piece(0, 10 * SLOT));
    for (sender, work) in [(0, Work::write(own, theirs)), (1, Work::read(own, theirs))] {
        let data = random_bytes(sender as u64, 10 * SLOT);
        [&here, &there][sender].region.write(0, &data);
        here.qp.send(work);
        cable.give(1, &if sender == 1 { cable.take(0) } else { Vec::new() });
        let mut packets = cable.take(sender);
        let lost = packets.remove(4);
        cable.give(1 - sender, &packets);
        cable.give(sender, &cable.take(1 - sender));
        let resent = cable.take(sender);
        assert_eq!(Vec::from_iter(resent.iter().map(|packet| packet.psn())), [lost.psn()]);
        cable.give(1 - sender, &resent);
        cable.flush();
        assert_eq!(here.cq.poll().map(|done| done.syndrome), Some(0));
        assert!([&there, &here][sender].region.read(0, data.len()) == data);
    }
}
