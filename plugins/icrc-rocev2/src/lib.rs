//! The standard ICRC, sent and checked.

pub type RoceV2 = roce_icrc::RoceIcrc<true>;

wasmnic_plugin::export_icrc!(RoceV2);
