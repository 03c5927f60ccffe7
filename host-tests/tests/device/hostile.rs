//! What a broken or hostile driver may try. No plugin may trap, and the engine may not panic.

use std::process::Command;

use mlx5_driver::fuzz::TARGETS;
use mlx5_driver::{Endpoint, Link, Network, Piece, Refused, Work};

#[test]
fn the_fuzz_targets_take_random_bytes() {
    for name in TARGETS.map(|target| target.name) {
        let mut fuzz = Command::new(env!("CARGO_BIN_EXE_fuzz"));
        let output = fuzz.arg(name).env("GLIBC_TUNABLES", "glibc.pthread.rseq=0").output().unwrap();
        let [seeds, errors] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{name}, {:?}: {errors}", seeds.lines().last());
    }
}

#[test]
fn a_flood_of_doorbells_leaves_no_backlog_and_a_bounded_list_of_reports() {
    let network = Network::new();
    let driver = network.add_nic(0);
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    for _ in 0..100_000 {
        here.qp.ring();
        driver.write_uar(0x800, &[0xff; 8]);
    }
    assert_eq!(network.step(), None);
    assert_eq!(network.engine().findings().len(), 1024);
    assert_eq!(here.execute(Work::write(here.region.piece(0, 8), there.region.piece(0, 8))), 0);
}

#[test]
fn keys_run_out_at_their_limit_and_the_last_one_works() {
    const LIMIT: usize = 1 << 18;
    let network = Network::new();
    let driver = network.add_nic(0);
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    let target = there.region.piece(0, 8);
    let context = driver.key_context(target.address, 8, 12);
    let create = || driver.create_key(&context, &target.address.to_be_bytes());
    let keys = Vec::from_iter((0..LIMIT).map_while(|_| create().ok()));
    assert!(keys.len() > LIMIT - 100, "only {} keys", keys.len());
    assert_eq!(create(), Err(Refused(8)));

    here.region.write(0, b"last key");
    let target = Piece { key: keys[keys.len() - 1], ..target };
    assert_eq!(here.execute(Work::write(here.region.piece(0, 8), target)), 0);
    assert_eq!(there.region.read(0, 8), b"last key");
}
