//! Seeded nonsense for a device that is set up. No plugin may trap, and the engine may not panic.

use std::time::Duration;

use fastrand::Rng;
use mlx5_driver::layout::*;
use mlx5_driver::opcode::*;
use mlx5_driver::{Cable, Endpoint, Link, Network, Piece, Work, syndrome};

/// `WASMNIC_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("WASMNIC_SEEDS").map_or(20, |count| count.parse().unwrap())
}

#[track_caller]
fn expect_no_crash(network: &Network, seed: u64) {
    assert_eq!(network.engine().nics()[0].number("crashes"), Some(0), "seed {seed}");
}

/// Small numbers name objects that exist, and extreme ones find overflows.
fn spoil(rng: &mut Rng, bytes: &mut [u8], changes: usize) {
    for _ in 0..rng.usize(..=changes) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..4) {
            0 => bytes[at | 3] = rng.u8(..0x14),
            1 => bytes[at & !3..=at | 3].fill(0xff),
            2 => bytes[at] ^= 1 << rng.u8(..8),
            _ => bytes[at] = rng.u8(..),
        }
    }
}

#[test]
fn commands() {
    let known =
        [0x100..0x110, 0x200..0x207, 0x301..0x304, 0x400..0x404, 0x500..0x50f, 0x705..0x714];
    let known = known.into_iter().chain([0x750..0x774, 0x800..0x827, 0x900..0x93d, 0xa04..0xa0b]);
    let opcodes: Vec<u16> =
        known.flatten().filter(|opcode| ![0x103, 0x105].contains(opcode)).collect();
    for seed in seeds() {
        let (network, mut rng) = (Network::new(), Rng::with_seed(seed));
        let driver = network.add_nic(0);
        let (here, there) = Endpoint::pair(&driver, &driver, Link::default());
        // Its objects' numbers lie where most commands look for them.
        let model = here.qp.modification(&driver, there.qp.number, Link::default());
        for _ in 0..3000 {
            let mut input = if rng.bool() { model.clone() } else { vec![0; model.len()] };
            input.resize([16, 0x40, 0x110, 0x200, 0x1010][rng.usize(..5)], 0);
            let length = input.len().min(0x140);
            spoil(&mut rng, &mut input[4..length], 24);
            command_in::UID.set(&mut input, rng.u16(..8).saturating_sub(6));
            _ = driver.try_command(
                opcodes[rng.usize(..opcodes.len())],
                &input,
                [16, 0x110, 0x1010][rng.usize(..3)],
            );
        }
        expect_no_crash(&network, seed);
    }
}

#[test]
fn work_requests_and_register_writes() {
    for seed in seeds() {
        let (network, mut rng) = (Network::new(), Rng::with_seed(seed));
        let driver = network.add_nic(0);
        for _ in 0..100 {
            let (mut here, mut there) = Endpoint::pair(&driver, &driver, Link::default());
            there.qp.receive(there.region.piece(0, 4096));
            for _ in 0..4 {
                let mut work =
                    Work::new([0, 1, 8, 9, 10, 11, 0x10, 0x11, 0x12, 0x25][rng.usize(..10)]);
                work = if rng.bool() { work.remote(there.region.piece(0, 64)) } else { work };
                work = work.immediate(there.region.key).data(here.region.piece(0, 64));
                for _ in 0..rng.usize(..8) {
                    spoil(&mut rng, work.segment(16), 3);
                }
                here.qp.send(work);
            }
            let mut doorbell = [0; 8];
            spoil(&mut rng, &mut doorbell, 3);
            driver.write_uar(
                [0x20, 0x40, 0x48, 0x800, 0x804, 0x900][rng.usize(..6)],
                &doorbell[..1 << rng.u8(..4)],
            );
            network.run_for(Duration::from_millis(1));
        }
        expect_no_crash(&network, seed);
    }
}

#[test]
fn frames() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let cable = Cable::between([0, 1].map(|index| {
            let mut spec = Network::spec(index);
            let transport = ["rocev2", "selective-repeat"][seed as usize % 2];
            spec.transport =
                wasmnic::PluginSpec::builtin(wasmnic::PluginKind::Transport, transport).unwrap();
            spec.icrc = wasmnic::PluginSpec::builtin(wasmnic::PluginKind::Icrc, "ignore").unwrap();
            mlx5_driver::Driver::probe(&Network::new(), spec)
        }));
        for _ in 0..50 {
            let link = Link { mtu_code: 1, ..Link::default() };
            let (mut here, mut there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], link);
            let (own, theirs) = (here.region.piece(0, 1500), there.region.piece(0, 1500));
            there.qp.receive(theirs);
            let add = Work::fetch_add(here.region.piece(0, 8), theirs, 1);
            for work in [Work::read(own, theirs), Work::send(own), add, Work::write(own, theirs)] {
                here.qp.send(work);
            }
            for from in [0, 1].repeat(4) {
                let mut packets = cable.take(from);
                for packet in &mut packets {
                    let (start, odds) = (packet.bth_start(), rng.u8(..12));
                    match odds {
                        0 => spoil(&mut rng, &mut packet.0[start..start + 16], 2),
                        1 => spoil(&mut rng, &mut packet.0[12..start + 18], 2),
                        2 => packet.0[start] = [rng.u8(..0x18), 0xe0, 0x81, 0xc4][rng.usize(..4)],
                        _ => {}
                    }
                }
                cable.give(1 - from, &packets);
                cable.advance(Duration::from_millis(2));
            }
            [&here, &there].iter().for_each(|end| end.qp.fail());
        }
        cable.drivers.iter().for_each(|driver| expect_no_crash(driver.network(), seed));
    }
}

#[test]
fn another_domains_key_a_wrapping_length_and_unmapped_memory_each_fail_their_request() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    let mut context = b.key_context(0, 8, 12);
    mkc::PD.set(&mut context, b.allocate(ALLOC_PD));
    let foreign =
        b.create_key(&context, &(u128::from(b.ram().allocate(8)) << 64).to_be_bytes()).unwrap();
    let write = Work::write(here.region.piece(0, 8), Piece { key: foreign, address: 0, length: 8 });
    assert_eq!(here.execute(write), syndrome::REMOTE_ACCESS);

    let (mut here, _there) = Endpoint::pair(&a, &b, Link::default());
    let wrapping = Piece { address: u64::MAX - 3, ..there.region.piece(0, 8) };
    assert_eq!(
        here.execute(Work::write(here.region.piece(0, 8), wrapping)),
        syndrome::REMOTE_ACCESS
    );

    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    let size = Endpoint::REGION_SIZE;
    here.qp.send(Work::write(here.region.piece(0, size), there.region.piece(0, size)));
    network.step();
    network.step();
    network.engine().memory(b.nic()).unmap(there.region.piece(0, size).address, size as u64);
    assert_eq!(here.wait().syndrome, syndrome::REMOTE_ACCESS);
}
