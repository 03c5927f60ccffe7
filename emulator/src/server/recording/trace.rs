//! Writes the trace, a line for each record.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use wasmnic::Record;

use super::recorder::Recorder;
use crate::output::Kind;
use crate::server::shared_engine::SharedEngine;

pub const TRACE: Kind = Kind { name: "trace", openings: &[b"time_ns=", br#"{"time_ns":"#] };

pub fn start(path: &Path, engine: &SharedEngine) -> Result<Recorder> {
    let is_json = path.extension().is_some_and(|ending| ending == "jsonl" || ending == "json");
    let recorder = Recorder::start(TRACE, path, &[], engine)?;
    let backlog = recorder.backlog();
    let tracer = move |record: Record| {
        backlog.add(|line| {
            match is_json {
                true => serde_json::to_writer(&mut *line, &record).expect("a record is a map"),
                false => write!(line, "{record}").expect("memory takes any write"),
            }
            line.push(b'\n');
        });
    };
    engine.access(|engine, _| engine.on_trace(Some(Arc::new(tracer))));
    Ok(recorder)
}
