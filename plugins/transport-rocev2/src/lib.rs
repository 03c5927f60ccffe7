//! The InfiniBand transport as RoCEv2 runs it: after a loss, everything from there on is resent.

pub type RoceV2 = ib_transport::IbTransport<false>;

wasmnic_plugin::export_transport!(RoceV2);
