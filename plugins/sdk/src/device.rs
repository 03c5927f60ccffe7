//! Device plugins. The files in `wit/nic` say what each call means.

pub use crate::bindings::device::exports::wasmnic::nic::debugging::{Object, Timing};
pub use crate::bindings::device::exports::wasmnic::nic::device::{
    Bar, CapabilityAccess, Completion, Demand, Destination, Event, FrameDone, FrameFlags,
    InfinibandOrigin, InnerOffloads, Merged, MessageDone, Network, Offloads, Operation, Origin,
    PartialChecksum, PciFunction, Place, Receive, ReceiveFailed, Receives, Request, RequestDone,
    RequestFlags, Requests, RoceOrigin, Segment, Split, Target, Unused,
};
pub use crate::bindings::device::wasmnic::nic::{
    bus, clock, conversions, counters, diagnostics, eswitch, keys, port, priorities, queue_pairs,
    rates, receive_queues, steering, subnet, tags, tuning, virtqueues,
};
use crate::types::{
    Boot, Counter, DropCause, Instant, IpAddress, MacAddress, Parameter, QpState, Qpn, Service,
    Status,
};

pub trait Device: Sized {
    /// What it needs of the transport.
    const SERVICES: &[Service] = &[];

    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String>;
    fn read(&mut self, host: &mut impl Host, bar: u8, offset: u64, size: u8) -> u64;
    fn write(&mut self, host: &mut impl Host, bar: u8, offset: u64, size: u8, value: u64);
    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests;
    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives;
    fn execute(&mut self, host: &mut impl Host, qp: Qpn, tag: u32) -> Status;
    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]);
    fn notify(&mut self, host: &mut impl Host, event: Event);

    fn read_capability(&mut self, _host: &mut impl Host, _access: CapabilityAccess) -> Option<u32> {
        None
    }

    fn write_capability(&mut self, _host: &mut impl Host, _access: CapabilityAccess, _value: u32) {}

    fn add_fault(
        &mut self,
        _host: &mut impl Host,
        _fault: u32,
        _keys: &[Parameter],
        _at_once: bool,
    ) -> Result<Timing, String> {
        Err("this device has no faults".into())
    }

    fn remove_fault(&mut self, _fault: u32) {}

    fn kinds(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn objects(&mut self, _kind: &str, _first: u32, _most: u32) -> Vec<Object> {
        Vec::new()
    }
}

impl Offloads {
    pub const NONE: Self = Self {
        ip_checksum: false,
        transport_checksum: false,
        partial_checksum: None,
        segment_size: 0,
        vlan: None,
        inner: None,
    };
}

/// `wit-bindgen` cannot derive a trait for some types only.
macro_rules! defaults {
    ($($kind:ty { $($field:ident),* })*) => {$(
        impl Default for $kind {
            fn default() -> Self {
                Self { $($field: Default::default()),* }
            }
        }
    )*};
}

defaults! {
    Requests { requests, segments, destinations }
    Receives { receives, segments }
    Place { offset, strides }
    FrameDone {
        queue, tag, length, flags, inner_flags, sum, stripped_vlan, hash, flow_tag, metadata, place,
        merged, split
    }
    subnet::Addresses { lid, lmc, mtu, gids, partitions }
    counters::Tally { packets, bytes }
    counters::Pauses { frames, stops, nanoseconds }
    counters::ByCast { unicast, multicast, broadcast }
    counters::Traffic { ethernet, rdma }
    eswitch::Family { hosts, subfunctions, is_subfunction }
    eswitch::Function { address, is_in_use }
    eswitch::VportTraffic { sent, received }
    counters::PortCounters {
        sent, received, bad_icrc, too_long_to_send, too_long_to_receive, too_long_for_entry,
        not_steered, marked, notifications_sent, notifications_handled, notifications_ignored
    }
    crate::types::Connection {
        remote_qp, mtu, send_psn, receive_psn, initiator_depth, responder_depth, ack_timeout,
        ack_interval, retry_count, rnr_retry_count, rnr_timer, partition_key, takes_any_partition,
        queue_key, speaks_for_management, takes_any_order, access_key
    }
    queue_pairs::CongestionChoice { algorithm, window_limit, shared_state }
}

