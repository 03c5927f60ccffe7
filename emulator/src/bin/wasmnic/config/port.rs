//! A `[[port]]` table, with its defaults filled in.

use wasmnic::LinkSpec;

use super::address::{Address, Interface};
use super::name::Name;
use super::source::Place;

pub struct Port {
    pub name: Name,
    pub kind: PortKind,
    pub link: Option<LinkSpec>,
    pub(super) place: Place,
}

pub enum PortKind {
    Listen(Address),
    Connect(Address),
    Tap(Interface),
}
