//! A congestion window governs what is read as it does what is written.

use mlx5_driver::{Cable, Driver, Endpoint, Link, Network, Work};
use wasmnic::{NicSpec, PluginKind, PluginSpec};

use crate::lossy_wire::exchange;
use crate::{pairs, random_bytes};

const LENGTH: usize = 1 << 20;

fn cable(change: impl Fn(&mut NicSpec)) -> Cable {
    Cable::between([0, 1].map(|index| {
        let mut spec = Network::spec(index);
        change(&mut spec);
        Driver::probe(&Network::new(), spec)
    }))
}

/// Returns how many response packets each round trip brought.
fn read_in_rounds(cable: &Cable) -> Vec<usize> {
    let (mut here, there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], Link::default());
    let (data, mut rounds) = (random_bytes(1, LENGTH), Vec::new());
    there.region.write(0, &data);
    here.qp.send(Work::read(here.region.piece(0, LENGTH), there.region.piece(0, LENGTH)));
    cable.give(1, &cable.take(0));
    while here.cq.poll().is_none() {
        let responses = cable.take(1);
        assert!(!responses.is_empty(), "it stopped after {rounds:?}");
        rounds.push(responses.len());
        cable.give(0, &responses);
        cable.give(1, &cable.take(0));
    }
    assert!(here.region.read(0, LENGTH) == data);
    rounds
}

#[test]
fn the_window_limit_cuts_a_long_read() {
    let cable = cable(|spec| (spec.window_limit, spec.window_bytes) = (Some(true), 64 << 10));
    assert_eq!(read_in_rounds(&cable), [16; 16]);
}

#[test]
fn marks_on_its_responses_shrink_a_readers_window() {
    let cable = cable(|spec| {
        *spec.plugin_mut(PluginKind::Congestion) =
            PluginSpec::builtin(PluginKind::Congestion, "ldcp").unwrap()
    });
    let unmarked = read_in_rounds(&cable);
    assert!(unmarked[0] == 16 && unmarked[8] >= 20, "{unmarked:?}");

    let network = cable.drivers[1].network();
    network.engine().add_fault(network.now(), &pairs("effect=mark traffic=roce times=40")).unwrap();
    let marked = read_in_rounds(&cable);
    assert!(marked[..8].iter().any(|&packets| packets <= 2), "{marked:?}");
}

#[test]
fn reads_in_parts_outlast_a_lossy_wire() {
    for transport in ["rocev2", "selective-repeat"] {
        let cable = cable(|spec| {
            spec.transport = PluginSpec::builtin(PluginKind::Transport, transport).unwrap();
            (spec.window_limit, spec.window_bytes) = (Some(true), 3000);
        });
        (0..15).for_each(|seed| exchange(&cable, seed));
    }
}
