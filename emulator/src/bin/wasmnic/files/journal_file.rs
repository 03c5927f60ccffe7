//! The file of `serve --record`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use wasmnic::{Engine, JOURNAL_OPENING};

use super::output::Kind;

pub const JOURNAL: Kind = Kind { name: "journal", openings: &[JOURNAL_OPENING] };

/// An empty engine that writes its journal there.
pub fn recording_engine(path: &Path) -> Result<Engine> {
    // A journal misses no entry, so a reader that stalled would stop every guest.
    ensure!(path.is_file() || !path.exists(), "{}: it is not a file", JOURNAL.failure(path));
    Engine::recording(Box::new(JOURNAL.create(path)?)).with_context(|| JOURNAL.failure(path))
}
