//! All generated code. The worlds share what the device world generates.

pub mod device {
    wasmtime::component::bindgen!({
        path: ["wit", "wit/nic"],
        world: "wasmnic:nic/device-plugin",
        imports: { default: trappable },
        additional_derives: [PartialEq],
    });
}

macro_rules! other_world {
    ($module:ident, $world:tt $(, $interface:tt: $shared:path)?) => {
        pub mod $module {
            wasmtime::component::bindgen!({
                path: ["wit", "wit/nic"],
                world: $world,
                imports: { default: trappable },
                additional_derives: [PartialEq],
                with: {
                    "wasmnic:plugin/types": super::device::wasmnic::plugin::types,
                    "wasmnic:plugin/logging": super::device::wasmnic::plugin::logging,
                    $($interface: $shared,)?
                },
            });
        }
    };
}

other_world!(transport, "wasmnic:nic/transport-plugin", "wasmnic:nic/types": super::device::wasmnic::nic::types);
other_world!(icrc, "wasmnic:plugin/icrc-plugin");
other_world!(congestion, "wasmnic:plugin/congestion-plugin");

/// The WIT's types under short paths.
pub mod wit {
    pub use super::congestion::exports::wasmnic::plugin::congestion;
    pub use super::device::exports::wasmnic::nic::debugging;
    pub use super::device::exports::wasmnic::nic::device::{
        self, Bar, CapabilityAccess, PciFunction,
    };
    pub use super::device::wasmnic::nic::types::{self, *};
    pub use super::device::wasmnic::nic::{
        bus, clock, counters, diagnostics, keys, port, queue_pairs, receive_queues, steering,
        tuning, virtqueues,
    };
    pub use super::device::wasmnic::plugin::logging;
    pub use super::device::wasmnic::plugin::types::{self as common, Boot, IpAddress, Parameter};
    pub use super::icrc::exports::wasmnic::plugin::icrc;
    pub use super::transport::exports::wasmnic::nic::transport;
    pub use super::transport::wasmnic::nic::placement;
}
