//! NICs on InfiniBand, and the few steps of a subnet manager that one switch needs.

use std::sync::mpsc;
use std::time::Duration;

use mlx5_layout::{mad_ifc_in, mad_ifc_out};
use wasmnic::{LinkLayer, NicSpec, Sighting};
use wasmnic_spec::cm::mad;
use wasmnic_spec::infiniband::{PERMISSIVE_LID, lrh};
use wasmnic_spec::management::{
    self, ATTRIBUTE_START, attribute, class, method, port_info, smp, switch_info,
};
use wasmnic_spec::roce::{DATAGRAM_OPCODE, bth, deth};

use crate::driver::Driver;
use crate::network::Network;
use crate::opcode::MAD_IFC;

pub type Mad = [u8; management::SIZE];

pub const ARMED: u8 = 3;
pub const ACTIVE: u8 = 4;
const HEADERS: usize = lrh::SIZE + bth::SIZE + deth::SIZE;

pub fn spec(index: u8) -> NicSpec {
    NicSpec { link_layer: LinkLayer::Infiniband, ..Network::spec(index) }
}

/// A Get, or with a value a Set.
pub fn request(class: u8, id: u16, modifier: u32, value: Option<&[u8]>) -> Mad {
    let mut request = [0; management::SIZE];
    mad::BASE_VERSION.set(&mut request, 1);
    mad::CLASS.set(&mut request, class);
    mad::CLASS_VERSION.set(&mut request, 1);
    mad::METHOD.set(&mut request, value.map_or(method::GET, |_| method::SET));
    mad::ATTRIBUTE_ID.set(&mut request, id);
    mad::ATTRIBUTE_MODIFIER.set(&mut request, modifier);
    let value = value.unwrap_or_default();
    request[ATTRIBUTE_START..][..value.len()].copy_from_slice(value);
    request
}

pub fn attribute_of(mad: &Mad) -> &[u8] {
    &mad[ATTRIBUTE_START..][..management::ATTRIBUTE_SIZE]
}

/// A subnet management packet for this LID.
pub fn packet(mad: &Mad, (source, destination): (u16, u16)) -> Vec<u8> {
    let mut packet = [&[0; HEADERS][..], mad].concat();
    lrh::LANE.set(&mut packet, 15);
    lrh::NEXT_HEADER.set(&mut packet, 2);
    lrh::SLID.set(&mut packet, source);
    lrh::DLID.set(&mut packet, destination);
    lrh::WORDS.set(&mut packet, (HEADERS + mad.len()) as u16 / 4 + 1);
    bth::OPCODE.set(&mut packet[lrh::SIZE..], DATAGRAM_OPCODE);
    let mut masked = packet.clone();
    masked[lrh::SIZE + bth::FECN.byte_offset()] = 0xff;
    [packet, crc32fast::hash(&masked).to_le_bytes().into()].concat()
}

impl Network {
    /// NICs whose LIDs count from 1, on one switch, with all ports active.
    pub fn add_subnet<const N: usize>(&self) -> [Driver; N] {
        let drivers = std::array::from_fn(|index| Driver::probe(self, spec(index as u8)));
        self.bring_up(&drivers);
        drivers
    }

    pub fn bring_up(&self, drivers: &[Driver]) {
        self.settle();
        let (mut top, exits) = ([0; switch_info::SIZE], Vec::from_iter(0..=drivers.len() as u8));
        switch_info::LINEAR_TOP.set(&mut top, drivers.len() as u16);
        self.set(&[1], attribute::SWITCH_INFO, 0, &top);
        self.set(&[1], attribute::LINEAR_TABLE, 0, &[&[u8::MAX], &exits[1..]].concat());
        for state in [ARMED, ACTIVE] {
            for (driver, number) in drivers.iter().zip(1..) {
                self.change_port(&[1], number, |info| port_info::STATE.set(info, state));
                driver.change_port(|info| {
                    port_info::LID.set(info, number.into());
                    port_info::STATE.set(info, state);
                });
            }
        }
        self.settle();
    }

