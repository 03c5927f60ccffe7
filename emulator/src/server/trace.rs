//! Writes the trace, a line for each record.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use wasmnic::Record;

use super::recorder::{Entries, Recorder};
use super::shared_engine::SharedEngine;

pub fn start(path: &Path, engine: &SharedEngine) -> Result<Recorder> {
    let is_json = path.extension().is_some_and(|ending| ending == "jsonl" || ending == "json");
    let (recorder, feed) =
        Recorder::start("trace", path, move |mut file, records: Entries<Record>| {
            while let Some(record) = records.next(&mut file)? {
                let line =
                    if is_json { serde_json::to_string(&record)? } else { record.to_string() };
                writeln!(file, "{line}")?;
            }
            Ok(())
        })?;
    engine.access(|engine, _| engine.on_trace(Some(Arc::new(feed))));
    Ok(recorder)
}
