//! The running plugins of a NIC, and the calls into them.

use super::error::{Blame, PluginError};
use super::kind::PluginKind;
use super::sandbox::Confined;
use crate::base::ids::Qpn;
use crate::hardware::Hardware;
use crate::hardware::inbound::Opcodes;
use crate::hardware::queues::Brief;
use crate::net::Recipe;
use crate::wit::{self, Parameter, congestion, debugging, device, transport};

pub struct Plugins {
    pub device: Device,
    pub transport: Transport,
    pub icrc: Checksum,
    pub congestion: Vec<Congestion>,
}

pub struct Device {
    pub(super) store: Confined,
    pub(super) calls: device::Guest,
    pub(super) debugging: debugging::Guest,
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
    fn services() -> Vec<wit::Service> = calls.call_services;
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

impl Device {
    /// How much of the guest's descriptors it has read, ever.
    pub fn bytes_read(&self) -> u64 {
        self.store.bytes_read()
    }
}

pub struct Transport {
    pub(super) store: Confined,
    pub(super) calls: transport::Guest,
    pub(super) opcodes: Opcodes,
}

impl Transport {
    #[inline]
    pub fn opcodes(&self) -> &Opcodes {
        &self.opcodes
    }

    pub fn services(&mut self) -> Result<Vec<wit::Service>, PluginError> {
        self.store.call(|store| self.calls.call_services(store)).blame(PluginKind::Transport)
    }

    pub fn step(
        &mut self,
        hardware: &mut Box<Hardware>,
        Brief { events, headers }: &Brief,
    ) -> Result<transport::Outcome, PluginError> {
        let now = hardware.now();
        self.store
            .call_with(hardware, |store| self.calls.call_step(store, now, events, headers))
            .blame(PluginKind::Transport)
    }

    pub fn inspect(&mut self, qp: Qpn) -> Result<Option<wit::Progress>, PluginError> {
        self.store.call(|store| self.calls.call_inspect(store, qp.0)).blame(PluginKind::Transport)
    }
}

pub struct Checksum {
    pub(super) store: Confined,
    pub(super) calls: wit::icrc::Guest,
    pub(super) recipe: Option<Recipe>,
    pub(super) verify: bool,
}

impl Checksum {
    /// With none, the plugin is called for each packet.
    #[inline(always)]
    pub fn recipe(&self) -> Option<&Recipe> {
        self.recipe.as_ref()
    }

    #[inline(always)]
    pub fn verifies(&self) -> bool {
        self.verify
    }

    #[inline(always)]
    pub fn accepts(&mut self, packet: &mut [u8], found: [u8; 4]) -> Result<bool, PluginError> {
        Ok(!self.verify || self.of(packet)? == found)
    }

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
    pub(super) store: Confined,
    pub(super) calls: congestion::Guest,
}

impl Congestion {
    pub fn step(
        &mut self,
        hardware: &mut Box<Hardware>,
        events: &[congestion::Event],
    ) -> Result<congestion::Outcome, PluginError> {
        let now = hardware.now();
        self.store
            .call_with(hardware, |store| self.calls.call_step(store, now, events))
            .blame(PluginKind::Congestion)
    }
}
