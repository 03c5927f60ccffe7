//! Drivers on the host work the NICs of a real `wasmnic serve`, through their sockets.

use std::path::Path;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use mlx5_driver::{Endpoint, Link, Server, Work};

use crate::cores::confined;
use crate::row::{Row, Target};
use crate::sample::{
    LARGE, LARGE_IN_FLIGHT, PACKET, bare_loop, fill, gbps, median_pairs, rate_over,
    try_median_pairs,
};

/// Long enough for the scheduler to spread the threads.
const WRITE_TIME: Duration = Duration::from_millis(400);

struct Pair {
    here: Endpoint,
    there: Endpoint,
}

impl Pair {
    /// The first pair has the server's first two NICs, and so on.
    fn new(server: &Server, index: u8) -> Self {
        let [a, b] = [0, 1].map(|end| server.driver(2 * index + end));
        let (here, there) = Endpoint::pair(&a, &b, Link::default());
        fill(&here, &there);
        let mut pair = Self { here, there };
        // The server has yet to touch the buffers' pages.
        pair.write_batch();
        pair
    }

    fn write_batch(&mut self) -> usize {
        let write =
            Work::write(self.here.region.piece(0, LARGE), self.there.region.piece(0, LARGE));
        (0..LARGE_IN_FLIGHT).for_each(|_| _ = self.here.qp.post(write.clone()));
        self.here.qp.ring();
        (0..LARGE_IN_FLIGHT).for_each(|_| assert_eq!(self.here.wait().syndrome, 0));
        LARGE_IN_FLIGHT
    }

    /// In Gb/s, as is the next.
    fn writes(&mut self) -> f64 {
        gbps(rate_over(WRITE_TIME, || self.write_batch()), LARGE)
    }

    fn bare_loop(&self) -> f64 {
        gbps(bare_loop(&self.here, &self.there), PACKET)
    }
}

pub fn one_pair(wasmnic: &Path) -> Result<Vec<Row>> {
    let server = Server::start(wasmnic, &[""; 2])?;
    let mut pair = Pair::new(&server, 0);
    let [(writes, bare)] = median_pairs(|| [(pair.writes(), pair.bare_loop())]);
    Ok(vec![Row {
        name: "Socket: 1 MiB writes",
        unit: "Gb/s",
        value: writes,
        reference: ("bare loop", bare),
        target: Target::None,
    }])
}

pub fn scaling(wasmnic: &Path) -> Result<Vec<Row>> {
    let [pairs, loops] = try_median_pairs(|| {
        let [one_pair, one_loop] = confined(1, || total(wasmnic, 1))?;
        let [two_pairs, two_loops] = confined(2, || total(wasmnic, 2))?;
        Ok([(two_pairs, one_pair), (two_loops, one_loop)])
    })?;
    let row = |name, (value, one), target| Row {
        name,
        unit: "Gb/s",
        value,
        reference: ("one on one core", one),
        target,
    };
    Ok(vec![
        row("Socket: two pairs of NICs on two cores", pairs, Target::AtLeast(1.6)),
        row("Two bare loops on two cores", loops, Target::None),
    ])
}

/// The Gb/s of all pairs' writes at once, and then of as many bare loops at once.
fn total(wasmnic: &Path, pairs: u8) -> Result<[f64; 2]> {
    let server = Server::start(wasmnic, &vec![""; 2 * usize::from(pairs)])?;
    let together = Barrier::new(pairs.into());
    let drive = |index| {
        let mut pair = Pair::new(&server, index);
        together.wait();
        let writes = pair.writes();
        together.wait();
        [writes, pair.bare_loop()]
    };
    let rates = thread::scope(|scope| {
        let drivers = Vec::from_iter((0..pairs).map(|index| scope.spawn(move || drive(index))));
        Vec::from_iter(drivers.into_iter().map(|it| it.join().expect("a driver failed")))
    });
    Ok([0, 1].map(|column| rates.iter().map(|rates| rates[column]).sum()))
}