    /// Sends a request from `nic0` along these ports, and returns the answer if there is one.
    pub fn ask(&self, path: &[u8], mut request: Mad) -> Option<Mad> {
        mad::CLASS.set(&mut request, class::DIRECTED);
        smp::HOP_POINTER.set(&mut request, 1);
        smp::HOP_COUNT.set(&mut request, path.len() as u8);
        smp::SLID.set(&mut request, PERMISSIVE_LID);
        smp::DLID.set(&mut request, PERMISSIVE_LID);
        smp::INITIAL_PATH.of_mut(&mut request)[1..=path.len()].copy_from_slice(path);
        let seen = self.exchange(&packet(&request, (PERMISSIVE_LID, PERMISSIVE_LID)));
        seen.into_iter().find(|mad| mad::METHOD.get(mad) == method::GET_RESPONSE)
    }

    /// Sends a packet from `nic0`, and returns all subnet management datagrams that follow from it.
    pub fn exchange(&self, packet: &[u8]) -> Vec<Mad> {
        self.datagrams_of(|| {
            assert!(self.engine().insert_frame("nic0", self.now(), packet).unwrap())
        })
    }

    pub fn datagrams_of(&self, action: impl FnOnce()) -> Vec<Mad> {
        let (sender, seen) = mpsc::channel();
        self.engine().on_frame(Some(Box::new(move |Sighting { frame, .. }| {
            let datagram = frame.get(HEADERS..).and_then(|rest| rest.first_chunk().copied());
            datagram.into_iter().for_each(|datagram| sender.send(datagram).unwrap());
        })));
        action();
        self.run_for(Duration::from_millis(1));
        self.engine().on_frame(None);
        seen.into_iter().collect()
    }

    #[track_caller]
    pub fn get(&self, path: &[u8], id: u16, modifier: u32) -> Vec<u8> {
        self.accepted(path, request(class::SUBNET, id, modifier, None))
    }

    #[track_caller]
    pub fn set(&self, path: &[u8], id: u16, modifier: u32, value: &[u8]) {
        self.accepted(path, request(class::SUBNET, id, modifier, Some(value)));
    }

    #[track_caller]
    fn accepted(&self, path: &[u8], request: Mad) -> Vec<u8> {
        let answer = self.ask(path, request).expect("there is no answer");
        assert_eq!(mad::STATUS.get(&answer), 0x8000, "only the direction is to be set");
        attribute_of(&answer).into()
    }

    /// `change` gets a PortInfo that changes nothing.
    #[track_caller]
    pub fn change_port(&self, path: &[u8], number: u8, change: impl FnOnce(&mut [u8])) {
        let info = changed(&self.get(path, attribute::PORT_INFO, number.into()), change);
        self.set(path, attribute::PORT_INFO, number.into(), &info);
    }
}

impl Driver {
    pub fn ask_agents(&self, request: Mad) -> Mad {
        let mut input = [0; mad_ifc_in::SIZE];
        mad_ifc_in::PORT.set(&mut input, 1);
        *mad_ifc_in::MAD.of_mut(&mut input) = request;
        let output = self.try_command(MAD_IFC, &input, mad_ifc_out::SIZE).unwrap();
        *mad_ifc_out::RESPONSE_MAD_PACKET.of(&output)
    }

    pub fn port_info(&self) -> Vec<u8> {
        attribute_of(&self.ask_agents(request(class::SUBNET, attribute::PORT_INFO, 1, None))).into()
    }

    #[track_caller]
    pub fn set(&self, id: u16, value: &[u8]) {
        assert_eq!(
            mad::STATUS.get(&self.ask_agents(request(class::SUBNET, id, 0, Some(value)))),
            0
        );
    }

    #[track_caller]
    pub fn change_port(&self, change: impl FnOnce(&mut [u8])) {
        self.set(attribute::PORT_INFO, &changed(&self.port_info(), change));
    }
}

fn changed(info: &[u8], change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut info = info.to_vec();
    port_info::STATE.set(&mut info, 0);
    port_info::PHYSICAL_STATE.set(&mut info, 0);
    change(&mut info);
    info
}
