//! Listings and traces have all the keys and names that each release gave them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, mem};

use mlx5_driver::layout::{mkc, mkey_mask};
use mlx5_driver::{Driver, Endpoint, Kind, Link, Network, Piece, Work};
use wasmnic::{Record, Value};

use crate::pairs;

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../released");

/// Work of every kind, some of which fails.
fn exercise(a: Driver, b: Driver) {
    let network = a.network();
    network.engine().add_fault(network.now(), &pairs("effect=drop traffic=roce nth=2")).unwrap();
    let (mut here, mut there) = Endpoint::pair(&a, &b, Link::default());
    let (local, remote) = (here.region.piece(0, 9000), there.region.piece(0, 9000));
    let word = |piece| Piece { length: 8, ..piece };
    there.qp.receive(remote);
    there.qp.receive(remote);
    let mut context = a.key_context(0, 0, 21);
    let spare = a.create_key(&context, &[]).unwrap();
    let mut mask = [0; 8];
    mkey_mask::LEN.set(&mut mask, true);
    for work in [
        Work::write(local, remote),
        Work::read(local, remote),
        Work::send_with_immediate(local, 7),
        Work::fetch_add(word(local), remote, 1),
        Work::edit_key(spare, mask, &context, &[]),
        Work::new(0),
        Work::write(local, Piece { key: 0, ..remote }),
        Work::new(0x7f),
    ] {
        here.execute(work);
    }
    for mode in [0, 2, 3] {
        mkc::ACCESS_MODE_1_0.set(&mut context, mode);
        a.create_key(&context, &[]).unwrap();
    }

    let (mut here, mut there) = Endpoint::pair_of(Kind::Datagram, &a, &b, Link::default());
    there.qp.receive(there.region.piece(0, 100));
    here.execute(Work::datagram(here.region.piece(0, 8), &b, there.qp.number, 0x1234, true));
    Endpoint::pair_of(Kind::Unreliable, &a, &b, Link::default());
    Endpoint::new(&a, Kind::DynamicInitiator);
    a.create_srq();

    here.region.write(0, &[0xff; 60]);
    let (mut sender, mut receiver) =
        (a.create_ethernet_queues(&here.cq), b.create_ethernet_queues(&there.cq));
    receiver.receive(there.region.piece(0, 100));
    sender.send(Work::frame(here.region.piece(0, 60), 0));
    network.settle();
    network.engine().set_link("nic1", false).unwrap();
    network.run_for(Duration::from_millis(1));
}

/// By the name of the file that a release wrote them to.
fn outputs() -> [(&'static str, Vec<Record>); 7] {
    let network = Network::new();
    let trace = Arc::new(Mutex::new(Vec::new()));
    let sink = trace.clone();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    network.engine().on_trace(Some(Arc::new(move |line| sink.lock().unwrap().push(line))));
    exercise(a, b);
    let nic = network.engine().find_nic("nic0").unwrap();
    let (objects, engine) = (network.objects(nic, None), network.engine());
    [
        ("trace", mem::take(&mut trace.lock().unwrap())),
        ("nics", engine.nics()),
        ("ports", engine.ports()),
        ("objects", objects),
        ("counters", vec![engine.counters(nic)]),
        ("reports", engine.findings()),
        ("faults", engine.faults()),
    ]
}

/// Its keys, and those of its values that are names and not numbers, addresses or prose.
fn vocabulary(record: &Record) -> BTreeSet<String> {
    let word = |key: &str| match record.get(key) {
        Some(Value::Text(name)) if name.starts_with(char::is_alphabetic) && key != "message" => {
            format!("{key}={name}")
        }
        _ => key.into(),
    };
    record.names().map(word).collect()
}

#[test]
fn each_released_line_has_one_today_with_all_its_keys_and_names() {
    let releases = fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path());
    let releases = Vec::from_iter(releases.filter(|path| path.is_dir()));
    assert!(!releases.is_empty());
    for (name, records) in outputs() {
        let lines = records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n");
        let for_next_release = format!("{}/{name}.jsonl", env!("CARGO_TARGET_TMPDIR"));
        fs::write(for_next_release, String::from_iter(lines)).unwrap();

        let today = BTreeSet::from_iter(records.iter().map(vocabulary));
        for release in &releases {
            let stored = fs::read_to_string(release.join(format!("output/{name}.jsonl"))).unwrap();
            for line in stored.lines() {
                let wanted = vocabulary(&serde_json::from_str(line).unwrap());
                assert!(today.iter().any(|found| found.is_superset(&wanted)), "{name}: {line}");
            }
        }
    }
}
