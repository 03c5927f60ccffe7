//! The imports of a device.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::memory::Memory;
use crate::device::counters::{Line, LinkCounters, PortCounters, Tally};
use crate::device::{
    Device, Event, Host, conversions, diagnostics, eswitch, keys, port, priorities, queue_pairs,
    rates, receive_queues, steering, subnet, tags, virtqueues,
};
use crate::types::{Counter, DropCause, Instant, IpAddress, MacAddress, QpState, Qpn, Service};

#[derive(Default)]
pub struct Vport {
    /// The tables at its entrance and its exit.
    pub filters: [Option<u32>; 2],
    pub is_open: bool,
    pub function: eswitch::Function,
    pub traffic: eswitch::VportTraffic,
}

#[derive(Default)]
pub struct Subnet {
    pub identity: Option<subnet::Identity>,
    pub addresses: subnet::Addresses,
    pub description: Vec<u8>,
    pub capabilities: u32,
    /// What the agents were asked, and what they will say.
    pub requests: Vec<Vec<u8>>,
    pub answer: Option<Vec<u8>>,
}

/// Stores what a device tells it, and answers with what the test has set. It has no limits. Where
/// the emulator would take the plugin to have crashed, it panics.
#[derive(Default)]
pub struct FakeHost {
    pub memory: Memory,
    /// A BAR, the offset and length of a range in it, and the address of the memory behind that.
    pub backed_bar: Option<(u8, u64, u32, u64)>,
    /// The vectors raised so far, in order.
    pub interrupts: Vec<u16>,
    pub now: Instant,
    pub timer: Option<Instant>,

    /// By index.
    pub keys: BTreeMap<u32, Key>,
    /// The ticket of each page fault that was answered, and whether it was resolved.
    pub resumed: Vec<(u64, bool)>,
    pub qps: BTreeMap<Qpn, QueuePair>,
    /// The queue pairs that rang, and those whose progress was asked for.
    pub rung: Vec<Qpn>,
    pub queried: Vec<Qpn>,
    /// Each after its protection domain.
    pub known_peers: BTreeSet<(u32, IpAddress)>,
    pub multicast: BTreeMap<IpAddress, Vec<Qpn>>,
    pub rate_groups: BTreeMap<u32, rates::RateGroup>,
    pub receive_queues: BTreeMap<u32, receive_queues::ReceiveQueue>,
    pub packings: BTreeMap<u32, receive_queues::Packing>,
    /// By receive queue. No message ever comes for them.
    pub tags: BTreeMap<u32, Vec<tags::TagEntry>>,
    pub virtqueues: BTreeMap<u8, Virtqueue>,

    pub tables: BTreeMap<u32, SteeringTable>,
    pub groups: BTreeMap<u32, steering::Group>,
    pub roots: BTreeMap<steering::Point, u32>,
    pub vxlan_ports: Vec<u16>,
    pub loopback: Option<steering::Casts>,

    pub family: eswitch::Family,
    pub vports: BTreeMap<u16, Vport>,
    pub assigned_address: Option<MacAddress>,
    pub is_in_use: bool,

    /// With none, the port is Ethernet.
    pub subnet: Option<Subnet>,
    pub is_port_enabled: bool,
    pub is_unplugged: bool,
    pub max_frame: Option<u16>,
    pub addresses: Vec<port::LocalAddress>,
    pub priorities: Option<priorities::Settings>,
    pub port_counters: PortCounters,
    /// With none, all read as zero.
    pub link_counters: Option<LinkCounters>,
    /// By counter set.
    pub counters: BTreeMap<(u32, Counter), u64>,
    pub flow_counters: BTreeMap<u32, Tally>,
    pub drops: Vec<DropCause>,
    pub algorithms: Vec<String>,
    /// By algorithm. The congestion plugins have these, and take any value for them.
    pub knobs: BTreeMap<(u8, String), u32>,

