//! Sends the standard ICRC and accepts any, for peers that get it wrong.

pub type Ignore = roce_icrc::RoceIcrc<false>;

wasmnic_plugin::export_icrc!(Ignore);
