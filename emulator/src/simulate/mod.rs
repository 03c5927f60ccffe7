//! `wasmnic simulate`: the real transport and congestion plugins in virtual time, with no guests.

mod plot;
mod results;

use std::time::Duration;

use anyhow::{Result, ensure};
use wasmnic::{Engine, NicId, PluginSpec};
use wasmnic_spec::traffic_source as registers;

pub use self::results::Results;
use self::results::{FlowResult, Sample};
use crate::config::{Config, Flow, LinkTable};

const TRAFFIC_SOURCE: &[u8] = include_bytes!(concat!(env!("PLUGIN_DIR"), "/traffic_source.wasm"));
const FIRST_QP: u64 = 0x10;
const FIRST_MAC: u64 = 0x0200_0000_0001;

struct Simulator<'a> {
    config: &'a Config,
    engine: Engine,
    nics: Vec<NicId>,
    now: Duration,
}

pub fn run(config: &Config) -> Result<Results> {
    ensure!(
        !config.flows.is_empty(),
        "nothing to simulate; add a [[flow]] with `from`, `to` and `bytes`"
    );
    let (mut engine, nics, _) = config.build_engine_with(|position, nic| {
        let label = "traffic-source".into();
        nic.device = PluginSpec { label, wasm: TRAFFIC_SOURCE.into(), parameters: Vec::new() };
        nic.mac.copy_from_slice(&(FIRST_MAC + position as u64).to_be_bytes()[2..]);
        nic.link.get_or_insert(LinkTable::default().resolve(LinkTable::default())?);
        Ok(())
    })?;
    engine.use_virtual_time(config.simulation.seed);
    let mut simulator = Simulator { config, engine, nics, now: Duration::ZERO };
    (0..config.flows.len()).for_each(|flow| simulator.connect(flow));
    simulator.let_the_switch_learn();
    let results = simulator.measure();
    let crashed = simulator.engine.nics().iter().any(|nic| nic.number("crashes") != Some(0));
    ensure!(!crashed, "a plugin crashed, so there are no results");
    Ok(results)
}

impl Simulator<'_> {
    fn write(&mut self, nic: usize, register: u64, value: u64) {
        self.engine.write_bar(self.nics[nic], self.now, 0, register, &value.to_le_bytes());
    }

    /// Selects the flow's queue pair in its sender, which it returns.
    fn select(&mut self, flow: usize) -> usize {
        let sender = self.config.flows[flow].from;
        self.write(sender, registers::QP, FIRST_QP + flow as u64);
        sender
    }

    fn read(&mut self, flow: usize, register: u64) -> u64 {
        let (sender, mut value) = (self.select(flow), [0; 8]);
        self.engine.read_bar(self.nics[sender], self.now, 0, register, &mut value);
        u64::from_le_bytes(value)
    }

    fn connect(&mut self, flow: usize) {
        let (Flow { from, to, .. }, settings) = (self.config.flows[flow], self.config.simulation);
        for (nic, peer) in [(from, to), (to, from)] {
            self.write(nic, registers::QP, FIRST_QP + flow as u64);
            self.write(nic, registers::MTU, settings.mtu.into());
            self.write(nic, registers::ACK_TIMEOUT, settings.ack_timeout.into());
            self.write(nic, registers::MESSAGE_BYTES, u64::from(settings.message_kib) << 10);
            self.write(nic, registers::CONNECT, FIRST_MAC + peer as u64);
        }
    }

    /// Each NIC's first frame is a broadcast. The experiment starts when those have arrived.
    fn let_the_switch_learn(&mut self) {
        let links = self.config.nics.iter().filter_map(|nic| nic.link);
        let slowest = links.map(|link| link.delay).max().unwrap_or_default();
        self.run_until(2 * slowest + Duration::from_millis(1));
    }

    fn run_until(&mut self, end: Duration) {
        while let Some(next) = self.engine.run(self.now).filter(|&next| next < end) {
            self.now = self.now.max(next);
        }
        self.now = end;
        self.engine.run(end);
    }

    fn measure(&mut self) -> Results {
        let (flows, settings, origin) = (&self.config.flows, self.config.simulation, self.now);
        let start_of = |flow: usize| Duration::from_micros(flows[flow].start_us.into());
        let mut waiting = Vec::from_iter((0..flows.len()).rev());
        waiting.sort_by_key(|&flow| std::cmp::Reverse(start_of(flow)));

        let interval = Duration::from_micros(settings.sample_us.into());
        let (mut samples, mut time) = (Vec::new(), Duration::ZERO);
        while time < Duration::from_millis(settings.duration_ms.into()) {
            time += interval;
            while let Some(flow) = waiting.pop_if(|flow| start_of(*flow) < time) {
                self.run_until(origin + start_of(flow));
                let sender = self.select(flow);
                self.write(sender, registers::SEND, flows[flow].bytes);
            }
            self.run_until(origin + time);
            let completed = Vec::from_iter(
                (0..flows.len()).map(|flow| self.read(flow, registers::COMPLETED_BYTES)),
            );
            let all_ended = (0..flows.len()).all(|flow| {
                completed[flow] == flows[flow].bytes || self.read(flow, registers::FAILED) != 0
            });
            samples.push(Sample::new(time, completed, &self.engine.ports()));
            if all_ended {
                break;
            }
        }

        let flows = (0..flows.len()).map(|flow| FlowResult {
            from: self.config.nics[flows[flow].from].name.to_string(),
            to: self.config.nics[flows[flow].to].name.to_string(),
            bytes: flows[flow].bytes,
            start: start_of(flow),
            completed: self.read(flow, registers::COMPLETED_BYTES),
            last_completion: Duration::from_nanos(self.read(flow, registers::COMPLETED_AT))
                .saturating_sub(origin),
            failed: self.read(flow, registers::FAILED) != 0,
        });
        let flows = flows.collect();
        let ports = self.config.nics.iter().map(|nic| nic.name.to_string()).collect();
        Results { flows, ports, interval, samples }
    }
}
