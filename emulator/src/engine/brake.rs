//! Lets a writer that has fallen behind stop the rounds. BAR accesses go on.

use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Brake(Arc<Arc<()>>);

/// The brake is on until this is dropped.
pub struct Hold {
    _counted: Arc<()>,
}

impl Brake {
    pub fn hold(&self) -> Hold {
        Hold { _counted: Arc::clone(&*self.0) }
    }

    pub fn is_on(&self) -> bool {
        Arc::strong_count(&*self.0) > 1
    }
}
