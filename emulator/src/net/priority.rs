//! A NIC's eight priorities: which one a frame has, and what the driver has set for each.

use std::array;

use anyhow::{Context, Result, ensure};
use wasmnic_spec::inet::{ethernet, ethertype, traffic_class, vlan_tag};

use super::headers::Headers;
use super::infiniband;
use super::link_layer::LinkLayer;
use crate::wit::priorities::{Buffer, Pausing, Settings, TrafficClass};

pub const PRIORITIES: usize = 8;
const DSCPS: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Priority(u8);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PrioritySet(pub u8);

impl Priority {
    pub fn all() -> impl Iterator<Item = Self> {
        PrioritySet::ALL.iter()
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0) % PRIORITIES
    }

    fn of_tag(tag: u16) -> Self {
        Self(vlan_tag::PRIORITY.get(&tag.to_be_bytes()))
    }
}

impl PrioritySet {
    pub const ALL: Self = Self(u8::MAX);

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn contains(self, priority: Priority) -> bool {
        self.0 & Self::from(priority).0 != 0
    }

    #[inline(always)]
    pub fn set(&mut self, priority: Priority, is_in: bool) {
        self.0 = self.without(priority.into()).0 | u8::from(is_in) << priority.index();
    }

    #[inline(always)]
    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = Priority> {
        std::iter::from_fn(move || {
            let lowest = Priority(self.0.trailing_zeros() as u8);
            (!self.is_empty()).then_some(lowest).inspect(|_| self.0 &= self.0 - 1)
        })
    }
}

impl From<Priority> for PrioritySet {
    #[inline(always)]
    fn from(priority: Priority) -> Self {
        Self(1 << priority.index())
    }
}

impl FromIterator<Priority> for PrioritySet {
    fn from_iter<I: IntoIterator<Item = Priority>>(priorities: I) -> Self {
        Self(priorities.into_iter().fold(0, |all, one| all | Self::from(one).0))
    }
}

impl Pausing {
    pub fn covers(self, priority: Priority) -> bool {
        match self {
            Self::WholeLink => true,
            Self::Priorities(mask) => PrioritySet(mask).contains(priority),
        }
    }
}

/// `wit/nic/priorities.wit` says what each part means.
pub struct Dcb {
    pub link_layer: LinkLayer,
    by_dscp: Option<[u8; DSCPS]>,
    class_of: [u8; PRIORITIES],
    classes: [TrafficClass; PRIORITIES],
    pub obeys: Pausing,
    pub asks: Pausing,
    pub buffers: Vec<Buffer>,
}

impl Default for Dcb {
    fn default() -> Self {
        Self {
            link_layer: LinkLayer::Ethernet,
            by_dscp: None,
            class_of: array::from_fn(|priority| priority as u8),
            classes: [TrafficClass { rank: 0, share: 1, bits_per_second: None }; _],
            obeys: Pausing::Priorities(0),
            asks: Pausing::Priorities(0),
            buffers: Vec::new(),
        }
    }
}

impl Dcb {
    pub fn new(settings: Settings) -> Result<Self> {
        let Settings { by_dscp, class_of, classes, obeys, asks, buffers } = settings;
        ensure!(buffers.len() <= PRIORITIES, "it set {} buffers", buffers.len());
        let mut named = by_dscp.iter().flatten().chain(&class_of);
        ensure!(
            named.all(|&it| usize::from(it) < PRIORITIES),
            "it named a ninth priority or class"
        );
        let by_dscp = by_dscp.map(|list| list.try_into().ok().context("it did not map 64 DSCPs"));
        let eight = class_of.try_into().ok().zip(classes.try_into().ok());
        let (class_of, classes) = eight.context("it did not set eight priorities and classes")?;
        let (link_layer, by_dscp) = (LinkLayer::Ethernet, by_dscp.transpose()?);
        Ok(Self { link_layer, by_dscp, class_of, classes, obeys, asks, buffers })
    }

    /// Data has priority 0 and is never dropped for want of room. Management has priority 1.
    pub fn of_infiniband() -> Self {
        Self { link_layer: LinkLayer::Infiniband, obeys: Pausing::Priorities(1), ..Self::default() }
    }

    #[inline(always)]
    pub fn lane_of(packet: &[u8]) -> Priority {
        Priority(infiniband::is_for_management(packet).into())
    }

    /// The frame need only have its headers.
    #[inline(always)]
    pub fn classify(&self, frame: &[u8]) -> Priority {
        if self.link_layer == LinkLayer::Infiniband {
            return Self::lane_of(frame);
        }
        let kind = ethernet::ETHERTYPE.get(frame);
        let is_tagged = matches!(kind, ethertype::CUSTOMER_VLAN | ethertype::SERVICE_VLAN);
        if is_tagged || self.by_dscp.is_some() {
            self.classify_with(frame, None)
        } else {
            Priority(0)
        }
    }

    /// As if the frame had this tag, which is yet to be inserted.
    pub fn classify_with(&self, frame: &[u8], tag: Option<u16>) -> Priority {
        let headers = Headers::parse(frame);
        let by_dscp = self.by_dscp.as_ref().zip(headers.ip).map(|(priorities, ip)| {
            Priority(priorities[usize::from(traffic_class::DSCP.get(&[ip.traffic_class]))])
        });
        let by_tag = tag.or(headers.vlan.map(|(_, tag)| tag)).map(Priority::of_tag);
        by_dscp.or(by_tag).unwrap_or_default()
    }

    /// With its position.
    #[inline(always)]
    pub fn class(&self, priority: Priority) -> (usize, &TrafficClass) {
        let position = usize::from(self.class_of[priority.index()]) % PRIORITIES;
        (position, &self.classes[position])
    }

    /// With its position.
    pub fn buffer(&self, priority: Priority) -> Option<(usize, &Buffer)> {
        self.buffers
            .iter()
            .enumerate()
            .find(|(_, it)| PrioritySet(it.priorities).contains(priority))
    }
}

#[cfg(test)]
impl Dcb {
    /// Priority `n` has the `n`th of these ranks and shares.
    pub fn with_classes(classes: &[(u8, u8)]) -> Self {
        let mut dcb = Self::default();
        for (class, &(rank, share)) in dcb.classes.iter_mut().zip(classes) {
            (class.rank, class.share) = (rank, share);
        }
        dcb
    }
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;
    use wasmnic_spec::inet::{ipv4, vlan};

    use super::*;

    #[test]
    fn the_dscp_decides_only_where_it_is_trusted_and_present() {
        let mut frame = Vec::new();
        let link = PacketBuilder::ethernet2([2; 6], [4; 6]).single_vlan(7.try_into().unwrap());
        link.ipv4([1; 4], [2; 4], 64).udp(1, 2).write(&mut frame, &[]).unwrap();
        vlan_tag::PRIORITY.set(&mut frame[14..], 5);
        ipv4::TRAFFIC_CLASS.set(&mut frame[18..], 26 << 2);
        let trusting = Dcb { by_dscp: Some(array::from_fn(|it| it as u8 / 8)), ..Dcb::default() };
        assert_eq!(
            [Dcb::default().classify(&frame), trusting.classify(&frame)],
            [5, 3].map(Priority)
        );
        vlan::ETHERTYPE.set(&mut frame[14..], 0x0806);
        assert_eq!(trusting.classify(&frame), Priority(5));
    }
}
