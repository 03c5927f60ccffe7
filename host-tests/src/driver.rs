//! One NIC, brought up as far as RDMA needs it.

use std::cell::Cell;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::rc::Rc;

use wasmnic::{NicId, NicSpec};

use crate::command::{CommandQueue, opcode::*};
use crate::completion::EventQueue;
use crate::layout::*;
use crate::ram::PAGE;
use crate::{Network, Ram};

/// Clones share the NIC.
#[derive(Clone)]
pub struct Driver(pub(crate) Rc<State>);

pub(crate) struct State {
    network: Network,
    nic: NicId,
    mac: u64,
    ram: Ram,
    pub commands: CommandQueue,
    pub events: EventQueue,
    pub uar: Cell<u32>,
    pub pd: Cell<u32>,
    pub counter_set: Cell<u8>,
}

impl Driver {
    pub fn probe(network: &Network, spec: NicSpec) -> Self {
        let mac = spec.mac.iter().fold(0, |mac, &byte| mac << 8 | u64::from(byte));
        let nic = network.engine().add_nic(spec).unwrap();
        Self::attach(network, nic, mac)
    }

    /// For a NIC that the engine has already. The last byte of `mac` ends its IP addresses.
    pub fn attach(network: &Network, nic: NicId, mac: u64) -> Self {
        let ram = Ram::new();
        ram.share(network.engine().memory(nic), 0, 0);
        let driver = Self(Rc::new(State {
            network: network.clone(),
            nic,
            mac,
            commands: CommandQueue::new(&ram),
            events: EventQueue::new(&ram),
            ram,
            uar: Cell::default(),
            pd: Cell::default(),
            counter_set: Cell::default(),
        }));
        driver.start();
        driver
    }

    /// Also brings the NIC back after a reset or a teardown.
    pub fn start(&self) {
        self.enable();
        self.give_startup_pages(true);
        self.give_startup_pages(false);
        self.command(INIT_HCA, &[0; command_in::SIZE]);
        self.0.uar.set(self.allocate(ALLOC_UAR));
        self.0.pd.set(self.allocate(ALLOC_PD));
        self.0.counter_set.set(self.allocate(ALLOC_Q_COUNTER) as u8);
        self.0.events.create(self);
        self.enable_port();
        for ipv6 in [false, true] {
            self.set_gid(ipv6.into(), self.gid(ipv6), self.mac(), 2);
        }
    }

    /// The first step of [`Self::start`]. The device forgets all that came before.
    pub fn enable(&self) {
        self.0.commands.announce(self);
        self.command(ENABLE_HCA, &[0; command_in::SIZE]);
    }

    fn enable_port(&self) {
        const PMTU: u16 = 0x5003;
        const PAOS: u16 = 0x5006;
        let mut mtu = [0; pmtu_reg::SIZE];
        pmtu_reg::ADMIN_MTU.set(&mut mtu, 9000);
        let mut status = [0; paos_reg::SIZE];
        paos_reg::ADMIN_STATUS.set(&mut status, 1);
        paos_reg::ASE.set(&mut status, true);
        for (id, register) in [(PMTU, mtu), (PAOS, status)] {
            let mut input = [&[0; access_register_in::SIZE][..], &register].concat();
            access_register_in::REGISTER_ID.set(&mut input, id);
            self.try_command(ACCESS_REG, &input, input.len()).unwrap();
        }

        use modify_nic_vport_context_in::*;
        let mut input = [0; SIZE];
        modify_nic_vport_field_select::ROCE_EN.set(FIELD_SELECT.of_mut(&mut input), true);
        nic_vport_context::ROCE_EN.set(NIC_VPORT_CONTEXT.of_mut(&mut input), true);
        self.command(MODIFY_NIC_VPORT_CONTEXT, &input);
    }

    /// At the start, IPv4 has index 0 and IPv6 index 1. The `version` is 2, or 0 for RoCEv1.
    pub fn set_gid(&self, index: u16, gid: [u8; 16], mac: u64, version: u8) {
        let mut input = [0; set_roce_address_in::SIZE];
        set_roce_address_in::ROCE_ADDRESS_INDEX.set(&mut input, index);
        let entry = set_roce_address_in::ROCE_ADDRESS.of_mut(&mut input);
        *roce_addr_layout::SOURCE_L3_ADDRESS.of_mut(entry) = gid;
        roce_addr_layout::SOURCE_MAC.set(entry, mac);
        roce_addr_layout::ROCE_VERSION.set(entry, version);
        self.command(SET_ROCE_ADDRESS, &input);
    }

    pub fn network(&self) -> &Network {
        &self.0.network
    }

    pub fn nic(&self) -> NicId {
        self.0.nic
    }

    #[inline]
    pub fn ram(&self) -> &Ram {
        &self.0.ram
    }

    pub fn pd(&self) -> u32 {
        self.0.pd.get()
    }

    pub fn mac(&self) -> u64 {
        self.0.mac
    }

    pub fn gid(&self, ipv6: bool) -> [u8; 16] {
        let host = self.mac() as u8;
        match ipv6 {
            true => Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, host.into()).octets(),
            false => Ipv4Addr::new(10, 0, 0, host).to_ipv6_mapped().octets(),
        }
    }

    pub fn write_bar(&self, offset: u64, data: &[u8]) {
        let network = self.network();
        network.engine().write_bar(self.nic(), network.now(), 0, offset, data);
    }

    pub fn write_uar(&self, offset: u64, data: &[u8]) {
        self.write_bar(u64::from(self.0.uar.get()) * PAGE + offset, data);
    }

    /// A `query_q_counter_out`, for the set that all of this driver's queue pairs count in.
    pub fn counters(&self) -> Vec<u8> {
        let mut input = [0; query_q_counter_in::SIZE];
        query_q_counter_in::COUNTER_SET_ID.set(&mut input, self.0.counter_set.get());
        self.try_command(QUERY_Q_COUNTER, &input, query_q_counter_out::SIZE).unwrap()
    }

    /// One of those that `wasmnic ctl counters` shows.
    #[track_caller]
    pub fn counter(&self, name: &str) -> u64 {
        self.network().engine().counters(self.nic()).number(name).unwrap()
    }

    pub fn receive_errors(&self) -> u64 {
        let output = self.about(QUERY_VPORT_COUNTER, 0, query_vport_counter_out::SIZE).unwrap();
        traffic_counter::PACKETS.get(query_vport_counter_out::RECEIVED_ERRORS.of(&output))
    }
}
