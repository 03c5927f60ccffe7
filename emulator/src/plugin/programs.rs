//! The plugins of a NIC: compiled once, and started afresh at each reset.

use anyhow::{Context, Result, anyhow, ensure};
use wasmtime::component::{HasSelf, InstancePre, Linker};

use super::error::{Blame, PluginError};
use super::exports::misfit;
use super::instances::{Checksum, Congestion, Device, Plugins, Transport};
use super::kind::PluginKind;
use super::pci_function;
use super::runtime::Runtime;
use super::sandbox::{Confined, Sandbox, SharedLogLimit};
use super::spec::{NicSpec, PluginSpec};
use crate::hardware::inbound::Opcodes;
use crate::hardware::queues::Algorithm;
use crate::hardware::{Hardware, queues};
use crate::net::{LinkLayer, Mac, Recipe};
use crate::wit::bindings::congestion::CongestionPlugin;
use crate::wit::bindings::device::DevicePlugin;
use crate::wit::bindings::icrc::IcrcPlugin;
use crate::wit::bindings::transport::TransportPlugin;
use crate::wit::{Boot, Named, Parameter, PciFunction, Service};

const UNSHAPED_BITS_PER_SECOND: u64 = 100_000_000_000;

pub struct Programs {
    spec: NicSpec,
    is_all_built_in: bool,
    device: InstancePre<Sandbox>,
    transport: InstancePre<Sandbox>,
    icrc: InstancePre<Sandbox>,
    congestion: Vec<InstancePre<Sandbox>>,
    log_limit: SharedLogLimit,
}

