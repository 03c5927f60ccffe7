//! The switches of an InfiniBand subnet, and which of their ports each cable is in.

use super::link::LinkSpec;
use super::port::Port;
use super::topology::Topology;
use crate::base::ids::PortId;
use crate::base::limits;
use crate::subnet::SubnetSwitch;

#[derive(Default)]
pub struct Subnet {
    /// Each with its ports, from number 1 on.
    pub switches: Vec<(SubnetSwitch, Vec<PortId>)>,
    /// By `PortId`.
    pub ends: Vec<End>,
    /// By LID, the NIC that its latest packet went to.
    owners: Vec<Option<PortId>>,
}

#[derive(Default)]
pub struct End {
    /// 0 if its switch has no number left for it.
    pub number: u8,
    /// What the NIC at the far end has said last.
    pub offer: Option<u32>,
    /// How often the link has come up.
    pub trainings: u32,
    pub is_up: bool,
}

impl Subnet {
    pub fn new(ports: &[Port], topology: &Topology) -> Self {
        let (mut own, mut ends) = (vec![Vec::new(); topology.len()], Vec::new());
        for (id, port) in (0..).map(PortId).zip(ports) {
            let own = &mut own[port.switch];
            let fits = own.len() < limits::SWITCH_PORTS;
            own.extend(fits.then_some(id));
            ends.push(End { number: if fits { own.len() as u8 } else { 0 }, ..End::default() });
        }
        let rate = |&PortId(id): &PortId| {
            ports[id].down.spec().map_or(LinkSpec::NOMINAL_BITS_PER_SECOND, |it| it.bits_per_second)
        };
        let switch = |(position, own): (usize, Vec<PortId>)| {
            let rates = Vec::from_iter(own.iter().map(rate));
            (SubnetSwitch::new(position, topology.name(position), &rates), own)
        };
        Self {
            switches: own.into_iter().enumerate().map(switch).collect(),
            ends,
            owners: Vec::new(),
        }
    }

    pub fn owner_of(&self, lid: u16) -> Option<PortId> {
        *self.owners.get(usize::from(lid))?
    }

    #[inline(always)]
    pub fn note_owner(&mut self, lid: u16, owner: PortId) {
        let lid = usize::from(lid);
        if lid >= self.owners.len() {
            self.owners.resize(lid + 1, None);
        }
        self.owners[lid] = Some(owner);
    }
}
