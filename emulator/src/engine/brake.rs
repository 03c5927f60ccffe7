//! Lets a writer that has fallen behind stop the rounds. BAR accesses go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Counts its holds.
#[derive(Clone, Default)]
pub struct Brake(Arc<AtomicUsize>);

/// The brake is on until this is dropped.
pub struct Hold(Brake);

impl Brake {
    pub fn hold(&self) -> Hold {
        self.0.fetch_add(1, Ordering::Relaxed);
        Hold(self.clone())
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
