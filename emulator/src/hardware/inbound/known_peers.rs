//! Who may read and write by reliable datagrams, which no connection vouches for.

use rustc_hash::FxHashSet;

use crate::base::limits;
use crate::net::Ip;

/// Each with the protection domain that knows it.
#[derive(Default)]
pub struct KnownPeers(FxHashSet<(u32, Ip)>);

impl KnownPeers {
    /// False past the limit.
    pub fn set(&mut self, protection_domain: u32, peer: Ip, is_known: bool) -> bool {
        self.0.remove(&(protection_domain, peer));
        !is_known
            || (self.0.len() < limits::KNOWN_PEERS && self.0.insert((protection_domain, peer)))
    }

    #[inline]
    pub fn has(&self, protection_domain: u32, peer: Ip) -> bool {
        self.0.contains(&(protection_domain, peer))
    }
}
