//! The keys of the config file.

use serde::Deserialize;
use toml::Spanned;

use super::plugin::PluginChoice;
use super::{Address, Interface, Mac, Name};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[serde(default)]
    pub nic: Vec<NicTable>,
    #[serde(default)]
    pub port: Vec<PortTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[nic]] table")]
pub struct NicTable {
    pub name: Spanned<Name>,
    pub mac: Option<Spanned<Mac>>,
    pub device: Option<Spanned<PluginChoice>>,
    pub transport: Option<Spanned<PluginChoice>>,
    pub icrc: Option<Spanned<PluginChoice>>,
    pub congestion: Option<Spanned<PluginChoice>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[port]] table")]
pub struct PortTable {
    pub name: Spanned<Name>,
    pub kind: Spanned<Kind>,
    pub listen: Option<Spanned<Address>>,
    pub connect: Option<Spanned<Address>>,
    pub interface: Option<Spanned<Interface>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Stream,
    Tap,
}