impl Default for FrameFlags {
    fn default() -> Self {
        Self::empty()
    }
}

impl steering::Group {
    /// It takes no frames of its own NIC, and has no offloads.
    pub fn new(queues: Vec<u32>, hash: Option<steering::Hash>) -> Self {
        let own_frames = steering::Casts::empty();
        Self { queues, hash, loopback_domain: 0, own_frames, sees_tunnels: false, merging: None }
    }
}

impl queue_pairs::Settings {
    /// It has no path, receives nothing, and lets peers do nothing.
    pub fn in_domain(protection_domain: u32) -> Self {
        Self {
            protection_domain,
            access: keys::Access::empty(),
            receives: queue_pairs::Receives::None,
            counter_set: 0,
            loopback_domain: 0,
            deaf_to_itself: false,
            longest_message: u32::MAX,
            path: None,
            partition_index: 0,
            connection: Default::default(),
            congestion: Default::default(),
            request_group: None,
            response_group: None,
            survives_failures: false,
            fetches_rendezvous: false,
        }
    }
}

impl diagnostics::Field {
    pub fn number(name: &str, number: impl Into<u64>) -> Self {
        Self { name: name.into(), value: diagnostics::Value::Number(number.into()) }
    }

    pub fn text(name: &str, text: impl ToString) -> Self {
        Self { name: name.into(), value: diagnostics::Value::Text(text.to_string()) }
    }
}

