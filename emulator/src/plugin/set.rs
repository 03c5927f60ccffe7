//! The four plugins of a NIC: compiled once, and started afresh at each reset.

use anyhow::{Result, anyhow};
use wasmtime::component::{HasSelf, InstancePre, Linker};

use super::bindings::congestion::{CongestionPlugin, CongestionPluginPre};
use super::bindings::device::{DevicePlugin, DevicePluginPre};
use super::bindings::icrc::{IcrcPlugin, IcrcPluginPre};
use super::bindings::transport::{TransportPlugin, TransportPluginPre};
use super::exports::misfit;
use super::sandbox::{Confined, Sandbox, SharedLogLimit};
use super::wit::{self, Boot, Parameter, PciFunction, congestion, debugging, device, transport};
use super::{PluginError, PluginKind, Runtime};
use crate::ids::{Nanos, Qpn};
use crate::net::{Mac, Recipe};
use crate::nic::{Hardware, NicSpec, Opcodes};

const UNSHAPED_BITS_PER_SECOND: u64 = 100_000_000_000;

/// Says which plugin an error is the fault of.
pub trait Blame<T> {
    fn blame(self, kind: PluginKind) -> Result<T, PluginError>;
}

impl<T, E: Into<anyhow::Error>> Blame<T> for Result<T, E> {
    #[inline]
    fn blame(self, kind: PluginKind) -> Result<T, PluginError> {
        self.map_err(|cause| PluginError { kind, cause: cause.into() })
    }
}

pub struct Programs {
    pub spec: NicSpec,
    device: DevicePluginPre<Sandbox>,
    transport: TransportPluginPre<Sandbox>,
    icrc: IcrcPluginPre<Sandbox>,
    congestion: CongestionPluginPre<Sandbox>,
    log_limit: SharedLogLimit,
}

pub struct Plugins {
    pub device: Device,
    pub transport: Transport,
    pub icrc: Checksum,
    pub congestion: Congestion,
}

impl Programs {
    pub fn compile(spec: NicSpec, runtime: &Runtime) -> Result<Self, PluginError> {
        macro_rules! link {
            ($kind:ident, $world:ident, $linked:ident) => {
                link(runtime, &spec, PluginKind::$kind, $linked::new, |linker| {
                    $world::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)
                })
                .blame(PluginKind::$kind)?
            };
        }
        Ok(Self {
            device: link!(Device, DevicePlugin, DevicePluginPre),
            transport: link!(Transport, TransportPlugin, TransportPluginPre),
            icrc: link!(Icrc, IcrcPlugin, IcrcPluginPre),
            congestion: link!(Congestion, CongestionPlugin, CongestionPluginPre),
            log_limit: (!runtime.keeps_whole_log).then(Default::default),
            spec,
        })
    }

    pub fn start(
        &self,
        hardware: &mut Box<Hardware>,
        after_crash: bool,
    ) -> Result<(Plugins, PciFunction), PluginError> {
        let transport = self.start_transport(after_crash).blame(PluginKind::Transport)?;
        let icrc = self.start_icrc(after_crash).blame(PluginKind::Icrc)?;
        let (congestion, description) =
            self.start_congestion(after_crash).blame(PluginKind::Congestion)?;
        let is_limited = self.spec.window_limit.unwrap_or(description.window_limit);
        hardware.congestion.window_limit = is_limited.then_some(self.spec.window_bytes);
        hardware.congestion.interests = description.interests;
        hardware.congestion.knobs = description.knobs;
        let (device, function) =
            self.start_device(hardware, after_crash).blame(PluginKind::Device)?;
        Ok((Plugins { device, transport, icrc, congestion }, function))
    }

    fn start_device(
        &self,
        hardware: &mut Box<Hardware>,
        after_crash: bool,
    ) -> Result<(Device, PciFunction)> {
        let (mut store, boot) = self.prepare(PluginKind::Device, after_crash);
        let world =
            store.instantiate(PluginKind::Device, |store| self.device.instantiate(store))?;
        let calls = world.wasmnic_nic_device().clone();
        let function = accepted(store.call_with(hardware, |store| calls.call_start(store, &boot)))?;
        Ok((Device { store, calls, debugging: world.wasmnic_nic_debugging().clone() }, function))
    }

    fn start_transport(&self, after_crash: bool) -> Result<Transport> {
        let (mut store, boot) = self.prepare(PluginKind::Transport, after_crash);
        let world =
            store.instantiate(PluginKind::Transport, |store| self.transport.instantiate(store))?;
        let calls = world.wasmnic_nic_transport().clone();
        let opcodes = Opcodes::new(&accepted(store.call(|store| calls.call_start(store, &boot)))?)?;
        Ok(Transport { store, calls, opcodes })
    }

    fn start_icrc(&self, after_crash: bool) -> Result<Checksum> {
        let (mut store, boot) = self.prepare(PluginKind::Icrc, after_crash);
        let world = store.instantiate(PluginKind::Icrc, |store| self.icrc.instantiate(store))?;
        let calls = world.wasmnic_plugin_icrc().clone();
        let description = accepted(store.call(|store| calls.call_start(store, &boot)))?;
        let recipe = description.recipe.as_ref().map(Recipe::new).transpose()?;
        if let Some(recipe) = &recipe {
            recipe.compare(|packet| store.call(|store| calls.call_checksum(store, packet)))?;
        }
        Ok(Checksum { store, calls, recipe, verify: description.verify })
    }

    fn start_congestion(&self, after_crash: bool) -> Result<(Congestion, congestion::Description)> {
        let (mut store, boot) = self.prepare(PluginKind::Congestion, after_crash);
        let world = store
            .instantiate(PluginKind::Congestion, |store| self.congestion.instantiate(store))?;
        let calls = world.wasmnic_plugin_congestion().clone();
        let description = accepted(store.call(|store| calls.call_start(store, &boot)))?;
        Ok((Congestion { store, calls }, description))
    }

    fn prepare(&self, kind: PluginKind, after_crash: bool) -> (Confined, Boot) {
        let (nic, plugin) = (&self.spec.name, self.spec.plugin(kind));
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

fn link<Linked>(
    runtime: &Runtime,
    spec: &NicSpec,
    kind: PluginKind,
    find_exports: impl FnOnce(InstancePre<Sandbox>) -> wasmtime::Result<Linked>,
    add_imports: impl FnOnce(&mut Linker<Sandbox>) -> wasmtime::Result<()>,
) -> Result<Linked> {
    let component = runtime.compile(kind, spec.plugin(kind))?;
    let mut linker = Linker::new(component.engine());
    add_imports(&mut linker)?;
    linker.instantiate_pre(&component).and_then(find_exports).map_err(|error| misfit(kind, error))
}

fn accepted<T>(started: Result<Result<T, String>>) -> Result<T> {
    started?.map_err(|reason| anyhow!(reason))
}

pub struct Device {
    store: Confined,
    calls: device::Guest,
    debugging: debugging::Guest,
}

/// Forwards exports of the device, each with the NIC's tables on loan.
macro_rules! device_calls {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty = $interface:ident.$export:ident;)*) => {
        impl Device {$(
            pub fn $name(
                &mut self,
                hardware: &mut Box<Hardware>,
                $($argument: $kind),*
            ) -> Result<$result, PluginError> {
                self.store
                    .call_with(hardware, |store| self.$interface.$export(store, $($argument),*))
                    .blame(PluginKind::Device)
            }
        )*}
    };
}

