//! A driver on the host works two NICs. Its own time counts as the NICs'.

use std::time::{Duration, Instant};

use mlx5_driver::{Cq, Driver, Endpoint, Kind, Link, Network, Qp, Work};

use crate::process;
use crate::row::Row;
use crate::row::Target::{AtLeast, AtMost};
use crate::sample::{
    LARGE, LARGE_IN_FLIGHT, PACKET, Pair, bare_loop, fill, gbps, median, median_pairs, rate,
    rate_over,
};

const SMALL: usize = 64;
const SMALL_IN_FLIGHT: usize = 64;
const BUSY_QPS: usize = 4096;
const IDLE_QPS: usize = 60_000;
const USUAL_KEYS: usize = 10_000;
const FAULT_RULES: usize = 1024;
/// Long enough for each busy queue pair to have several turns.
const SPREAD_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Write,
    Read,
    Send,
}

pub struct Bench {
    network: Network,
    here: Endpoint,
    there: Endpoint,
}

impl Bench {
    pub fn new() -> Self {
        let network = Network::new();
        Self::between([0, 1].map(|index| network.add_nic(index)))
    }

    pub fn between([a, b]: [Driver; 2]) -> Self {
        let (here, there) = Endpoint::pair(&a, &b, Link::default());
        fill(&here, &there);
        Self { network: a.network().clone(), here, there }
    }

    /// Messages per second, posted and completed in batches.
    pub fn messages(&mut self, operation: Operation, size: usize, batch: usize) -> f64 {
        let (own, theirs) = (self.here.region.piece(0, size), self.there.region.piece(0, size));
        rate(|| {
            for _ in 0..batch {
                self.here.qp.post(match operation {
                    Operation::Write => Work::write(own, theirs),
                    Operation::Read => Work::read(own, theirs),
                    Operation::Send => Work::send(own),
                });
                if operation == Operation::Send {
                    self.there.qp.receive(theirs);
                }
            }
            self.here.qp.ring();
            self.network.settle();
            assert_eq!(drain(&self.here.cq, |_| {}), batch);
            drain(&self.there.cq, |_| {});
            batch
        })
    }

    fn connect(&self, cq: &Cq, log_depth: u8) -> Qp {
        let make = |driver: &Driver, cq, depth| driver.create_qp(Kind::Reliable, cq, depth, None);
        let own = make(&self.here.driver, cq, log_depth);
        let theirs = make(&self.there.driver, &self.there.cq, 2);
        own.connect(&self.there.driver, theirs.number, Link::default());
        theirs.connect(&self.here.driver, own.number, Link::default());
        own
    }

    /// Small writes per second, when each queue pair keeps `batches` in flight and rings once for
    /// each. Also the fewest writes of any, as a share of the mean.
    fn spread(&self, qps: &mut [Qp], cq: &Cq, batches: usize, batch: usize) -> (f64, f64) {
        let (own, theirs) = (self.here.region.piece(0, SMALL), self.there.region.piece(0, SMALL));
        let post = |qp: &mut Qp| {
            (0..batch).for_each(|_| _ = qp.post(Work::write(own, theirs)));
            qp.ring();
        };
        let (first, mut counts) = (qps[0].number, vec![0; qps.len()]);
        qps.iter_mut().for_each(|qp| (0..batches).for_each(|_| post(qp)));
        let per_second = rate_over(SPREAD_TIME, || {
            self.network.step();
            drain(cq, |number| {
                let index = (number - first) as usize;
                counts[index] += 1;
                if counts[index] % batch == 0 {
                    post(&mut qps[index]);
                }
            })
        });
        self.network.settle();
        drain(cq, |_| {});
        let (fewest, total) = (counts.iter().min().copied(), counts.iter().sum::<usize>());
        (per_second, (fewest.unwrap_or(0) * counts.len()) as f64 / total as f64)
    }
}

fn drain(cq: &Cq, mut completed: impl FnMut(u32)) -> usize {
    let each = |done: mlx5_driver::Completion| {
        assert_eq!(done.syndrome, 0);
        completed(done.qp);
    };
    std::iter::from_fn(|| cq.poll()).map(each).count()
}

pub fn rows() -> Vec<Row> {
    let mut bench = Bench::new();
    let [writes, reads, sends, (small, bare)] = median_pairs(|| {
        let [writes, reads] = [Operation::Write, Operation::Read]
            .map(|operation| bench.messages(operation, LARGE, LARGE_IN_FLIGHT));
        let bare = bare_loop(&bench.here, &bench.there);
        let sends = bench.messages(Operation::Send, LARGE, LARGE_IN_FLIGHT);
        let small = bench.messages(Operation::Write, SMALL, SMALL_IN_FLIGHT);
        [writes, reads, sends, small].map(|messages| (messages, bare))
    });
    let large = |name, (messages, bare)| Row {
        name,
        unit: "Gb/s",
        value: gbps(messages, LARGE),
        reference: ("bare loop", gbps(bare, PACKET)),
        target: AtLeast(0.85),
    };
    let mut rows = vec![
        large("No VM: 1 MiB writes", writes),
        large("No VM: 1 MiB reads", reads),
        large("No VM: 1 MiB sends", sends),
    ];
    rows.push(wasm_share());
    rows.push(Row {
        name: "No VM: a 64-byte write, 64 in flight",
        unit: "µs",
        value: 1e6 / small,
        reference: ("bare loop's packet", 1e6 / bare),
        target: AtMost(1.5),
    });
    rows.extend(many_keys());
    rows.extend(many_queue_pairs(&bench));
    rows.push(idle_fault_rules());
    rows
}

