//! A whole config: what it is fit for, and the engine that it describes.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use wasmnic::{Engine, NicId, NicSpec, PortId};

use super::fault::Fault;
use super::nic::Nic;
use super::port::Port;
use super::simulation::{Flow, Simulation};
use super::source::Place;

pub struct Config {
    pub nics: Vec<Nic>,
    pub ports: Vec<Port>,
    pub faults: Vec<Fault>,
    pub flows: Vec<Flow>,
    pub simulation: Simulation,
    /// Of a table that only `simulate` acts on.
    pub(super) simulation_place: Option<Place>,
}

impl Config {
    pub fn check_is_for_serving(&self) -> Result<()> {
        let Some(place) = &self.simulation_place else { return Ok(()) };
        bail!("{place}: only `wasmnic simulate` acts on [[flow]] and [simulation]")
    }

    pub fn check_is_for_simulating(&self) -> Result<()> {
        ensure!(
            !self.flows.is_empty(),
            "nothing to simulate; add a [[flow]] with `from`, `to` and `bytes`"
        );
        if let Some(port) = self.ports.first() {
            bail!("{}: a simulation has no ports, only NICs", port.place);
        }
        if let Some(nic) = self.nics.iter().find(|nic| !nic.device.is_default()) {
            return Err(nic.device.blame(anyhow!("a simulation runs no `device`; leave it out")));
        }
        for (key, lacking) in [("nic", "device"), ("cm", "connection manager")] {
            if let Some(place) = self.faults.iter().find_map(|fault| fault.place_of(key)) {
                bail!("{place}: this can never match: a simulation has no {lacking}");
            }
        }
        Ok(())
    }

    /// The files that its faults have read.
    pub fn captures(&self) -> Vec<PathBuf> {
        self.faults.iter().filter_map(|fault| fault.capture.clone()).collect()
    }

    /// Starts every NIC's plugins. The ids are in the order of `nics` and `ports`.
    pub fn build_engine(&self) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        self.build_engine_with(Engine::new()?, |_| ())
    }

    /// `adjust` gets each NIC before it starts.
    pub fn build_engine_with(
        &self,
        mut engine: Engine,
        adjust: impl Fn(&mut NicSpec),
    ) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        let mut nics = Vec::new();
        for nic in &self.nics {
            let mut spec = nic.load()?;
            adjust(&mut spec);
            let id = engine.add_nic(spec).map_err(|error| nic.blame(error))?;
            if let Some((_, place)) =
                nic.window_bytes.as_ref().filter(|_| !engine.nic(id).limits_windows())
            {
                bail!("{place}: `window_kib` has no effect without `window_limit = true`");
            }
            nics.push(id);
        }
        let ports =
            self.ports.iter().map(|port| engine.add_port(&port.name.to_string(), port.link));
        let ports = ports.collect();
        self.faults.iter().try_for_each(|fault| fault.add_to(&engine))?;
        Ok((engine, nics, ports))
    }
}