device_calls! {
    fn read(bar: u8, offset: u64, size: u8) -> u64 = calls.call_read;
    fn write(bar: u8, offset: u64, size: u8, value: u64) -> () = calls.call_write;
    fn read_capability(access: device::CapabilityAccess) -> Option<u32> = calls.call_read_capability;
    fn write_capability(access: device::CapabilityAccess, value: u32) -> ()
        = calls.call_write_capability;
    fn fetch_requests(demands: &[device::Demand]) -> device::Requests = calls.call_fetch_requests;
    fn fetch_receives(demands: &[device::Demand]) -> device::Receives = calls.call_fetch_receives;
    fn execute(qp: u32, tag: u32) -> wit::Status = calls.call_execute;
    fn complete(completions: &[device::Completion]) -> () = calls.call_complete;
    fn notify(event: device::Event) -> () = calls.call_notify;
    fn add_fault(id: u32, keys: &[Parameter], at_once: bool) -> Result<debugging::Timing, String>
        = debugging.call_add_fault;
    fn remove_fault(id: u32) -> () = debugging.call_remove_fault;
    fn kinds() -> Vec<String> = debugging.call_kinds;
    fn objects(kind: &str, first: u32, most: u32) -> Vec<debugging::Object> = debugging.call_objects;
}

pub struct Transport {
    store: Confined,
    calls: transport::Guest,
    pub opcodes: Opcodes,
}

impl Transport {
    pub fn step(
        &mut self,
        hardware: &mut Box<Hardware>,
        events: &[transport::Event],
        headers: &[u8],
    ) -> Result<transport::Outcome, PluginError> {
        let now = hardware.now;
        self.store
            .call_with(hardware, |store| self.calls.call_step(store, now, events, headers))
            .blame(PluginKind::Transport)
    }

    pub fn inspect(&mut self, qp: Qpn) -> Result<Option<wit::Progress>, PluginError> {
        self.store.call(|store| self.calls.call_inspect(store, qp.0)).blame(PluginKind::Transport)
    }
}

pub struct Checksum {
    store: Confined,
    calls: wit::icrc::Guest,
    pub recipe: Option<Recipe>,
    pub verify: bool,
}

impl Checksum {
    /// The bytes that end a packet, given from its IP header through its padding.
    #[inline]
    pub fn of(&mut self, packet: &mut [u8]) -> Result<[u8; 4], PluginError> {
        match &self.recipe {
            Some(recipe) => Ok(recipe.checksum(packet)),
            None => self
                .store
                .call(|store| self.calls.call_checksum(store, packet))
                .map(u32::to_be_bytes)
                .blame(PluginKind::Icrc),
        }
    }
}

pub struct Congestion {
    store: Confined,
    calls: congestion::Guest,
}

impl Congestion {
    pub fn step(
        &mut self,
        now: Nanos,
        events: &[congestion::Event],
    ) -> Result<congestion::Outcome, PluginError> {
        self.store
            .call(|store| self.calls.call_step(store, now, events))
            .blame(PluginKind::Congestion)
    }
}