impl Programs {
    pub fn compile(
        spec: NicSpec,
        runtime: &Runtime,
        limits_log: bool,
    ) -> Result<Self, PluginError> {
        macro_rules! link {
            ($kind:ident, $plugin:expr, $world:ident) => {
                link(runtime, $plugin, PluginKind::$kind, |linker| {
                    $world::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)
                })
                .blame(PluginKind::$kind)
            };
        }
        let congestion = spec.congestion.iter().enumerate().map(|(position, algorithm)| {
            link!(Congestion, &algorithm.plugin, CongestionPlugin)
                .map_err(|error| error.at(position))
        });
        Ok(Self {
            device: link!(Device, &spec.device, DevicePlugin)?,
            transport: link!(Transport, &spec.transport, TransportPlugin)?,
            icrc: link!(Icrc, &spec.icrc, IcrcPlugin)?,
            congestion: congestion.collect::<Result<_, _>>()?,
            log_limit: limits_log.then(Default::default),
            is_all_built_in: spec.is_all_built_in(),
            spec,
        })
    }

    pub fn spec(&self) -> &NicSpec {
        &self.spec
    }

    pub fn are_all_built_in(&self) -> bool {
        self.is_all_built_in
    }

    /// Starts them once, on hardware that no guest sees.
    pub fn try_out(&self) -> Result<PciFunction, PluginError> {
        let hardware = &mut self.spec.hardware(0);
        let (mut plugins, function) = self.start(hardware, false)?;
        let (mut needed, offered) =
            (plugins.device.services(hardware)?, plugins.transport.services()?);
        let is_infiniband = self.spec.link_layer == LinkLayer::Infiniband;
        needed.extend(is_infiniband.then_some(Service::SubnetManagement));
        ensure_services(&self.spec, &needed, &offered).blame(PluginKind::Transport)?;
        pci_function::check(&function).blame(PluginKind::Device)?;
        Ok(function)
    }

    pub fn start(
        &self,
        hardware: &mut Box<Hardware>,
        after_crash: bool,
    ) -> Result<(Plugins, PciFunction), PluginError> {
        let transport = self.start_transport(after_crash).blame(PluginKind::Transport)?;
        let icrc = self.start_icrc(after_crash).blame(PluginKind::Icrc)?;
        let started = (0..self.congestion.len()).map(|position| {
            let started = self.start_congestion(position, after_crash);
            started.blame(PluginKind::Congestion).map_err(|error| error.at(position))
        });
        let (congestion, algorithms) = started.collect::<Result<_, _>>()?;
        *hardware.congestion() = queues::Congestion::new(algorithms, self.spec.window_bytes);
        let (device, function) =
            self.start_device(hardware, after_crash).blame(PluginKind::Device)?;
        Ok((Plugins { device, transport, icrc, congestion }, function))
    }

    fn start_device(
        &self,
        hardware: &mut Box<Hardware>,
        after_crash: bool,
    ) -> Result<(Device, PciFunction)> {
        let (mut store, boot) = self.prepare(&self.spec.device, after_crash);
        let world = store.instantiate(PluginKind::Device, &self.device, |store, it| {
            DevicePlugin::new(store, it)
        })?;
        let calls = world.wasmnic_nic_device().clone();
        let function = accepted(store.call_with(hardware, |store| calls.call_start(store, &boot)))?;
        Ok((Device { store, calls, debugging: world.wasmnic_nic_debugging().clone() }, function))
    }

    fn start_transport(&self, after_crash: bool) -> Result<Transport> {
        let (mut store, boot) = self.prepare(&self.spec.transport, after_crash);
        let world = store.instantiate(PluginKind::Transport, &self.transport, |store, it| {
            TransportPlugin::new(store, it)
        })?;
        let calls = world.wasmnic_nic_transport().clone();
        let opcodes = Opcodes::new(&accepted(store.call(|store| calls.call_start(store, &boot)))?)?;
        Ok(Transport { store, calls, opcodes })
    }

    fn start_icrc(&self, after_crash: bool) -> Result<Checksum> {
        let (mut store, boot) = self.prepare(&self.spec.icrc, after_crash);
        let world = store
            .instantiate(PluginKind::Icrc, &self.icrc, |store, it| IcrcPlugin::new(store, it))?;
        let calls = world.wasmnic_plugin_icrc().clone();
        let description = accepted(store.call(|store| calls.call_start(store, &boot)))?;
        let recipe = description.recipe.as_ref().map(Recipe::new).transpose()?;
        if let Some(recipe) = &recipe {
            recipe.compare(|packet| store.call(|store| calls.call_checksum(store, packet)))?;
        }
        let recipe = match self.spec.link_layer {
            LinkLayer::Ethernet => recipe,
            LinkLayer::Infiniband => {
                Some(recipe.context("InfiniBand needs a recipe")?.on_infiniband())
            }
        };
        Ok(Checksum { store, calls, recipe, verify: description.verify })
    }

    fn start_congestion(
        &self,
        position: usize,
        after_crash: bool,
    ) -> Result<(Congestion, Algorithm)> {
        let (spec, program) = (&self.spec.congestion[position], &self.congestion[position]);
        let (mut store, boot) = self.prepare(&spec.plugin, after_crash);
        let world = store.instantiate(PluginKind::Congestion, program, |store, it| {
            CongestionPlugin::new(store, it)
        })?;
        let calls = world.wasmnic_plugin_congestion().clone();
        let description = accepted(store.call(|store| calls.call_start(store, &boot)))?;
        store.sandbox().algorithm = position;
        let wishes = store.sandbox().wishes.clone();
        let algorithm = Algorithm::new(spec.name(), description, wishes, self.spec.window_limit);
        Ok((Congestion { store, calls }, algorithm))
    }

    fn prepare(&self, plugin: &PluginSpec, after_crash: bool) -> (Confined, Boot) {
        let nic = &self.spec.name;
        let parameters = plugin.parameters.iter().cloned();
        let boot = Boot {
            nic: nic.clone(),
            mac: Mac::from(self.spec.mac).0,
            bits_per_second: self
                .spec
                .link
                .map_or(UNSHAPED_BITS_PER_SECOND, |it| it.bits_per_second),
            parameters: parameters.map(|(name, value)| Parameter { name, value }).collect(),
            log_level: log::max_level() as u8,
            after_crash,
        };
        let log_prefix = format!("{nic}: {}", plugin.label);
        (Confined::new(self.device.engine(), log_prefix, self.log_limit.clone()), boot)
    }
}

fn link(
    runtime: &Runtime,
    plugin: &PluginSpec,
    kind: PluginKind,
    add_imports: impl FnOnce(&mut Linker<Sandbox>) -> wasmtime::Result<()>,
) -> Result<InstancePre<Sandbox>> {
    let component = runtime.compile(kind, plugin)?;
    let mut linker = Linker::new(component.engine());
    add_imports(&mut linker)?;
    linker.instantiate_pre(&component).map_err(|error| misfit(kind, error))
}

fn ensure_services(spec: &NicSpec, needed: &[Service], offered: &[Service]) -> Result<()> {
    let lacks = |service: &&Service| service.has_transport() && !offered.contains(service);
    let lacking = Vec::from_iter(needed.iter().filter(lacks).map(|service| service.name()));
    ensure!(
        lacking.is_empty(),
        "it does not fit the device `{}`, which needs services that it lacks: {}",
        spec.device.label,
        lacking.join(", ")
    );
    Ok(())
}

fn accepted<T>(started: Result<Result<T, String>>) -> Result<T> {
    started?.map_err(|reason| anyhow!(reason))
}
