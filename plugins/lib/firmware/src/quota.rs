//! Bounds on what many objects take together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::ensure;
use crate::error::{Refusal::*, Result};

/// Its clones draw on the same amount.
#[derive(Clone)]
pub struct Quota(Arc<Account>);

struct Account {
    unit: &'static str,
    limit: usize,
    taken: AtomicUsize,
}

/// Gives its amount back when dropped.
pub struct Lease(Arc<Account>, usize);

impl Quota {
    pub fn new(limit: usize, unit: &'static str) -> Self {
        Self(Arc::new(Account { unit, limit, taken: AtomicUsize::new(0) }))
    }

    pub fn lease(&self, amount: usize) -> Result<Lease> {
        let Account { unit, limit, taken } = &*self.0;
        let total = taken.load(Relaxed).saturating_add(amount);
        ensure!(total <= *limit, NoResources, "there would be {total} {unit}");
        taken.store(total, Relaxed);
        Ok(Lease(self.0.clone(), amount))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(self.1, Relaxed);
    }
}
