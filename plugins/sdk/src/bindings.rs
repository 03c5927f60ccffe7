//! All generated code. The worlds share the types that the device world generates.

#![allow(clippy::too_many_arguments)]

pub mod device {
    wit_bindgen::generate!({
        path: ["wit", "wit/nic"],
        world: "wasmnic:nic/device-plugin",
        additional_derives: [PartialEq],
        generate_all,
        generate_unused_types: true,
        pub_export_macro: true,
        export_macro_name: "export_device_bindings",
        default_bindings_module: "wasmnic_plugin::bindings::device",
    });
}

pub mod transport {
    wit_bindgen::generate!({
        path: ["wit", "wit/nic"],
        world: "wasmnic:nic/transport-plugin",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_transport_bindings",
        default_bindings_module: "wasmnic_plugin::bindings::transport",
        with: {
            "wasmnic:plugin/logging@0.1.0": generate,
            "wasmnic:plugin/types@0.1.0": crate::bindings::device::wasmnic::plugin::types,
            "wasmnic:nic/types@0.2.0": crate::bindings::device::wasmnic::nic::types,
        },
    });
}

pub mod icrc {
    wit_bindgen::generate!({
        world: "icrc-plugin",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_icrc_bindings",
        default_bindings_module: "wasmnic_plugin::bindings::icrc",
        with: {
            "wasmnic:plugin/types@0.1.0": crate::bindings::device::wasmnic::plugin::types,
        },
    });
}

pub mod congestion {
    wit_bindgen::generate!({
        world: "congestion-plugin",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_congestion_bindings",
        default_bindings_module: "wasmnic_plugin::bindings::congestion",
        with: {
            "wasmnic:plugin/types@0.1.0": crate::bindings::device::wasmnic::plugin::types,
        },
    });
}
