//! The function's parts, and its end.

use firmware::checker;
use firmware::error::Result;
use firmware::quota::Quota;
use firmware::table::{AnyTable, Table};
use firmware::timer::{AT_ONCE, earlier};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Instant;

use crate::base::command::Command;
use crate::base::config::Config;
use crate::base::limits;
use crate::commands::eswitch::functions;
use crate::objects::counter_set::CounterSets;
use crate::objects::cqs::Cqs;
use crate::objects::device_memory::DeviceMemory;
use crate::objects::eqs::Eqs;
use crate::objects::eswitch::Eswitch;
use crate::objects::flow_counters::FlowCounters;
use crate::objects::flows::Flows;
use crate::objects::keys::{Keys, remove_discarding_key};
use crate::objects::memory::Memory;
use crate::objects::pages::Pages;
use crate::objects::plain::{
    Pds, Psvs, Reformats, ReservedBlocks, Rewrites, Tises, TransportDomains, Uars, UserContexts,
};
use crate::objects::port::Port;
use crate::objects::priorities::Priorities;
use crate::objects::queues::Queues;
use crate::objects::rates::Rates;
use crate::objects::rss::Rss;
use crate::objects::secrets::{Deks, Logins};
use crate::objects::subfunctions::Subfunctions;
use crate::objects::vxlan::VxlanPorts;
use crate::ring::event::Event;

pub struct Function {
    pub(super) config: Config,
    pub(super) pages: Pages,
    pub(super) port: Port,
    pub(super) priorities: Priorities,
    pub(super) eswitch: Eswitch,
    pub(super) subfunctions: Subfunctions,
    pub(super) vxlan_ports: VxlanPorts,
    pub(super) memory: Memory,
    pub(super) device_memory: DeviceMemory,
    pub(super) uars: Uars,
    pub(super) eqs: Eqs,
    pub(super) cqs: Cqs,
    pub(super) queues: Queues,
    pub(super) keys: Keys,
    pub(super) psvs: Psvs,
    pub(super) deks: Deks,
    pub(super) logins: Logins,
    pub(super) rates: Rates,
    pub(super) reserved_blocks: ReservedBlocks,
    pub(super) pds: Pds,
    pub(super) transport_domains: TransportDomains,
    pub(super) tises: Tises,
    pub(super) rss: Rss,
    pub(super) flows: Flows,
    pub(super) flow_counters: FlowCounters,
    pub(super) rewrites: Rewrites,
    pub(super) reformats: Reformats,
    pub(super) counter_sets: CounterSets,
    pub(super) user_contexts: UserContexts,
    /// 0, unless a fault has set it.
    pub(super) health_syndrome: u8,
    /// The function before this one, while it is being taken apart. No command runs until it is
    /// gone, since the emulator still knows its objects by the numbers that new ones would get.
    remains: Option<Box<Self>>,
}

