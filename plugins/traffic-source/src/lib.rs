//! A device that needs no driver and no guest memory: it moves zeros between keys that discard them.
//! `wasmnic simulate` puts it in each NIC, in front of the real transport and congestion plugins.

use std::collections::BTreeMap;

use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey};
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::{Path, RocePath, Settings};
use wasmnic_plugin::device::{
    Bar, Completion, Demand, Device, Event, Host, Operation, PciFunction, Receives, Request,
    RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::{
    Boot, Connection, Instant, IpAddress, MacAddress, Message, QpState, Qpn, RemoteMemory,
    RoceVersion, Service, Status, WriteMessage,
};
use wasmnic_spec::traffic_source as registers;

const KEY: u32 = 0x100;
const READ_DEPTH: u16 = 16;
/// ::ffff:10.0.0.0
const NETWORK: u64 = 0xffff_0a00_0000;

#[derive(Default)]
pub struct TrafficSource {
    mac: MacAddress,
    ip: IpAddress,
    peer_ip: IpAddress,
    selected: Qpn,
    mtu: u16,
    ack_timeout: u8,
    message_bytes: u32,
    flows: BTreeMap<Qpn, Flow>,
}

#[derive(Default)]
struct Flow {
    reads: bool,
    unposted: u64,
    completed: u64,
    completed_at: Instant,
    /// The status of the first request that failed. The others are only flushed.
    failure: Option<Status>,
}

fn ip_of(host: u64) -> IpAddress {
    (0, NETWORK | host)
}

impl Device for TrafficSource {
    const SERVICES: &[Service] = &[Service::Reliable];

    fn start(host: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        host.set_port_enabled(true);
        host.put_key(MemoryKey {
            key: KEY,
            valid: true,
            protection_domain: None,
            access: Access::all(),
            bound_to: None,
            start: 0,
            length: u64::MAX,
            layout: Layout::Null,
            takes_faults: false,
        });

        let function = PciFunction {
            vendor_id: 0,
            device_id: 0,
            subsystem_vendor_id: 0,
            subsystem_id: 0,
            class_code: 0,
            revision: 0,
            bars: vec![Bar { index: 0, size: 0x1000, prefetchable: false }],
            vectors: 1,
            vendor_capabilities: Vec::new(),
        };
        Ok((Self { mac: boot.mac, ..Self::default() }, function))
    }

    fn read(&mut self, _: &mut impl Host, _: u8, offset: u64, _: u8) -> u64 {
        self.flows.get(&self.selected).map_or(0, |flow| match offset {
            registers::COMPLETED_BYTES => flow.completed,
            registers::COMPLETED_AT => flow.completed_at,
            registers::STATUS => flow.failure.unwrap_or(Status::Success) as u64,
            _ => 0,
        })
    }

    fn write(&mut self, host: &mut impl Host, _: u8, offset: u64, _: u8, value: u64) {
        match offset {
            registers::QP => self.selected = value as Qpn,
            registers::MTU => self.mtu = value as u16,
            registers::ACK_TIMEOUT => self.ack_timeout = value as u8,
            registers::MESSAGE_BYTES => self.message_bytes = value as u32,
            registers::HOST => {
                self.ip = ip_of(value);
                let (mac, ip) = (self.mac, self.ip);
                host.set_addresses(&[LocalAddress {
                    version: RoceVersion::V2,
                    mac,
                    ip,
                    vlan: None,
                }]);
            }
            registers::PEER_HOST => self.peer_ip = ip_of(value),
            registers::CONNECT => self.connect(host, value),
            registers::WRITE | registers::READ => {
                let flow =
                    Flow { reads: offset == registers::READ, unposted: value, ..Flow::default() };
                self.flows.insert(self.selected, flow);
                host.ring(self.selected);
            }
            _ => {}
        }
    }

    fn fetch_requests(&mut self, _: &mut impl Host, demands: &[Demand]) -> Requests {
        let mut batch = Requests::default();
        for &Demand { queue: qp, count, .. } in demands {
            let Some(flow) = self.flows.get_mut(&qp) else { continue };
            let remote = RemoteMemory { key: KEY, address: 0 };
            let message = match flow.reads {
                true => Message::Read(remote),
                false => Message::Write(WriteMessage { to: remote, immediate: None }),
            };
            for _ in 0..u64::from(count).min(flow.unposted.div_ceil(self.message_bytes.into())) {
                let length = flow.unposted.min(self.message_bytes.into()) as u32;
                flow.unposted -= u64::from(length);
                batch.requests.push(Request {
                    qp,
                    tag: 0,
                    flags: RequestFlags::SIGNALLED,
                    segments: 1,
                    target: Target::Peer,
                    operation: Operation::Message(message),
                });
                batch.segments.push(Segment { key: Some(KEY), address: 0, length });
            }
        }
        batch
    }

    fn fetch_receives(&mut self, _: &mut impl Host, _: &[Demand]) -> Receives {
        Receives::default()
    }

    fn execute(&mut self, _: &mut impl Host, _: Qpn, _: u32) -> Status {
        unreachable!("it makes no local requests")
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        let now = host.now();
        for completion in completions {
            let Completion::Request(done) = completion else { continue };
            let Some(flow) = self.flows.get_mut(&done.qp) else { continue };
            if done.status == Status::Success {
                (flow.completed, flow.completed_at) =
                    (flow.completed + u64::from(done.length), now);
            } else {
                flow.failure.get_or_insert(done.status);
                flow.unposted = 0;
            }
        }
    }

    fn notify(&mut self, _: &mut impl Host, _: Event) {}
}

impl TrafficSource {
    fn connect(&self, host: &mut impl Host, peer: MacAddress) {
        let qp = self.selected;
        let path = RocePath {
            version: RoceVersion::V2,
            source_mac: self.mac,
            destination_mac: peer,
            source_ip: self.ip,
            destination_ip: self.peer_ip,
            vlan: None,
            traffic_class: 0,
            hop_limit: 64,
            flow_label: 0,
            source_port: 0xc000 | qp as u16,
        };
        let connection = Connection {
            remote_qp: qp,
            mtu: self.mtu,
            ack_timeout: self.ack_timeout,
            retry_count: 7,
            initiator_depth: READ_DEPTH,
            responder_depth: READ_DEPTH,
            partition_key: u16::MAX,
            ..Connection::default()
        };
        let settings = Settings {
            access: Access::REMOTE_WRITE | Access::REMOTE_READ,
            path: Some(Path::Roce(path)),
            connection,
            ..Settings::in_domain(0)
        };
        host.create_qp(qp, Service::Reliable);
        host.configure_qp(qp, settings);
        host.set_qp_state(qp, QpState::ReadyToReceive);
        host.set_qp_state(qp, QpState::ReadyToSend);
    }
}

wasmnic_plugin::export_device!(TrafficSource);