    /// What the checker was told.
    pub reports: Vec<(diagnostics::Rule, String)>,
    /// A device traces its commands only if there is one.
    pub trace: Option<Vec<diagnostics::Item>>,
    /// The faults whose trigger fires at each match.
    pub firing: BTreeSet<u32>,
    /// Unlike the emulator's, this host's `crash` and `vanish` return.
    pub has_crashed: bool,
}

/// Its lists are by position.
pub struct Key {
    pub settings: keys::MemoryKey,
    pub pages: BTreeMap<u32, u64>,
    pub pieces: BTreeMap<u32, keys::Piece>,
    /// The key and the address of each.
    pub slots: BTreeMap<u32, (u32, u64)>,
    pub stages: Vec<conversions::Stage>,
}

pub struct QueuePair {
    pub service: Service,
    pub state: QpState,
    pub settings: Option<queue_pairs::Settings>,
    pub is_paused: bool,
}

#[derive(Default)]
pub struct SteeringTable {
    pub miss: Option<u32>,
    /// By position.
    pub rules: BTreeMap<u32, steering::Rule>,
}

/// It has no rings: the test adds chains, each after its head, and finds them used.
pub struct Virtqueue {
    pub layout: virtqueues::Virtqueue,
    pub available: VecDeque<(u16, Vec<virtqueues::Buffer>)>,
    pub used: Vec<virtqueues::Used>,
}

impl FakeHost {
    /// Lets nanoseconds pass, with each timer event that falls due. Returns how many did.
    pub fn advance(&mut self, device: &mut impl Device, time: Instant) -> usize {
        let (end, mut events) = (self.now + time, 0);
        while let Some(deadline) = self.timer.take_if(|deadline| *deadline <= end) {
            self.now = self.now.max(deadline);
            device.notify(self, Event::Timer);
            events += 1;
        }
        self.now = end;
        events
    }

    fn key(&mut self, index: u32) -> &mut Key {
        self.keys.get_mut(&index).unwrap_or_else(|| panic!("no key has the index {index:#x}"))
    }

    fn subnet(&mut self) -> &mut Subnet {
        self.subnet.as_mut().expect("the port is not InfiniBand")
    }

    fn qp(&mut self, qp: Qpn) -> &mut QueuePair {
        self.qps.get_mut(&qp).unwrap_or_else(|| panic!("there is no queue pair {qp:#x}"))
    }
}

impl Host for FakeHost {
    fn read(&mut self, address: u64, length: u32) -> Option<Vec<u8>> {
        self.memory.get(address, length as usize).map(Vec::from)
    }

    fn read_word(&mut self, address: u64) -> Option<u32> {
        self.memory.get(address, 4)?.try_into().ok().map(u32::from_le_bytes)
    }

    fn write(&mut self, address: u64, data: &[u8]) -> bool {
        self.memory.get_mut(address, data.len()).map(|place| place.copy_from_slice(data)).is_some()
    }

    fn publish(&mut self, address: u64, entries: &[u8], entry_size: u32, polled_byte: u32) -> bool {
        assert!(polled_byte < entry_size && entries.len().is_multiple_of(entry_size as usize));
        self.write(address, entries)
    }

    fn interrupt(&mut self, vector: u16) {
        self.interrupts.push(vector);
    }

    fn own_memory(&mut self, size: u32) -> u64 {
        self.memory.allocate(size as usize)
    }

    fn back_bar(&mut self, bar: u8, offset: u64, length: u32, address: u64) {
        self.backed_bar = Some((bar, offset, length, address));
    }

    fn now(&mut self) -> Instant {
        self.now
    }

    fn wake_at(&mut self, deadline: Instant) {
        self.timer = Some(deadline);
    }

    fn put_key(&mut self, settings: keys::MemoryKey) -> bool {
        let (pages, pieces, slots, stages) = Default::default();
        let new = Key { settings, pages, pieces, slots, stages };
        self.keys.entry(settings.key >> u8::BITS).or_insert(new).settings = settings;
        true
    }

    fn put_pages(&mut self, index: u32, first: u32, pages: &[u64]) -> bool {
        self.key(index).pages.extend((first..).zip(pages.iter().copied()));
        true
    }