impl Function {
    pub fn start(host: &mut dyn Host, config: Config) -> Self {
        let bytes = &Quota::new(limits::OBJECT_BYTES, "bytes of objects");
        Self {
            config,
            pages: Pages::default(),
            port: Port::new(host, &config),
            priorities: Priorities::default(),
            eswitch: Eswitch::new(config.family),
            subfunctions: Subfunctions::new(config.family),
            vxlan_ports: VxlanPorts::default(),
            memory: Memory::new(bytes),
            device_memory: DeviceMemory::default(),
            // Older drivers allocate a user context's UARs without naming it.
            uars: Table::new(bytes).public(),
            eqs: Eqs::new(bytes),
            cqs: Cqs::new(bytes, 1 << config.log_cqs),
            queues: Queues::new(bytes, &config),
            keys: Keys::new(bytes, 1 << config.log_keys),
            psvs: Table::new(bytes),
            deks: Table::new(bytes),
            logins: Table::new(bytes),
            rates: Rates::new(bytes),
            reserved_blocks: Table::new(bytes),
            pds: Table::limited(bytes, 1 << config.log_pds),
            transport_domains: Table::new(bytes),
            tises: Table::new(bytes),
            rss: Rss::new(bytes),
            flows: Flows::new(bytes, config.family),
            flow_counters: FlowCounters::new(bytes),
            rewrites: Table::new(bytes),
            reformats: Table::new(bytes),
            counter_sets: Table::new(bytes),
            user_contexts: Table::new(bytes),
            health_syndrome: 0,
            remains: None,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn tables(&self) -> [&dyn AnyTable; 26] {
        [
            &self.uars,
            self.eqs.table(),
            self.cqs.table(),
            self.queues.senders(),
            self.queues.receivers(),
            self.keys.table(),
            &self.psvs,
            &self.deks,
            &self.logins,
            self.rates.elements(),
            &self.reserved_blocks,
            &self.pds,
            self.queues.xrc_domains(),
            &self.transport_domains,
            &self.tises,
            self.rss.tirs(),
            self.rss.rqts(),
            self.flows.tables(),
            self.flows.groups(),
            &self.flow_counters.singles,
            &self.flow_counters.blocks,
            &self.rewrites,
            &self.reformats,
            &self.counter_sets,
            &self.user_contexts,
            self.memory.umems(),
        ]
    }

    /// Ends a call, and says when the timer is due.
    #[inline]
    pub fn end_call(&mut self) -> Option<Instant> {
        let is_behind = self.eqs.renew_budget() || self.is_busy();
        if is_behind { Some(AT_ONCE) } else { earlier(self.cqs.deadline(), self.pages.deadline()) }
    }

    pub fn wake(&mut self, host: &mut dyn Host) {
        self.eqs.catch_up(host);
        self.cqs.end_moderation(host, &mut self.eqs);
        self.balance_pages(host);
    }

    /// Asks for the pages that the objects need, or offers those that they do not.
    pub(super) fn balance_pages(&mut self, host: &mut dyn Host) {
        let is_embedded = self.config.family.is_embedded();
        let objects = self.tables().iter().map(|table| table.count()).sum();
        if let Some(count) = self.pages.balance(objects, host.now()) {
            self.eqs.broadcast(host, Event::Pages { count, is_embedded });
        }
    }

    pub(super) fn tear_down(&mut self, host: &mut dyn Host, _: &mut Command) -> Result {
        self.report_leaks(host, 0);
        let pages = std::mem::take(&mut self.pages);
        self.discard(host);
        self.pages = pages.stopped();
        Ok(())
    }

    pub(super) fn disable(&mut self, host: &mut dyn Host, command: &mut Command) -> Result {
        let Self { config, subfunctions, eqs, .. } = self;
        if functions::set_other_enabled(config, subfunctions, eqs, host, command, false)? {
            return Ok(());
        }
        self.report_leaks(host, self.pages.count());
        self.discard(host);
        host.set_in_use(false);
        Ok(())
    }

    fn report_leaks(&self, host: &mut dyn Host, pages: usize) {
        let counts = self.tables().map(|table| (table.kind(), table.count()));
        checker::report_leaks(host, counts.into_iter().chain([("firmware pages", pages)]));
    }

    /// Starts afresh. The port closes at once, and what the driver left behind goes in steps, here
    /// and in the emulator.
    pub fn discard(&mut self, host: &mut dyn Host) {
        let mut old = std::mem::replace(self, Self::start(host, self.config));
        // One that was still clearing has run no command, and so has nothing of its own.
        self.remains = Some(old.remains.take().unwrap_or_else(|| Box::new(old)));
        remove_discarding_key(host);
        self.flows.apply_roots(host);
        self.eswitch.apply(host);
        self.port.apply(host);
        if !self.config.is_infiniband {
            self.priorities.apply(host);
        }
        self.clear(host);
    }

    /// Whether a teardown or the latest command has work left. No other command may run meanwhile.
    pub fn is_busy(&self) -> bool {
        self.remains.is_some() || self.keys.is_loading()
    }

    /// Does a step of that work. An error is the command's refusal.
    pub fn go_on(&mut self, host: &mut dyn Host) -> Result {
        self.clear(host);
        self.keys.load(host)
    }

    fn clear(&mut self, host: &mut dyn Host) {
        self.remains.take_if(|old| !(0..limits::step::OBJECTS).all(|_| old.shed(host)));
    }

    /// What does DMA goes first. The tables that are not named here are small.
    fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.queues.shed(host)
            || self.flows.shed(host)
            || self.rss.shed(host)
            || self.keys.shed(host)
            || self.cqs.shed()
            || self.memory.shed()
            || self.tises.shed().is_some()
            || self.transport_domains.shed().is_some()
            || self.rates.shed(host)
            || self.psvs.shed().is_some()
            || self.flow_counters.singles.shed().is_some()
            || self.rewrites.shed().is_some()
            || self.reformats.shed().is_some()
            || self.pds.shed().is_some()
    }
}
