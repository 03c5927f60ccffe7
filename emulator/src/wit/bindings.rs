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

other_world!(transport, "wasmnic:nic/transport-plugin", "wasmnic:nic/types": crate::wit::bindings::device::wasmnic::nic::types);
other_world!(icrc, "wasmnic:plugin/icrc-plugin");
other_world!(congestion, "wasmnic:plugin/congestion-plugin");
