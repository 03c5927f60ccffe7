//! The ports of a NIC's eswitch, and its own place behind another's.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::bond::Bond;
use crate::base::ids::PortId;
use crate::net::{Headers, Mac};
use crate::wit::counters::Traffic;
use crate::wit::eswitch::{Family, Function, VportTraffic};

pub const UPLINK: u16 = 0;
pub const OWN: u16 = 1;
const FIRST_FUNCTION: u16 = 2;

pub struct Vports {
    family: Family,
    /// The device has asked for its family.
    is_managed: bool,
    vports: Vec<Vport>,
    by_port: FxHashMap<PortId, u16>,
    to_manager: Option<Arc<Bond>>,
    to_wake: Vec<PortId>,
}

pub struct Vport {
    pub entrance: Option<u32>,
    pub exit: Option<u32>,
    pub traffic: VportTraffic,
    bond: Option<Arc<Bond>>,
    /// As the device was last told.
    is_in_use: bool,
}

impl Default for Vports {
    fn default() -> Self {
        Self::of(Family { hosts: 0, subfunctions: 0, is_subfunction: false })
    }
}

impl Vports {
    pub fn of(family: Family) -> Self {
        let count = FIRST_FUNCTION + family.hosts + family.subfunctions;
        let vports = (0..count).map(|_| Vport::new(None)).collect();
        let (is_managed, by_port, to_manager, to_wake) = Default::default();
        Self { family, is_managed, vports, by_port, to_manager, to_wake }
    }

    /// The bonds stay, and with them the addresses.
    pub fn reset(&mut self) {
        self.set_in_use(false);
        (FIRST_FUNCTION..self.vports.len() as u16).for_each(|it| _ = self.set_open(it, false));
        self.vports.iter_mut().for_each(|vport| *vport = Vport::new(vport.bond.take()));
    }

    pub fn family(&mut self) -> Family {
        self.is_managed = true;
        self.family
    }

    pub fn is_managed(&self) -> bool {
        self.is_managed
    }

    pub fn adopt(&mut self, function: u16, bond: Arc<Bond>) -> Result<()> {
        let vport = function.saturating_add(FIRST_FUNCTION);
        let port = self.get(vport)?.bond.insert(bond).function;
        self.by_port.insert(port, vport);
        Ok(())
    }

    pub fn join(&mut self, bond: Arc<Bond>) {
        self.to_manager = Some(bond);
    }

    #[inline(always)]
    pub fn has_functions(&self) -> bool {
        !self.by_port.is_empty()
    }

    pub fn get(&mut self, vport: u16) -> Result<&mut Vport> {
        let found = self.vports.get_mut(usize::from(vport));
        found.with_context(|| format!("it named vport {vport}, which does not exist"))
    }

    /// Where a sender's frames come in.
    pub fn of_sender(&self, sender: PortId) -> u16 {
        self.by_port.get(&sender).copied().unwrap_or(UPLINK)
    }

    /// A function's port, if its vport is open.
    pub fn open_port(&self, vport: u16) -> Option<PortId> {
        let bond = self.vports.get(usize::from(vport))?.bond.as_ref()?;
        bond.is_open.load(Relaxed).then_some(bond.function)
    }

    fn bond(&mut self, vport: u16) -> Result<&Bond> {
        let bond = self.get(vport)?.bond.as_deref();
        bond.with_context(|| format!("it took vport {vport} for a function's"))
    }

    pub fn set_open(&mut self, vport: u16, is_open: bool) -> Result<()> {
        let bond = self.bond(vport)?;
        let changed = (bond.is_open.swap(is_open, Relaxed) != is_open).then_some(bond.function);
        self.wake(changed);
        Ok(())
    }

    pub fn assign_address(&mut self, vport: u16, address: Option<Mac>) -> Result<()> {
        self.bond(vport).map(|bond| *bond.assigned_address.lock() = address)
    }

    pub fn function(&mut self, vport: u16) -> Result<Function> {
        let bond = self.bond(vport)?;
        let Mac(address) = bond.assigned_address.lock().unwrap_or(bond.configured_address);
        Ok(Function { address, is_in_use: bond.is_in_use.load(Relaxed) })
    }

    /// The vports whose functions have changed since the last call.
    pub fn changed_functions(&mut self) -> impl Iterator<Item = u16> {
        self.vports.iter_mut().zip(0..).filter_map(|(vport, number)| {
            let now = vport.bond.as_ref()?.is_in_use.load(Relaxed);
            (mem::replace(&mut vport.is_in_use, now) != now).then_some(number)
        })
    }

    /// Whether this NIC's manager, if it has one, gives it a link.
    #[inline]
    pub fn is_let_through(&self) -> bool {
        self.to_manager.as_ref().is_none_or(|bond| bond.is_open.load(Relaxed))
    }

    pub fn assigned_address(&self) -> Option<Mac> {
        *self.to_manager.as_ref()?.assigned_address.lock()
    }

    pub fn set_in_use(&mut self, is_in_use: bool) {
        let changes = |bond: &&Bond| bond.is_in_use.swap(is_in_use, Relaxed) != is_in_use;
        self.wake(self.to_manager.as_deref().filter(changes).map(|bond| bond.manager));
    }

    fn wake(&mut self, port: Option<PortId>) {
        self.to_wake.extend(port.filter(|port| !self.to_wake.contains(port)));
    }

    #[inline]
    pub fn has_any_to_wake(&self) -> bool {
        !self.to_wake.is_empty()
    }

    pub fn take_those_to_wake(&mut self) -> impl Iterator<Item = PortId> {
        self.to_wake.drain(..)
    }
}

impl Vport {
    fn new(bond: Option<Arc<Bond>>) -> Self {
        let traffic = VportTraffic { sent: Traffic::ZERO, received: Traffic::ZERO };
        Self { entrance: None, exit: None, traffic, bond, is_in_use: false }
    }
}

impl Traffic {
    pub(crate) fn count(&mut self, frame: &[u8]) {
        let is_roce = Headers::parse(frame).roce(frame).is_some();
        let kind = if is_roce { &mut self.rdma } else { &mut self.ethernet };
        kind.count(Mac::destination_of(frame).cast(), frame.len(), 1);
    }
}
