//! A whole config: what it is fit for, and the engine that it describes.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use wasmnic::{Engine, FabricSpec, Kin, LinkSpec, NicId, NicSpec, PortId};

use super::fault::Fault;
use super::flow::Flow;
use super::nic::Nic;
use super::port::Port;
use super::simulation::Simulation;
use super::source::Place;

#[derive(Default)]
pub struct Config {
    pub nics: Vec<Nic>,
    pub ports: Vec<Port>,
    /// Without one, there is a single switch.
    pub fabric: Option<FabricSpec>,
    pub faults: Vec<Fault>,
    pub flows: Vec<Flow>,
    pub(super) has_random_flows: bool,
    pub simulation: Simulation,
    /// Of a table that only `simulate` acts on.
    pub(super) simulation_place: Option<Place>,
}

impl Config {
    /// The NICs that have a socket. They come first.
    pub fn pci_functions(&self) -> impl Iterator<Item = &Nic> {
        self.nics.iter().filter(|nic| !nic.kin.is_subfunction)
    }

    pub fn subfunctions_of(&self, manager: NicId) -> Vec<NicId> {
        let is_own = |kin: Kin| kin.is_subfunction && kin.behind.is_some_and(|it| it.0 == manager);
        (0..self.nics.len()).filter(|&nic| is_own(self.nics[nic].kin)).map(NicId).collect()
    }

    pub fn check_is_for_serving(&self) -> Result<()> {
        let Some(place) = &self.simulation_place else { return Ok(()) };
        bail!("{place}: only `wasmnic simulate` acts on [[flow]], [workload] and [simulation]")
    }

    pub(super) fn check_is_for_simulating(&self, has_new_seed: bool) -> Result<()> {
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
        ensure!(
            self.nics.iter().all(|nic| nic.kin.behind.is_none()),
            "a simulation has no eswitch; leave out `behind` and `subfunctions`"
        );
        for (key, lacking) in [("nic", "device"), ("cm", "connection manager")] {
            if let Some(place) = self.faults.iter().find_map(|fault| fault.place_of(key)) {
                bail!("{place}: this can never match: a simulation has no {lacking}");
            }
        }
        let cables = self.fabric.iter().flat_map(|fabric| &fabric.cables).map(|cable| cable.link);
        let marks =
            self.nics.iter().map(|nic| nic.link).chain(cables).flatten().any(|it| it.ecn.is_some());
        ensure!(
            !has_new_seed || marks || self.has_random_flows,
            "--seed is for ECN marks and random flows, and there are none; each [[fault]] has its own `seed`"
        );
        Ok(())
    }

    /// The files that its faults have read.
    pub fn captures(&self) -> Vec<PathBuf> {
        self.faults.iter().filter_map(|fault| fault.capture.clone()).collect()
    }

    /// Starts every NIC's plugins. The ids are in the order of `nics` and `ports`.
    pub fn build_engine(&self) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        self.build_engine_with(Engine::new()?, None, |_| ())
    }

    /// `default_link` is for the NICs and cables that have none. `adjust` gets each NIC before it starts.
    pub fn build_engine_with(
        &self,
        mut engine: Engine,
        default_link: Option<LinkSpec>,
        adjust: impl Fn(&mut NicSpec),
    ) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        let mut nics = Vec::new();
        for nic in &self.nics {
            let mut spec = nic.load()?;
            spec.link = spec.link.or(default_link);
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
        let ports = ports.collect::<Result<_>>()?;
        if let Some(mut fabric) = self.fabric.clone() {
            fabric.cables.iter_mut().for_each(|cable| cable.link = cable.link.or(default_link));
            engine.wire(fabric)?;
        }
        self.faults.iter().try_for_each(|fault| fault.add_to(&engine))?;
        Ok((engine, nics, ports))
    }
}