crate::imports::imports! {
    /// What a device can ask of the emulator.
    pub trait Host {
        fn read(address: u64, length: u32) -> Option<Vec<u8>> = bus::read;
        fn read_word(address: u64) -> Option<u32> = bus::read_word;
        fn write(address: u64, data: &[u8]) -> bool = bus::write;
        fn publish(address: u64, entries: &[u8], entry_size: u32, polled_byte: u32) -> bool
            = bus::publish;
        fn interrupt(vector: u16) = bus::interrupt;
        fn own_memory(size: u32) -> u64 = bus::own_memory;
        fn back_bar(bar: u8, offset: u64, length: u32, address: u64) = bus::back_bar;

        fn now() -> Instant = clock::now;
        fn wake_at(deadline: Instant) = clock::wake_at;

        fn put_key(key: keys::MemoryKey) -> bool = keys::put;
        fn put_pages(index: u32, first: u32, pages: &[u64]) -> bool = keys::put_pages;
        fn put_pieces(index: u32, first: u32, pieces: &[keys::Piece]) -> bool = keys::put_pieces;
        fn put_slots(index: u32, first: u32, runs: &[keys::SlotRun]) -> bool = keys::put_slots;
        fn key_is_valid(index: u32) -> bool = keys::is_valid;
        fn remove_key(index: u32) = keys::remove;
        fn resume(ticket: u64, resolved: bool) = keys::resume;
        fn read_by_key(qp: Qpn, key: u32, address: u64, length: u32) -> Option<Vec<u8>>
            = keys::read;
        fn copy_by_key(qp: Qpn, source: (u32, u64), target: (u32, u64), length: u32) -> bool
            = keys::copy;
        fn set_stages(index: u32, stages: &[conversions::Stage]) -> bool = conversions::set_stages;

        fn create_qp(qp: Qpn, service: Service) -> bool = queue_pairs::create;
        fn configure_qp(qp: Qpn, settings: queue_pairs::Settings) = queue_pairs::configure;
        fn set_qp_state(qp: Qpn, state: QpState) = queue_pairs::set_state;
        fn qp_state(qp: Qpn) -> QpState = queue_pairs::state;
        fn query_qp(qp: Qpn) = queue_pairs::query;
        fn ring(qp: Qpn) = queue_pairs::ring;
        fn pause(qp: Qpn) -> Option<u32> = queue_pairs::pause;
        fn go_on(qp: Qpn) = queue_pairs::go_on;
        fn destroy_qp(qp: Qpn) = queue_pairs::destroy;
        fn set_known(protection_domain: u32, peer: IpAddress, known: bool) -> bool
            = queue_pairs::set_known;
        fn set_members(group: IpAddress, members: &[Qpn]) -> bool = queue_pairs::set_members;
        fn put_rate_group(id: u32, group: rates::RateGroup) -> bool = rates::put;
        fn remove_rate_group(id: u32) = rates::remove;

        fn put_receive_queue(queue: u32, settings: receive_queues::ReceiveQueue) -> bool
            = receive_queues::put;
        fn set_packing(queue: u32, packing: receive_queues::Packing) = receive_queues::set_packing;
        fn remove_receive_queue(queue: u32) = receive_queues::remove;
        fn enable_tags(queue: u32) = tags::enable;
        fn add_tag(queue: u32, entry: tags::TagEntry) -> bool = tags::add;
        fn remove_tag(queue: u32, handle: u16) -> bool = tags::remove;
        fn sync_tags(queue: u32, seen: Option<u16>) -> u16 = tags::sync;

        fn put_table(table: u32, miss: Option<u32>) -> bool = steering::put_table;
        fn remove_table(table: u32) = steering::remove_table;
        fn put_rule(table: u32, position: u32, rule: &steering::Rule) -> bool = steering::put_rule;
        fn remove_rule(table: u32, position: u32) = steering::remove_rule;
        fn put_group(id: u32, group: &steering::Group) -> bool = steering::put_group;
        fn remove_group(id: u32) = steering::remove_group;
        fn set_root(point: steering::Point, table: Option<u32>) = steering::set_root;
        fn set_vxlan_ports(ports: &[u16]) = steering::set_vxlan_ports;
        fn set_loopback(frames: steering::Casts) = steering::set_loopback;

        fn family() -> eswitch::Family = eswitch::read_family;
        fn set_filters(vport: u16, entrance: Option<u32>, exit: Option<u32>) = eswitch::set_filters;
        fn vport_traffic(vport: u16) -> eswitch::VportTraffic = eswitch::read_traffic;
        fn set_open(vport: u16, open: bool) = eswitch::set_open;
        fn assign_address(vport: u16, address: Option<MacAddress>) = eswitch::assign_address;
        fn function(vport: u16) -> eswitch::Function = eswitch::read_function;
        fn assigned_address() -> Option<MacAddress> = eswitch::assigned_address;
        fn set_in_use(in_use: bool) = eswitch::set_in_use;

        fn set_port_enabled(enabled: bool) = port::set_enabled;
        fn set_max_frame(length: u16) = port::set_max_frame;
        fn has_link() -> bool = port::has_link;
        fn set_addresses(addresses: &[port::LocalAddress]) = port::set_addresses;
        fn set_priorities(settings: &priorities::Settings) = priorities::set;

        fn is_infiniband() -> bool = subnet::is_infiniband;
        fn start_agents(identity: &subnet::Identity) = subnet::start_agents;
        fn subnet_addresses() -> subnet::Addresses = subnet::read_addresses;
        fn set_node_description(text: &[u8]) = subnet::set_description;
        fn set_port_capabilities(mask: u32) = subnet::set_capabilities;
        fn ask_agents(request: &[u8], checks_key: bool) -> Option<Vec<u8>> = subnet::answer;

        fn port_counters() -> counters::PortCounters = counters::read_port;
        fn link_counters() -> counters::LinkCounters = counters::read_link;
        fn counter(counter_set: u32, counter: Counter) -> u64 = counters::read;
        fn clear_counters(counter_set: u32) = counters::clear;
        fn flow_counter(flow_counter: u32) -> counters::Tally = counters::read_flow;
        fn clear_flow_counter(flow_counter: u32) = counters::clear_flow;
        fn count_drop(cause: DropCause) = counters::count_drop;

        fn algorithms() -> Vec<String> = tuning::algorithms;
        fn knob(algorithm: u8, knob: &str) -> Option<u32> = tuning::get;
        fn set_knob(algorithm: u8, knob: &str, value: u32) -> bool = tuning::set;

        fn put_virtqueue(queue: u8, layout: virtqueues::Virtqueue) -> bool = virtqueues::put;
        fn take_chains(queue: u8, most: u16) -> Option<virtqueues::Chains> = virtqueues::take;
        fn give_chains(queue: u8, chains: &[virtqueues::Used]) -> bool = virtqueues::give;

        fn report(rule: diagnostics::Rule, message: &str) = diagnostics::report;
        fn is_tracing() -> bool = diagnostics::is_tracing;
        fn trace(command: &diagnostics::Item) = diagnostics::trace;
        fn fires(fault: u32) -> bool = diagnostics::fires;
        fn crash() = diagnostics::crash;
        fn vanish(fault: u32) = diagnostics::vanish;
    }
}

