//! What a simulation measured, and its files.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmnic::Record;

use super::plot;

const PORT_COUNTERS: [&str; 6] =
    ["queued_bytes", "bytes_out", "dropped", "marked", "pauses", "paused_ns"];

pub struct Results {
    pub(super) flows: Vec<FlowResult>,
    pub(super) ports: Vec<String>,
    pub(super) interval: Duration,
    pub(super) samples: Vec<Sample>,
}

pub(super) struct FlowResult {
    pub from: String,
    pub to: String,
    pub bytes: u64,
    pub start: Duration,
    pub completed: u64,
    pub last_completion: Duration,
    pub failed: bool,
}

pub(super) struct Sample {
    pub time: Duration,
    /// Each flow's bytes so far.
    completed: Vec<u64>,
    ports: Vec<[u64; PORT_COUNTERS.len()]>,
}

impl Sample {
    pub fn new(time: Duration, completed: Vec<u64>, ports: &[Record]) -> Self {
        let counters = |port: &Record| PORT_COUNTERS.map(|name| port.number(name).unwrap_or(0));
        Self { time, completed, ports: ports.iter().map(counters).collect() }
    }

    pub fn queued_bytes(&self, port: usize) -> u64 {
        self.ports[port][0]
    }
}

fn gbps(bytes: u64, time: Duration) -> f64 {
    (bytes * 8) as f64 / time.as_nanos().max(1) as f64
}

fn micros(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e6)
}

impl Results {
    pub fn summary(&self) -> Vec<Record> {
        let describe = |(number, flow): (u64, &FlowResult)| {
            let (time, is_done) =
                (flow.last_completion.saturating_sub(flow.start), flow.completed == flow.bytes);
            let unfinished = if flow.failed { "failed" } else { "running" };
            Record::of("flow", number)
                .with("from", flow.from.as_str())
                .with("to", flow.to.as_str())
                .with("bytes", flow.bytes)
                .with("start_us", micros(flow.start))
                .with("state", if is_done { "done" } else { unfinished })
                .with("completed_bytes", flow.completed)
                .with("completion_time_us", if is_done { micros(time) } else { String::new() })
                .with("goodput_gbps", format!("{:.3}", gbps(flow.completed, time)))
        };
        (0..).zip(&self.flows).map(describe).collect()
    }

    /// A flow's goodput in the interval that ends with a sample.
    pub(super) fn rate(&self, sample: usize, flow: usize) -> f64 {
        let before = sample.checked_sub(1).map_or(0, |before| self.samples[before].completed[flow]);
        gbps(self.samples[sample].completed[flow] - before, self.interval)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let (mut rates, mut ports) = (Vec::new(), Vec::new());
        for (position, sample) in self.samples.iter().enumerate() {
            let time = micros(sample.time);
            let flows = 0..self.flows.len();
            rates.extend(
                flows.map(|flow| format!("{time},{flow},{:.3}\n", self.rate(position, flow))),
            );
            for (name, counters) in self.ports.iter().zip(&sample.ports) {
                ports.push(format!(
                    "{time},{name},{}\n",
                    counters.map(|it| it.to_string()).join(",")
                ));
            }
        }
        // Names have neither commas nor quotes, so no cell needs quoting.
        let summary = self.summary();
        let line = |cells: Vec<String>| cells.join(",") + "\n";
        let cells = |flow: &Record| {
            flow.names().filter_map(|name| flow.get(name)).map(ToString::to_string).collect()
        };
        let header = line(summary[0].names().map(String::from).collect());
        let files = [
            ("flows.csv", header + &String::from_iter(summary.iter().map(cells).map(line))),
            ("rates.csv", format!("time_us,flow,goodput_gbps\n{}", rates.concat())),
            ("ports.csv", format!("time_us,port,{}\n{}", PORT_COUNTERS.join(","), ports.concat())),
            ("plot.svg", plot::draw(self)?),
        ];
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        files.into_iter().try_for_each(|(name, text)| {
            let path = folder.join(name);
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
        })
    }
}
