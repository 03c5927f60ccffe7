//! The tables that only `wasmnic simulate` acts on.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::name::Name;
use super::nic::Nic;
use super::source::Source;

pub const MAX_FLOWS: usize = 10_000;
/// The rows of `rates.csv` and `ports.csv`, which then take some gigabytes.
const MAX_SAMPLES: u64 = 100_000_000;

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the [simulation] table")]
pub struct Simulation {
    pub seed: u64,
    /// It ends earlier if all flows have.
    pub duration_ms: u32,
    pub sample_us: u32,
    pub mtu: u16,
    /// As in verbs: 4.096 us << this.
    pub ack_timeout: u8,
    pub message_kib: u32,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            seed: 0,
            duration_ms: 1000,
            sample_us: 1000,
            mtu: 4096,
            ack_timeout: 10,
            message_kib: 16,
        }
    }
}

impl Simulation {
    pub(super) fn check(&self, series: usize) -> Result<()> {
        ensure!(
            [256, 512, 1024, 2048, 4096].contains(&self.mtu),
            "`mtu` is a power of two from 256 to 4096"
        );
        ensure!(self.ack_timeout < 32, "`ack_timeout` is from 0 to 31");
        ensure!((1..=1 << 20).contains(&self.message_kib), "`message_kib` is from 1 to 1048576");
        ensure!(
            self.duration_ms > 0 && self.sample_us > 0,
            "`duration_ms` and `sample_us` are above 0"
        );
        let samples =
            (u64::from(self.duration_ms) * 1000).div_ceil(self.sample_us.into()) * series as u64;
        ensure!(
            samples <= MAX_SAMPLES,
            "over the limit of {MAX_SAMPLES} samples for all flows and NICs; raise `sample_us` or lower `duration_ms`"
        );
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[flow]] table")]
pub struct FlowTable {
    pub from: Spanned<Name>,
    to: Spanned<Name>,
    bytes: Spanned<u64>,
    #[serde(default)]
    start_us: u32,
}

/// RDMA writes over a queue pair of its own, between two positions in the list of NICs.
#[derive(Clone, Copy)]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    pub bytes: u64,
    pub start_us: u32,
}

impl Flow {
    pub fn start(&self) -> Duration {
        Duration::from_micros(self.start_us.into())
    }
}

impl FlowTable {
    pub(super) fn resolve(
        self,
        nics: &[Nic],
        simulation: &Simulation,
        source: &Source,
    ) -> Result<Flow> {
        let find = |name: &Spanned<Name>| {
            let position =
                nics.iter().position(|nic| nic.name.to_string() == name.get_ref().to_string());
            position.with_context(|| {
                format!("{}: there is no NIC `{}`", source.place(name), name.get_ref())
            })
        };
        let (from, to, bytes) = (find(&self.from)?, find(&self.to)?, *self.bytes.get_ref());
        ensure!(from != to, "{}: a flow needs two NICs", source.place(&self.to));
        ensure!(bytes > 0, "{}: a flow has at least one byte", source.place(&self.bytes));
        ensure!(
            self.start_us / 1000 < simulation.duration_ms,
            "{}: this flow's `start_us` is past the simulation's `duration_ms`",
            source.place(&self.from)
        );
        Ok(Flow { from, to, bytes, start_us: self.start_us })
    }
}
