//! Everything that the driver has created.

use wasmnic_plugin::device::Host;

use crate::bar::Doorbells;
use crate::config::Config;
use crate::devx::Umem;
use crate::ethernet::flow::Flows;
use crate::ethernet::rss::{Rqt, Tir};
use crate::number::*;
use crate::pages::Pages;
use crate::port::Port;
use crate::port::counters::ErrorCounts;
use crate::queue::cq::Cqs;
use crate::queue::eq::Eqs;
use crate::queue::receive::ReceiveQueue;
use crate::queue::ring::PageQuota;
use crate::rdma::device_memory::DeviceMemory;
use crate::rdma::key::Key;
use crate::rdma::multicast::Groups;
use crate::rdma::qp::Qp;
use crate::table::{AnyTable, Table};

pub struct Nic {
    pub config: Config,
    pub pages: Pages,
    /// The driver has chosen the kind of page fault that the device raises.
    pub takes_page_faults: bool,
    pub port: Port,
    pub ring_pages: PageQuota,
    pub uars: Table<Uar, Doorbells>,
    pub eqs: Eqs,
    pub cqs: Cqs,
    pub qps: Table<Qpn, Qp>,
    pub receive_queues: Table<Rqn, ReceiveQueue>,
    pub keys: Table<KeyIndex, Key>,
    pub pds: Table<Pd, ()>,
    pub xrcds: Table<Xrcd, ()>,
    pub multicast: Groups,
    pub transport_domains: Table<TransportDomain, ()>,
    pub tises: Table<Tisn, TransportDomain>,
    pub tirs: Table<Tirn, Tir>,
    pub rqts: Table<Rqtn, Rqt>,
    pub flows: Flows,
    pub flow_counters: Table<FlowCounterId, ()>,
    pub counter_sets: Table<CounterSetId, ErrorCounts>,
    pub user_contexts: Table<Uid, ()>,
    pub umems: Table<UmemId, Umem>,
    pub device_memory: DeviceMemory,
}

impl Nic {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            pages: Pages::default(),
            takes_page_faults: false,
            port: Port::new(&config),
            ring_pages: PageQuota::default(),
            // Older drivers allocate a user context's UARs without naming it.
            uars: Table::public(Uar::COUNT),
            eqs: Eqs::default(),
            cqs: Cqs::new(1 << config.log_cqs),
            qps: Table::limited(1 << config.log_qps),
            receive_queues: Table::default(),
            keys: Table::limited(1 << config.log_keys),
            pds: Table::limited(1 << config.log_pds),
            xrcds: Table::public(1 << config.log_xrc_domains()),
            multicast: Groups::default(),
            transport_domains: Table::default(),
            tises: Table::default(),
            tirs: Table::default(),
            rqts: Table::default(),
            flows: Flows::default(),
            flow_counters: Table::default(),
            counter_sets: Table::default(),
            user_contexts: Table::default(),
            umems: Table::default(),
            device_memory: DeviceMemory::default(),
        }
    }

    pub fn tables(&mut self) -> [&mut dyn AnyTable; 18] {
        [
            &mut self.uars,
            &mut self.eqs.table,
            &mut self.cqs.table,
            &mut self.qps,
            &mut self.receive_queues,
            &mut self.keys,
            &mut self.pds,
            &mut self.xrcds,
            &mut self.transport_domains,
            &mut self.tises,
            &mut self.tirs,
            &mut self.rqts,
            &mut self.flows.tables,
            &mut self.flows.groups,
            &mut self.flow_counters,
            &mut self.counter_sets,
            &mut self.user_contexts,
            &mut self.umems,
        ]
    }

    /// Drops whatever the driver left behind, here and in the emulator, and so ends all DMA.
    pub fn discard(&mut self, host: &mut dyn Host) {
        let old = std::mem::replace(self, Self::new(self.config));
        old.multicast.discard(host);
        old.flows.discard(host);
        old.tirs.numbers().for_each(|tir| host.remove_group(tir));
        old.qps.numbers().for_each(|qp| host.destroy_qp(qp));
        old.receive_queues.numbers().for_each(|queue| host.remove_receive_queue(queue));
        old.keys.numbers().for_each(|index| host.remove_key(index));
        self.port.apply(host);
    }
}
