//! Brings a NIC up, as far as RDMA needs it.

use std::path::Path;

use mlx5_layout::*;
use wasmnic::{NicId, NicSpec};

use crate::address::Address;
use crate::driver::Driver;
use crate::function::Function;
use crate::network::Network;
use crate::opcode::*;

impl Network {
    pub fn add_nic(&self, index: u8) -> Driver {
        Driver::probe(self, Self::spec(index))
    }
}

impl Driver {
    pub fn probe(network: &Network, spec: NicSpec) -> Self {
        let mac = spec.mac.iter().fold(0, |mac, &byte| mac << 8 | u64::from(byte));
        let nic = network.install(spec);
        Self::attach(network, nic, mac)
    }

    /// For a NIC that the engine has already. The last byte of `mac` ends its IP addresses.
    pub fn attach(network: &Network, nic: NicId, mac: u64) -> Self {
        Self::started(Function::in_engine(network, nic), Address { mac })
    }

    /// For a NIC of a `wasmnic serve`.
    pub fn connect(socket: &Path, address: Address) -> Self {
        Self::started(Function::at_socket(socket), address)
    }

    fn started(function: Function, address: Address) -> Self {
        let driver = Self::new(function, address);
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
        self.create_event_queue();
        if self.is_infiniband() {
            return;
        }
        self.enable_port();
        for ipv6 in [false, true] {
            self.set_gid(ipv6.into(), self.gid(ipv6), self.mac(), 2);
        }
    }

    fn is_infiniband(&self) -> bool {
        let output =
            self.try_command(QUERY_HCA_CAP, &[0; command_in::SIZE], query_hca_cap_out::SIZE);
        cmd_hca_cap::PORT_TYPE.get(query_hca_cap_out::CAPABILITY.of(&output.unwrap())) == 0
    }

    /// The first step of [`Self::start`]. The device forgets all that came before.
    pub fn enable(&self) {
        self.0.commands.announce(&self.0.function);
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
}
