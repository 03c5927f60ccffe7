//! A queue pair that is connected to itself.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::{Path, Receives, RocePath, Settings};
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue};
use wasmnic_plugin::types::{
    Connection, IpAddress, MacAddress, QpState, Qpn, RoceVersion, Service,
};

pub const QP: Qpn = 2;
/// It exists, and never rings.
pub const IDLE_QP: Qpn = 3;
pub const RECEIVE_QUEUE: u32 = 4;
pub const READY_QUEUE: ReceiveQueue = ReceiveQueue {
    state: QueueState::Ready,
    protection_domain: 0,
    xrc_domain: None,
    counter_set: 0,
    strip_vlan: false,
};

const MAC: MacAddress = 0x0200_0000_0bad;
const IP: IpAddress = (0xfd00 << 48, 0xbad);

pub fn connect(host: &mut dyn Host) {
    host.set_max_frame(9000);
    host.set_port_enabled(true);
    host.set_addresses(&[LocalAddress { version: RoceVersion::V2, mac: MAC, ip: IP, vlan: None }]);
    host.put_receive_queue(RECEIVE_QUEUE, READY_QUEUE);
    host.create_qp(IDLE_QP, Service::Reliable);
    host.create_qp(QP, Service::Reliable);
    host.configure_qp(QP, settings(4096));
    for state in [QpState::Init, QpState::ReadyToReceive, QpState::ReadyToSend] {
        host.set_qp_state(QP, state);
    }
}

pub fn settings(mtu: u16) -> Settings {
    let path = RocePath {
        version: RoceVersion::V2,
        source_mac: MAC,
        destination_mac: MAC,
        source_ip: IP,
        destination_ip: IP,
        vlan: None,
        traffic_class: 0,
        hop_limit: 64,
        flow_label: 0,
        source_port: 0xc000,
    };
    Settings {
        receives: Receives::OwnQueue(RECEIVE_QUEUE),
        path: Some(Path::Roce(path)),
        connection: Connection {
            remote_qp: QP,
            mtu,
            partition_key: 0xffff,
            ..Connection::default()
        },
        ..Settings::in_domain(0)
    }
}
