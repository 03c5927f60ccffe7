//! DCQCN, with a rate for each queue pair.

pub type Dcqcn = dcqcn::Dcqcn<false>;

wasmnic_plugin::export_congestion!(Dcqcn);
