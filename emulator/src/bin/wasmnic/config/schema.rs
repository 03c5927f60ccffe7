//! The keys of the config file.

use std::num::NonZeroU16;

use serde::Deserialize;
use toml::Spanned;
use wasmnic::LinkLayer;

use super::address::{Address, Interface};
use super::congestion::CongestionChoice;
use super::fabric::{CableTable, FabricTable, SwitchTable};
use super::fault::FaultTable;
use super::flow::FlowTable;
use super::link::LinkTable;
use super::mac::Mac;
use super::name::Name;
use super::plugin::PluginChoice;
use super::simulation::Simulation;
use super::workload::WorkloadTable;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[serde(default)]
    pub nic: Vec<NicTable>,
    #[serde(default)]
    pub port: Vec<PortTable>,
    pub link: Option<Spanned<LinkTable>>,
    pub fabric: Option<Spanned<FabricTable>>,
    #[serde(default)]
    pub switch: Vec<SwitchTable>,
    #[serde(default)]
    pub cable: Vec<CableTable>,
    #[serde(default)]
    pub fault: Vec<Spanned<FaultTable>>,
    #[serde(default)]
    pub flow: Vec<FlowTable>,
    pub workload: Option<Spanned<WorkloadTable>>,
    pub simulation: Option<Spanned<Simulation>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[nic]] table")]
pub struct NicTable {
    pub name: Spanned<Name>,
    pub count: Option<NonZeroU16>,
    pub switch: Option<Spanned<Name>>,
    pub behind: Option<Spanned<Name>>,
    pub subfunctions: Option<Spanned<u8>>,
    pub link_layer: Option<Spanned<LinkLayer>>,
    pub mac: Option<Spanned<Mac>>,
    pub device: Option<Spanned<PluginChoice>>,
    pub transport: Option<Spanned<PluginChoice>>,
    pub icrc: Option<Spanned<PluginChoice>>,
    pub congestion: Option<Spanned<CongestionChoice>>,
    pub window_limit: Option<bool>,
    pub window_kib: Option<Spanned<NonZeroU16>>,
    pub link: Option<Spanned<LinkTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[port]] table")]
pub struct PortTable {
    pub name: Spanned<Name>,
    pub kind: Spanned<Kind>,
    pub switch: Option<Spanned<Name>>,
    pub listen: Option<Spanned<Address>>,
    pub connect: Option<Spanned<Address>>,
    pub interface: Option<Spanned<Interface>>,
    pub link: Option<Spanned<LinkTable>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Stream,
    Tap,
}
