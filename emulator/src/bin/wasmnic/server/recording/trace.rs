//! Writes the trace, a line for each record.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use wasmnic::{Brake, Engine, Record};

use super::filter::Condition;
use super::recorder::Recorder;
use crate::files::output::Kind;

const TIME: &str = "time_ns";

pub const TRACE: Kind = Kind { name: "trace", openings: &[b"time_ns=", br#"{"time_ns":"#] };

pub fn start(
    path: &Path,
    filter: Vec<Condition>,
    engine: &Engine,
    brake: &Brake,
) -> Result<Recorder> {
    let is_json = path.extension().is_some_and(|ending| ending == "jsonl" || ending == "json");
    let recorder = Recorder::start(TRACE, path, &[], brake)?;
    let backlog = recorder.backlog();
    let latest = AtomicU64::default();
    let tracer = move |record: Record| {
        if !filter.iter().all(|condition| condition.holds_for(&record)) {
            return;
        }
        backlog.add(|line| {
            // Each NIC reads the clock for itself, but the lines' times must not go back.
            let time = record.number(TIME).unwrap_or(0);
            let record = record.with(TIME, latest.fetch_max(time, Ordering::Relaxed).max(time));
            match is_json {
                true => serde_json::to_writer(&mut *line, &record).expect("a record is a map"),
                false => write!(line, "{record}").expect("memory takes any write"),
            }
            line.push(b'\n');
        });
    };
    engine.on_trace(Some(Arc::new(tracer)));
    Ok(recorder)
}
