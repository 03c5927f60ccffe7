//! All generated code. The worlds share what the device world generates.

pub mod device {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "device-plugin",
        imports: { default: trappable },
        additional_derives: [PartialEq],
    });
}

macro_rules! other_world {
    ($module:ident, $world:tt) => {
        pub mod $module {
            wasmtime::component::bindgen!({
                path: "wit",
                world: $world,
                imports: { default: trappable },
                additional_derives: [PartialEq],
                with: {
                    "wasmnic:plugin/types": super::device::wasmnic::plugin::types,
                    "wasmnic:plugin/logging": super::device::wasmnic::plugin::logging,
                },
            });
        }
    };
}

other_world!(transport, "transport-plugin");
other_world!(icrc, "icrc-plugin");
other_world!(congestion, "congestion-plugin");

/// The WIT's types under short paths.
pub mod wit {
    pub use super::congestion::exports::wasmnic::plugin::congestion;
    pub use super::device::exports::wasmnic::plugin::debugging;
    pub use super::device::exports::wasmnic::plugin::device::{self, Bar, PciFunction};
    pub use super::device::wasmnic::plugin::types::{self, *};
    pub use super::device::wasmnic::plugin::{
        bus, clock, counters, diagnostics, keys, logging, port, queue_pairs, receive_queues,
        steering, tuning, virtqueues,
    };
    pub use super::icrc::exports::wasmnic::plugin::icrc;
    pub use super::transport::exports::wasmnic::plugin::transport;
    pub use super::transport::wasmnic::plugin::placement;
}
