//! The RoCEv2 transport.
