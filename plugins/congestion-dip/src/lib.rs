//! DCQCN, with one rate for all queue pairs to a destination address.

pub type Dip = dcqcn::Dcqcn<true>;

wasmnic_plugin::export_congestion!(Dip);
