//! Receive-side scaling: a TIR hashes each frame, and picks a receive queue from its RQT.

use firmware::error::{Result, granted};
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::steering::Group;

use crate::base::limits;
use crate::base::number::{Rqtn, Tirn};

/// The longest list of queues, and a hash key.
const HEAP_BYTES: usize = (size_of::<u32>() << limits::LOG_RQT_SIZE) + 64;

pub struct Rqt {
    capacity: u16,
    queues: Vec<u32>,
}

pub struct Tir {
    /// Without one, the group has a single queue.
    rqt: Option<Rqtn>,
    group: Group,
}

impl Rqt {
    pub fn capacity(&self) -> u16 {
        self.capacity
    }

    pub fn queues(&self) -> &[u32] {
        &self.queues
    }
}

pub struct Rss {
    rqts: Table<Rqtn, Rqt>,
    tirs: Table<Tirn, Tir>,
}

impl Rss {
    pub fn new(bytes: &Quota) -> Self {
        Self { rqts: Table::new(bytes), tirs: Table::new(bytes) }
    }

    pub fn rqts(&self) -> &Table<Rqtn, Rqt> {
        &self.rqts
    }

    pub fn tirs(&self) -> &Table<Tirn, Tir> {
        &self.tirs
    }

    pub fn add_rqt(&mut self, capacity: u16, queues: Vec<u32>, kept: Kept) -> Result<Rqtn> {
        self.rqts.insert(Rqt { capacity, queues }, kept.with_heap(HEAP_BYTES))
    }

    /// Every TIR that uses the table follows.
    pub fn set_queues(&mut self, host: &mut dyn Host, rqtn: Rqtn, queues: Vec<u32>) -> Result {
        for (tirn, tir) in self.tirs.iter_mut().filter(|(_, tir)| tir.rqt == Some(rqtn)) {
            tir.group.queues.clone_from(&queues);
            granted(host.put_group(tirn.0, &tir.group))?;
        }
        self.rqts.get_mut(rqtn)?.queues = queues;
        Ok(())
    }

    pub fn remove_rqt(&mut self, rqtn: Rqtn) -> Result {
        self.rqts.remove(rqtn).map(drop)
    }

    pub fn add_tir(
        &mut self,
        host: &mut dyn Host,
        rqt: Option<Rqtn>,
        group: Group,
        kept: Kept,
    ) -> Result<Tirn> {
        self.tirs.insert_with(kept.with_heap(HEAP_BYTES), |tirn| {
            granted(host.put_group(tirn.0, &group))?;
            Ok(Tir { rqt, group })
        })
    }

    /// `edit` changes how it spreads frames. Returns its kept context, to be brought into line.
    pub fn modify_tir(
        &mut self,
        host: &mut dyn Host,
        tirn: Tirn,
        edit: impl FnOnce(&mut Group) -> Result,
    ) -> Result<&mut [u8]> {
        let group = &mut self.tirs.get_mut(tirn)?.group;
        edit(group)?;
        granted(host.put_group(tirn.0, group))?;
        self.tirs.context_mut(tirn)
    }

    pub fn remove_tir(&mut self, host: &mut dyn Host, tirn: Tirn) -> Result {
        self.tirs.remove(tirn).map(|_| host.remove_group(tirn.0))
    }

    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.tirs.shed().inspect(|tirn| host.remove_group(tirn.0)).is_some()
            || self.rqts.shed().is_some()
    }
}
