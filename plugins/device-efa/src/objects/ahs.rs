//! Address handles. A protection domain has one for each peer, which names that peer in sends and in
//! completions, and lets it read and write.

use firmware::ensure;
use firmware::error::{Refusal::*, Result, granted};
use firmware::quota::Quota;
use firmware::table::{Holds, Kept, Table};
use rustc_hash::FxHashMap;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Field;

use crate::base::identity::{Gid, Node};
use crate::base::number::{Ahn, Pdn};

pub struct Ah {
    pd: Pdn,
    pub peer: Node,
    /// Linux 6.12 creates a handle anew for each user.
    references: u64,
    pub has_answered: bool,
}

impl Ah {
    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::number("pd", self.pd.0),
            Field::text("gid", self.peer.gid.address()),
            Field::number("references", self.references),
        ]
    }
}

pub struct Ahs {
    table: Table<Ahn, Ah>,
    by_peer: FxHashMap<(u32, Gid), Ahn>,
}

impl Ahs {
    pub fn new(bytes: &Quota) -> Self {
        Self { table: Table::new(bytes), by_peer: FxHashMap::default() }
    }

    pub fn table(&self) -> &Table<Ahn, Ah> {
        &self.table
    }

    pub fn create(
        &mut self,
        host: &mut dyn Host,
        pd: Pdn,
        peer: Node,
        holds: Holds,
    ) -> Result<Ahn> {
        if let Some(number) = self.find(pd, peer.gid) {
            self.table.get_mut(number)?.references += 1;
            return Ok(number);
        }
        let number = self.table.insert_with(Kept::new(holds, &[]), |_| {
            granted(host.set_known(pd.0, peer.gid.0, true))?;
            Ok(Ah { pd, peer, references: 1, has_answered: false })
        })?;
        self.by_peer.insert((pd.0, peer.gid), number);
        Ok(number)
    }

    pub fn destroy(&mut self, host: &mut dyn Host, pd: Pdn, number: Ahn) -> Result {
        let ah = self.get_mut(pd, number)?;
        ah.references -= 1;
        if ah.references == 0 {
            let gid = self.table.remove(number)?.peer.gid;
            self.by_peer.remove(&(pd.0, gid));
            host.set_known(pd.0, gid.0, false);
        }
        Ok(())
    }

    pub fn get_mut(&mut self, pd: Pdn, number: Ahn) -> Result<&mut Ah> {
        let ah = self.table.get_mut(number)?;
        ensure!(ah.pd == pd, BadResource, "{number} is not of {pd}");
        Ok(ah)
    }

    pub fn find(&self, pd: Pdn, peer: Gid) -> Option<Ahn> {
        self.by_peer.get(&(pd.0, peer)).copied()
    }

    pub fn forget_peers(&self, host: &mut dyn Host) {
        for &(pd, peer) in self.by_peer.keys() {
            host.set_known(pd, peer.0, false);
        }
    }
}