    fn put_pieces(&mut self, index: u32, first: u32, pieces: &[keys::Piece]) -> bool {
        self.key(index).pieces.extend((first..).zip(pieces.iter().copied()));
        true
    }

    fn put_slots(&mut self, index: u32, first: u32, runs: &[keys::SlotRun]) -> bool {
        let slots = runs.iter().flat_map(|&keys::SlotRun { count, key, address, step }| {
            (0..count.into()).map(move |slot| (key, address.wrapping_add(step.wrapping_mul(slot))))
        });
        self.key(index).slots.extend((first..).zip(slots));
        true
    }

    fn key_is_valid(&mut self, index: u32) -> bool {
        self.keys.get(&index).is_some_and(|key| key.settings.valid)
    }

    fn remove_key(&mut self, index: u32) {
        self.keys.remove(&index);
    }

    fn resume(&mut self, ticket: u64, resolved: bool) {
        self.resumed.push((ticket, resolved));
    }

    fn read_by_key(&mut self, _: Qpn, key: u32, address: u64, length: u32) -> Option<Vec<u8>> {
        let found = self.keys.get(&(key >> u8::BITS))?.settings;
        assert!(found.layout == keys::Layout::Direct, "this host reads only through direct keys");
        let end = address.checked_sub(found.start)?.checked_add(length.into())?;
        self.read(address, length)
            .filter(|_| found.valid && found.key == key && end <= found.length)
    }

    fn copy_by_key(
        &mut self,
        qp: Qpn,
        source: (u32, u64),
        target: (u32, u64),
        length: u32,
    ) -> bool {
        let data = self.read_by_key(qp, source.0, source.1, length);
        let is_there = self.read_by_key(qp, target.0, target.1, length).is_some();
        data.is_some_and(|data| is_there && self.write(target.1, &data))
    }

    fn set_stages(&mut self, index: u32, stages: &[conversions::Stage]) -> bool {
        self.key(index).stages = stages.into();
        true
    }

    fn create_qp(&mut self, qp: Qpn, service: Service) -> bool {
        let new = QueuePair { service, state: QpState::Reset, settings: None, is_paused: false };
        assert!(self.qps.insert(qp, new).is_none(), "queue pair {qp:#x} exists already");
        true
    }

    fn configure_qp(&mut self, qp: Qpn, settings: queue_pairs::Settings) {
        self.qp(qp).settings = Some(settings);
    }

    fn set_qp_state(&mut self, qp: Qpn, state: QpState) {
        self.qp(qp).state = state;
    }

    fn qp_state(&mut self, qp: Qpn) -> QpState {
        self.qp(qp).state
    }

    fn query_qp(&mut self, qp: Qpn) {
        self.qp(qp);
        self.queried.push(qp);
    }

    fn ring(&mut self, qp: Qpn) {
        self.qp(qp);
        self.rung.push(qp);
    }

    fn pause(&mut self, qp: Qpn) -> Option<u32> {
        self.qp(qp).is_paused = true;
        None
    }

    fn go_on(&mut self, qp: Qpn) {
        self.qp(qp).is_paused = false;
    }

    fn destroy_qp(&mut self, qp: Qpn) {
        self.qp(qp);
        self.qps.remove(&qp);
    }

    fn set_known(&mut self, protection_domain: u32, peer: IpAddress, known: bool) -> bool {
        self.known_peers.remove(&(protection_domain, peer));
        self.known_peers.extend(known.then_some((protection_domain, peer)));
        true
    }

    fn set_members(&mut self, group: IpAddress, members: &[Qpn]) -> bool {
        match members {
            [] => self.multicast.remove(&group),
            _ => self.multicast.insert(group, members.into()),
        };
        true
    }

    fn put_rate_group(&mut self, id: u32, group: rates::RateGroup) -> bool {
        self.rate_groups.insert(id, group);
        true
    }

    fn remove_rate_group(&mut self, id: u32) {
        self.rate_groups.remove(&id);
    }

    fn enable_tags(&mut self, queue: u32) {
        self.tags.insert(queue, Vec::new());
    }

