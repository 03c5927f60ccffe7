//! RoCEv2 with one more opcode, by which a responder names the packets that it lacks.
//!
//! Only those are resent. With a peer that does not know the opcode, a timeout recovers the loss.

pub type SelectiveRepeat = ib_transport::IbTransport<true>;

wasmnic_plugin::export_transport!(SelectiveRepeat);
