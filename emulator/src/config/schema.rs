//! The keys of the config file.

use serde::Deserialize;
use toml::Spanned;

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
    pub device: Option<Spanned<String>>,
    pub transport: Option<Spanned<String>>,
    pub icrc: Option<Spanned<String>>,
    pub congestion: Option<Spanned<String>>,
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
