//! Where the lines of a trace go. While there is no tracer, none is even built.

use std::sync::Arc;

use super::ids::Nanos;
use super::record::Record;

#[derive(Clone)]
pub struct Tracer(pub Arc<dyn Fn(Record) + Send + Sync>);

impl Tracer {
    #[cold]
    pub fn emit(&self, now: Nanos, source: &str, event: &str, fields: Record) {
        self.0(Record::of("time_ns", now).with("source", source).with("event", event).join(fields));
    }
}
