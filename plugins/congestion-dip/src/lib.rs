//! DCQCN, with one rate for all queue pairs to a destination address, or for those that their
//! driver has given one state.

pub type Dip = dcqcn::Dcqcn<true>;

wasmnic_plugin::export_congestion!(Dip);