/// On NICs of its own, since the stopwatch costs time.
fn wasm_share() -> Row {
    let mut bench = Bench::new();
    let [(in_plugins, in_all)] = median_pairs(|| {
        bench.network.engine().take_plugin_time();
        let start = Instant::now();
        for operation in [Operation::Write, Operation::Read, Operation::Send] {
            bench.messages(operation, LARGE, LARGE_IN_FLIGHT);
        }
        [(bench.network.engine().take_plugin_time().as_secs_f64(), start.elapsed().as_secs_f64())]
    });
    let (value, reference) = (100.0 * in_plugins / in_all, ("of the time", 100.0));
    Row {
        name: "No VM: those three, in Wasm and calling it",
        unit: "%",
        value,
        reference,
        target: AtMost(0.04),
    }
}

/// With large writes, whose packets cost least and so show the rules' cost most.
fn idle_fault_rules() -> Row {
    const UNUSED_QP: u32 = 1 << 23;
    let mut benches = [Bench::new(), Bench::new()];
    let network = &benches[0].network;
    for qp in (UNUSED_QP..).take(FAULT_RULES) {
        let keys = [("effect".into(), "drop".into()), ("qp".into(), qp.to_string())];
        network.engine().add_fault(network.now(), &keys).unwrap();
    }
    let writes = |bench: &mut Bench| bench.messages(Operation::Write, LARGE, LARGE_IN_FLIGHT);
    let [(with, without)] = median_pairs(|| [benches.each_mut().map(writes).into()]);
    Row {
        name: "No VM: with 1,024 fault rules that do not match, of none",
        unit: "Gb/s",
        value: gbps(with, LARGE),
        reference: ("with none", gbps(without, LARGE)),
        target: AtLeast(0.8),
    }
}

/// The time and memory that the usual number of keys takes, and ten times as many.
fn many_keys() -> [Row; 2] {
    let driver = Network::new().add_nic(0);
    let (context, start) = (driver.key_context(0, 8, 12), Instant::now());
    let before = process::private_kib("self");
    let [usual, many] = [USUAL_KEYS, 9 * USUAL_KEYS].map(|more| {
        (0..more).for_each(|_| _ = driver.create_key(&context, &[0; 8]).unwrap());
        [start.elapsed().as_secs_f64() * 1e3, (process::private_kib("self") - before) / 1024.0]
    });
    // Tables grow by doubling, which may cost up to twice the even share.
    let row = |name, unit, column: usize| Row {
        name,
        unit,
        value: many[column],
        reference: ("for 10,000", usual[column]),
        target: AtMost(20.0),
    };
    [row("Time to make 100,000 keys", "ms", 0), row("Memory for them", "MiB", 1)]
}

fn many_queue_pairs(bench: &Bench) -> [Row; 4] {
    let cq = bench.here.driver.create_cq((BUSY_QPS * SMALL_IN_FLIGHT).ilog2() as u8);
    let before = process::private_kib("self");
    (0..IDLE_QPS).for_each(|_| drop(bench.connect(&cq, 2)));
    let each = (process::private_kib("self") - before) / (2 * IDLE_QPS) as f64;
    let mut qps =
        Vec::from_iter((0..BUSY_QPS).map(|_| bench.connect(&cq, SMALL_IN_FLIGHT.ilog2() as u8)));
    let [batched, singly, (fewest, _)] = median_pairs(|| {
        let (batched, fewest) = bench.spread(&mut qps, &cq, 1, SMALL_IN_FLIGHT);
        let (batched_on_one, _) = bench.spread(&mut qps[..1], &cq, 1, SMALL_IN_FLIGHT);
        let (singly_on_one, _) = bench.spread(&mut qps[..1], &cq, SMALL_IN_FLIGHT, 1);
        let (singly, _) = bench.spread(&mut qps, &cq, 1, 1);
        [(batched, batched_on_one), (singly, singly_on_one), (fewest, 1.0)]
    });
    let against_one = |name, (many, one): Pair, target| Row {
        name,
        unit: "M/s",
        value: many / 1e6,
        reference: ("on one QP", one / 1e6),
        target,
    };
    [
        against_one("No VM: those writes on 4,096 QPs, 60,000 idle", batched, AtLeast(0.5)),
        against_one("No VM: the same with a doorbell for each write", singly, AtLeast(0.6)),
        Row {
            name: "No VM: the slowest of those QPs",
            unit: "%",
            value: 100.0 * fewest,
            reference: ("the mean", 100.0),
            target: AtLeast(0.5),
        },
        Row {
            name: "Memory for an idle QP",
            unit: "KiB",
            value: each,
            reference: ("KiB", 4.0),
            target: AtMost(1.0),
        },
    ]
}

/// Each message size, with the Gb/s of writes and of the bare loop.
pub fn by_size() -> Vec<(usize, [f64; 2])> {
    let mut bench = Bench::new();
    let measure = |size: usize| {
        let batch = (LARGE_IN_FLIGHT * LARGE / size).min(SMALL_IN_FLIGHT);
        let writes = (0..3).map(|_| gbps(bench.messages(Operation::Write, size, batch), size));
        (size, [median(writes.collect()), gbps(bare_loop(&bench.here, &bench.there), PACKET)])
    };
    (6..=20).step_by(2).map(|log| 1 << log).map(measure).collect()
}
