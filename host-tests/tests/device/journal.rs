//! A recorded run gives the same again with no driver, and a changed plugin shows.

use std::fs::File;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use mlx5_driver::{Endpoint, Link, Network, Piece, Work};
use tempfile::NamedTempFile;
use wasmnic::{Difference, Engine, NicSpec, PluginKind, PluginSpec, Replay};

use crate::{pairs, random_bytes};

const LENGTH: usize = 100_000;

type Trace = Arc<Mutex<Vec<String>>>;

fn trace(engine: &Engine) -> Trace {
    let lines = Trace::default();
    let sink = lines.clone();
    engine.on_trace(Some(Arc::new(move |line| sink.lock().unwrap().push(line.to_string()))));
    lines
}

/// Gives an input of most kinds. The trace begins after the probe.
fn record(is_traced: bool) -> (NamedTempFile, Trace) {
    let journal = NamedTempFile::new().unwrap();
    let network = Network::on(Engine::recording(Box::new(journal.reopen().unwrap())).unwrap());
    let (a, b, cable) = (network.add_nic(0), network.add_nic(1), network.cable());
    let lines = if is_traced { trace(&network.engine()) } else { Trace::default() };
    let add_fault = |keys| network.engine().add_fault(network.now(), &pairs(keys));
    let loss = add_fault("effect=drop traffic=roce probability=0.1").unwrap();
    add_fault("effect=delay delay_us=300 every=7").unwrap();
    add_fault("nic=nic0 effect=nonsense").unwrap_err();

    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    here.region.write(0, &random_bytes(1, LENGTH));
    let (own, theirs) = (here.region.piece(0, LENGTH), there.region.piece(0, LENGTH));
    let add = Work::fetch_add(Piece { length: 8, ..own }, theirs, 1);
    for work in [Work::write(own, theirs), add, Work::read(own, theirs)] {
        assert_eq!(here.execute(work), 0);
    }
    network.engine().remove_fault(network.now(), loss).unwrap();

    assert!(network.engine().inject(cable, network.now(), &[0xff; 60]));
    assert!(network.engine().insert_frame("nic0", network.now(), &[0xff; 61]).unwrap());
    network.run_for(Duration::from_millis(1));
    assert!(!network.take_frames(cable).is_empty());
    let nic = network.engine().find_nic("nic1").unwrap();
    network.objects(nic, None);
    network.engine().set_link("nic0", false).unwrap();
    network.engine().reload(nic, Network::spec(1)).unwrap();
    add_fault("nic=nic0 effect=crash").unwrap();
    network.run_for(Duration::from_millis(1));
    network.engine().finish_journal().unwrap();
    (journal, lines)
}

fn replay(journal: &NamedTempFile, adjust: &dyn Fn(&mut NicSpec)) -> Result<Vec<String>> {
    let mut replay = Replay::open(|| File::open(journal), adjust)?;
    let lines = trace(replay.engine());
    while replay.step()? {}
    Ok(lines.lock().unwrap().clone())
}

#[test]
fn a_replay_gives_the_trace_that_the_run_would_have() {
    let wanted = record(true).1.lock().unwrap().clone();
    assert!(wanted.iter().any(|line| line.contains("effect=drop")));
    // A replay traces only the NICs that are there at its start, and here the second comes later.
    let of_first_nic = |lines: Vec<String>| {
        Vec::from_iter(lines.into_iter().filter(|line| line.contains("source=nic0")))
    };
    let replayed = of_first_nic(replay(&record(false).0, &|_| ()).unwrap());
    assert!(replayed.ends_with(&of_first_nic(wanted)));
}

#[test]
fn a_changed_plugin_is_caught_at_its_first_other_frame() {
    let other = PluginSpec::builtin(PluginKind::Transport, "selective-repeat").unwrap();
    let error = replay(&record(false).0, &|spec| spec.transport = other.clone()).unwrap_err();
    assert!(error.is::<Difference>());
    let message = format!("{error:#}");
    assert!(
        message.contains("a round of work of nic") && message.contains("a frame of"),
        "{message}"
    );
}
