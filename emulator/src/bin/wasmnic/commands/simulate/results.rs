//! What a simulation measures. Samples go to disk as they come, so they cost no memory.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmnic::Record;

use super::files::{self, Lines};
use super::network::Progress;
use super::plot::{self, Panel};
use crate::config::{Config, Flow};

const PORT_COUNTERS: [&str; 6] =
    ["queued_bytes", "bytes_out", "dropped", "marked", "pauses", "paused_ns"];

pub struct Results<'a> {
    config: &'a Config,
    folder: &'a Path,
    ports: Lines,
    queues: Panel,
    /// Each flow's bytes in each interval. Only the end shows how many of them were of use.
    arrivals: BufWriter<File>,
    end: Duration,
}

fn gbps(bytes: f64, time: Duration) -> f64 {
    bytes * 8.0 / time.as_nanos().max(1) as f64
}

fn micros(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e6)
}

impl<'a> Results<'a> {
    pub fn new(config: &'a Config, folder: &'a Path) -> Result<Self> {
        let arrivals = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        let arrivals = arrivals.with_context(|| format!("cannot create {}", folder.display()))?;
        let mut ports = files::PORTS.create(folder)?;
        ports.add(format_args!("time_us,port,{}", PORT_COUNTERS.join(",")))?;
        let queues = Panel::of_peaks(config.nics.iter().map(|nic| format!("to {}", nic.name)));
        let arrivals = BufWriter::new(arrivals);
        Ok(Self { config, folder, ports, queues, arrivals, end: Duration::ZERO })
    }

    pub fn add_sample(&mut self, time: Duration, arrivals: &[f64], ports: &[Record]) -> Result<()> {
        self.end = time;
        let counter = |port: &Record, name| port.number(name).expect("each port has it");
        let time_us = micros(time);
        for (nic, port) in self.config.nics.iter().zip(ports) {
            let counters = PORT_COUNTERS.map(|name| counter(port, name).to_string());
            self.ports.add(format_args!("{time_us},{},{}", nic.name, counters.join(",")))?;
        }
        self.queues.add(time, ports.iter().map(|it| counter(it, "queued_bytes") as f64 / 1024.0));
        let kept = arrivals.iter().try_for_each(|it| self.arrivals.write_all(&it.to_ne_bytes()));
        kept.with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    /// Writes `flows.csv` last, so that it tells of a run that has ended. Returns its rows.
    pub fn finish(mut self, progress: &[Progress]) -> Result<Vec<Record>> {
        let flows = (0..).zip(&self.config.flows).zip(progress);
        let flows =
            Vec::from_iter(flows.map(|((number, flow), it)| self.describe(number, flow, it)));
        let rates = self.write_rates(progress)?;
        self.ports.finish()?;
        let mut plot = files::PLOT.create(self.folder)?;
        plot.add(format_args!("{}", plot::draw(&rates, &self.queues)?.trim_end()))?;
        plot.finish()?;

        // Names have neither commas nor quotes, so no cell needs quoting.
        let mut table = files::FLOWS.create(self.folder)?;
        table.add(format_args!("{}", Vec::from_iter(flows[0].names()).join(",")))?;
        for flow in &flows {
            let cells = flow.names().filter_map(|name| flow.get(name)).map(ToString::to_string);
            table.add(format_args!("{}", Vec::from_iter(cells).join(",")))?;
        }
        table.finish().map(|()| flows)
    }

    fn describe(&self, number: u64, flow: &Flow, progress: &Progress) -> Record {
        let is_done = progress.completed_bytes == flow.bytes;
        let time = if is_done { progress.last_completion } else { self.end } - flow.start();
        let unfinished = if progress.failure.is_some() { "failed" } else { "running" };
        Record::of("flow", number)
            .with("from", self.config.nics[flow.from].name.to_string())
            .with("to", self.config.nics[flow.to].name.to_string())
            .with("bytes", flow.bytes)
            .with("start_us", micros(flow.start()))
            .with("state", if is_done { "done" } else { unfinished })
            .with("completed_bytes", progress.completed_bytes)
            .with("completion_time_us", if is_done { micros(time) } else { String::new() })
            .with("goodput_gbps", format!("{:.3}", gbps(progress.completed_bytes as f64, time)))
            .with("cause", progress.failure.clone().unwrap_or_default())
    }

    /// Bytes whose message never completed are left out, so the rates add up to `flows.csv`.
    fn write_rates(&mut self, progress: &[Progress]) -> Result<Panel> {
        let Config { flows, nics, simulation, .. } = self.config;
        let mut panel = Panel::of_means(flows.iter().enumerate().map(|(number, flow)| {
            format!("{number}: {} to {}", nics[flow.from].name, nics[flow.to].name)
        }));
        let mut table = files::RATES.create(self.folder)?;
        table.add(format_args!("time_us,flow,goodput_gbps"))?;

        let rewound = self.arrivals.rewind();
        rewound.with_context(|| format!("cannot write in {}", self.folder.display()))?;
        let mut arrivals = BufReader::new(self.arrivals.get_ref());
        let mut uncounted = Vec::from_iter(progress.iter().map(|it| it.completed_bytes as f64));
        let mut time = Duration::ZERO;
        while time < self.end {
            let interval = Duration::from_micros(simulation.sample_us.into()).min(self.end - time);
            time += interval;
            let (time_us, mut rates) = (micros(time), Vec::new());
            for (flow, uncounted) in uncounted.iter_mut().enumerate() {
                let mut arrived = [0; size_of::<f64>()];
                arrivals.read_exact(&mut arrived)?;
                let bytes = f64::from_ne_bytes(arrived).min(*uncounted);
                *uncounted -= bytes;
                rates.push(gbps(bytes, interval));
                table.add(format_args!("{time_us},{flow},{:.3}", rates[flow]))?;
            }
            panel.add(time, rates);
        }
        table.finish().map(|()| panel)
    }
}