    fn add_tag(&mut self, queue: u32, entry: tags::TagEntry) -> bool {
        self.tags.get_mut(&queue).map(|list| list.push(entry)).is_some()
    }

    fn remove_tag(&mut self, queue: u32, handle: u16) -> bool {
        let list = self.tags.get_mut(&queue);
        list.is_some_and(|list| list.extract_if(.., |it| it.handle == handle).count() > 0)
    }

    fn sync_tags(&mut self, _: u32, _: Option<u16>) -> u16 {
        0
    }

    fn put_receive_queue(&mut self, queue: u32, settings: receive_queues::ReceiveQueue) -> bool {
        self.receive_queues.insert(queue, settings);
        true
    }

    fn set_packing(&mut self, queue: u32, packing: receive_queues::Packing) {
        self.packings.insert(queue, packing);
    }

    fn remove_receive_queue(&mut self, queue: u32) {
        self.packings.remove(&queue);
        self.receive_queues.remove(&queue);
    }

    fn put_table(&mut self, table: u32, miss: Option<u32>) -> bool {
        self.tables.entry(table).or_default().miss = miss;
        true
    }

    fn remove_table(&mut self, table: u32) {
        self.tables.remove(&table);
    }

    fn put_rule(&mut self, table: u32, position: u32, rule: &steering::Rule) -> bool {
        self.tables
            .get_mut(&table)
            .map(|table| table.rules.insert(position, rule.clone()))
            .is_some()
    }

    fn remove_rule(&mut self, table: u32, position: u32) {
        self.tables.get_mut(&table).and_then(|table| table.rules.remove(&position));
    }

    fn put_group(&mut self, id: u32, group: &steering::Group) -> bool {
        self.groups.insert(id, group.clone());
        true
    }

    fn remove_group(&mut self, id: u32) {
        self.groups.remove(&id);
    }

    fn set_root(&mut self, point: steering::Point, table: Option<u32>) {
        self.roots.remove(&point);
        self.roots.extend(table.map(|table| (point, table)));
    }

    fn family(&mut self) -> eswitch::Family {
        self.family
    }

    fn set_filters(&mut self, vport: u16, entrance: Option<u32>, exit: Option<u32>) {
        self.vports.entry(vport).or_default().filters = [entrance, exit];
    }

    fn vport_traffic(&mut self, vport: u16) -> eswitch::VportTraffic {
        self.vports.entry(vport).or_default().traffic
    }

    fn set_open(&mut self, vport: u16, open: bool) {
        self.vports.entry(vport).or_default().is_open = open;
    }

    fn assign_address(&mut self, vport: u16, address: Option<MacAddress>) {
        self.vports.entry(vport).or_default().function.address = address.unwrap_or_default();
    }

    fn function(&mut self, vport: u16) -> eswitch::Function {
        self.vports.entry(vport).or_default().function
    }

    fn assigned_address(&mut self) -> Option<MacAddress> {
        self.assigned_address
    }

    fn set_in_use(&mut self, in_use: bool) {
        self.is_in_use = in_use;
    }

    fn set_vxlan_ports(&mut self, ports: &[u16]) {
        self.vxlan_ports = ports.into();
    }

    fn set_loopback(&mut self, frames: steering::Casts) {
        self.loopback = Some(frames);
    }

    fn set_port_enabled(&mut self, enabled: bool) {
        self.is_port_enabled = enabled;
    }

    fn set_max_frame(&mut self, length: u16) {
        self.max_frame = Some(length);
    }

    fn has_link(&mut self) -> bool {
        !self.is_unplugged
    }

    fn set_addresses(&mut self, addresses: &[port::LocalAddress]) {
        self.addresses = addresses.into();
    }

    fn set_priorities(&mut self, settings: &priorities::Settings) {
        self.priorities = Some(settings.clone());
    }

    fn is_infiniband(&mut self) -> bool {
        self.subnet.is_some()
    }

    fn start_agents(&mut self, identity: &subnet::Identity) {
        self.subnet().identity = Some(identity.clone());
    }