/// Names the built-in plugins that the device gets where its NIC's config names none.
///
/// ```
/// wasmnic_plugin::default_plugins!(congestion = ["dcqcn", "ldcp"]);
/// ```
#[macro_export]
macro_rules! default_plugins {
    ($($kind:ident = [$($name:literal),+]),+) => {
        // In a section of the file, since a config is read before any plugin runs.
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const LINES: &str = concat!($($(stringify!($kind), " ", $name, "\n",)+)+);
            #[unsafe(link_section = "wasmnic-default-plugins")]
            static _SECTION: [u8; LINES.len()] = *LINES.as_bytes().first_chunk().unwrap();
        };
    };
}

/// Makes a component of a type that implements [`Device`].
#[macro_export]
macro_rules! export_device {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::bindings::device::exports::wasmnic::nic::{debugging, device as wit};
            use $crate::device::{Device, Emulator};
            use $crate::{runtime::Instance, types};

            static PLUGIN: Instance<$plugin> = Instance::empty();
            struct Component;

            impl wit::Guest for Component {
                fn start(boot: types::Boot) -> ::std::result::Result<wit::PciFunction, String> {
                    PLUGIN.start(&boot, |boot| Device::start(&mut Emulator, boot))
                }

                fn services() -> Vec<types::Service> {
                    <$plugin as Device>::SERVICES.to_vec()
                }

                fn read(bar: u8, offset: u64, size: u8) -> u64 {
                    PLUGIN.with(|it| Device::read(it, &mut Emulator, bar, offset, size))
                }

                fn write(bar: u8, offset: u64, size: u8, value: u64) {
                    PLUGIN.with(|it| Device::write(it, &mut Emulator, bar, offset, size, value));
                }

                fn read_capability(access: wit::CapabilityAccess) -> Option<u32> {
                    PLUGIN.with(|it| Device::read_capability(it, &mut Emulator, access))
                }

                fn write_capability(access: wit::CapabilityAccess, value: u32) {
                    PLUGIN.with(|it| Device::write_capability(it, &mut Emulator, access, value));
                }

                fn fetch_requests(demands: Vec<wit::Demand>) -> wit::Requests {
                    PLUGIN.with(|it| Device::fetch_requests(it, &mut Emulator, &demands))
                }

                fn fetch_receives(demands: Vec<wit::Demand>) -> wit::Receives {
                    PLUGIN.with(|it| Device::fetch_receives(it, &mut Emulator, &demands))
                }

                fn execute(qp: types::Qpn, tag: u32) -> types::Status {
                    PLUGIN.with(|it| Device::execute(it, &mut Emulator, qp, tag))
                }

                fn complete(completions: Vec<wit::Completion>) {
                    PLUGIN.with(|it| Device::complete(it, &mut Emulator, &completions));
                }

                fn notify(event: wit::Event) {
                    PLUGIN.with(|it| Device::notify(it, &mut Emulator, event));
                }
            }

            impl debugging::Guest for Component {
                fn add_fault(
                    fault: u32,
                    keys: Vec<types::Parameter>,
                    at_once: bool,
                ) -> ::std::result::Result<debugging::Timing, String> {
                    PLUGIN.with(|it| Device::add_fault(it, &mut Emulator, fault, &keys, at_once))
                }

                fn remove_fault(fault: u32) {
                    PLUGIN.with(|it| Device::remove_fault(it, fault));
                }

                fn kinds() -> Vec<String> {
                    PLUGIN.with(Device::kinds)
                }

                fn objects(kind: String, first: u32, most: u32) -> Vec<debugging::Object> {
                    PLUGIN.with(|it| Device::objects(it, &kind, first, most))
                }
            }

            $crate::bindings::device::export_device_bindings!(Component);
        };
    };
}