    fn subnet_addresses(&mut self) -> subnet::Addresses {
        self.subnet().addresses.clone()
    }

    fn set_node_description(&mut self, text: &[u8]) {
        self.subnet().description = text.into();
    }

    fn set_port_capabilities(&mut self, mask: u32) {
        self.subnet().capabilities = mask;
    }

    fn ask_agents(&mut self, request: &[u8], _checks_key: bool) -> Option<Vec<u8>> {
        self.subnet().requests.push(request.into());
        self.subnet().answer.clone()
    }

    fn port_counters(&mut self) -> PortCounters {
        self.port_counters
    }

    fn link_counters(&mut self) -> LinkCounters {
        self.link_counters.clone().unwrap_or_else(idle_link)
    }

    fn counter(&mut self, counter_set: u32, counter: Counter) -> u64 {
        self.counters.get(&(counter_set, counter)).copied().unwrap_or(0)
    }

    fn clear_counters(&mut self, counter_set: u32) {
        self.counters.retain(|&(set, _), _| set != counter_set);
    }

    fn flow_counter(&mut self, flow_counter: u32) -> Tally {
        self.flow_counters.get(&flow_counter).copied().unwrap_or_default()
    }

    fn clear_flow_counter(&mut self, flow_counter: u32) {
        self.flow_counters.remove(&flow_counter);
    }

    fn count_drop(&mut self, cause: DropCause) {
        self.drops.push(cause);
    }

    fn algorithms(&mut self) -> Vec<String> {
        self.algorithms.clone()
    }

    fn knob(&mut self, algorithm: u8, knob: &str) -> Option<u32> {
        self.knobs.get(&(algorithm, knob.into())).copied()
    }

    fn set_knob(&mut self, algorithm: u8, knob: &str, value: u32) -> bool {
        self.knobs.get_mut(&(algorithm, knob.into())).map(|knob| *knob = value).is_some()
    }

    fn put_virtqueue(&mut self, queue: u8, layout: virtqueues::Virtqueue) -> bool {
        let (available, used) = Default::default();
        self.virtqueues.insert(queue, Virtqueue { layout, available, used });
        true
    }

    fn take_chains(&mut self, queue: u8, most: u16) -> Option<virtqueues::Chains> {
        let available = &mut self.virtqueues.get_mut(&queue)?.available;
        let mut batch = virtqueues::Chains { chains: Vec::new(), buffers: Vec::new() };
        for (head, buffers) in available.drain(..available.len().min(most.into())) {
            batch.chains.push(virtqueues::Chain { head, buffers: buffers.len() as u16 });
            batch.buffers.extend(buffers);
        }
        Some(batch)
    }

    fn give_chains(&mut self, queue: u8, chains: &[virtqueues::Used]) -> bool {
        self.virtqueues.get_mut(&queue).map(|queue| queue.used.extend(chains)).is_some()
    }

    fn report(&mut self, rule: diagnostics::Rule, message: &str) {
        self.reports.push((rule, message.into()));
    }

    fn is_tracing(&mut self) -> bool {
        self.trace.is_some()
    }

    fn trace(&mut self, command: &diagnostics::Item) {
        if let Some(trace) = &mut self.trace {
            trace.push(command.clone());
        }
    }

    fn fires(&mut self, fault: u32) -> bool {
        self.firing.contains(&fault)
    }

    fn crash(&mut self) {
        self.has_crashed = true;
    }

    fn vanish(&mut self, _: u32) {
        self.crash();
    }
}

fn idle_link() -> LinkCounters {
    let line = Line {
        frames: Default::default(),
        by_priority: vec![Default::default(); 8],
        pauses_by_priority: vec![Default::default(); 8],
        controls: 0,
        pauses: 0,
    };
    LinkCounters {
        sent: line.clone(),
        received: line,
        by_size: vec![0; 10],
        wrong_lengths: 0,
        impossible_lengths: 0,
        discarded: 0,
        overflows: vec![0; 8],
        looped_back: Tally::default(),
        downs: 0,
    }
}
