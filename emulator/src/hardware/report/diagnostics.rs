//! What a driver's author gets: the log, the checker's reports, the trace, and the causes of
//! crashes. All of it outlasts a reset.

use std::time::Duration;
use std::{fmt, mem};

use crate::base::ids::Nanos;
use crate::base::limits;
use crate::base::log_limit::LogLimit;
use crate::base::record::Record;
use crate::base::trace::Tracer;
use crate::fault;
use crate::wit::Named;
use crate::wit::diagnostics::Rule;

const MESSAGE_CHARACTERS: usize = 500;
const KEPT_CRASHES: usize = 16;

#[derive(Default)]
pub struct Diagnostics {
    nic: String,
    log_limit: LogLimit,
    /// So that a busy rule silences no warning.
    hit_limit: LogLimit,
    tracer: Option<Tracer>,
    findings: Vec<Record>,
    finding_count: u64,
    crash_was_asked_for: bool,
    /// The causes of the first crashes that no fault asked for.
    crashes: Vec<String>,
    /// Counted only while a benchmark asks for it.
    plugin_time: Option<Duration>,
}

impl Diagnostics {
    pub fn of(nic: &str) -> Self {
        Self { nic: nic.into(), ..Self::default() }
    }

    pub fn nic(&self) -> &str {
        &self.nic
    }

    /// For what a guest or a peer can cause at will.
    #[cold]
    pub fn warn(&mut self, message: fmt::Arguments) {
        if self.log_limit.allow() {
            log::warn!("{}: {message}", self.nic);
        }
    }

    pub fn debug(&self, message: fmt::Arguments) {
        log::debug!("{}: {message}", self.nic);
    }

    pub fn set_tracer(&mut self, tracer: Option<Tracer>) {
        self.tracer = tracer;
    }

    #[inline]
    pub fn is_tracing(&self) -> bool {
        self.tracer.is_some()
    }

    #[inline]
    pub fn trace(&self, now: Nanos, event: &str, fields: impl FnOnce() -> Record) {
        if let Some(tracer) = &self.tracer {
            tracer.emit(now, &self.nic, event, fields());
        }
    }

    #[cold]
    pub fn report(&mut self, now: Nanos, rule: Rule, message: fmt::Arguments) {
        let message = format!("{:.MESSAGE_CHARACTERS$}", message.to_string());
        let (rule, message) = (rule.name(), message.replace(char::is_control, " "));
        self.warn(format_args!("driver error ({rule}): {message}"));
        let finding = Record::of("rule", rule).with("message", message);
        self.trace(now, "report", || finding.clone());
        self.finding_count += 1;
        if self.findings.len() < limits::FINDINGS {
            self.findings.push(Record::of("nic", self.nic.as_str()).join(finding));
        }
    }

    pub fn note_hit(&mut self, now: Nanos, rule: &fault::Rule) {
        if self.hit_limit.allow() {
            log::info!("{}: hit by {}", self.nic, rule.to_string().escape_debug());
        }
        self.trace(now, "fault", || Record::of("id", rule.id()).with("rule", rule.text()));
    }

    pub fn findings(&self) -> &[Record] {
        &self.findings
    }

    pub fn finding_count(&self) -> u64 {
        self.finding_count
    }

    /// The next crash is one that a fault has asked for.
    pub fn expect_crash(&mut self) {
        self.crash_was_asked_for = true;
    }

    pub fn note_crash(&mut self, cause: fmt::Arguments) {
        let cause = format!("{}: {cause}", self.nic);
        if self.log_limit.allow() {
            log::error!("{cause}");
        }
        if !mem::take(&mut self.crash_was_asked_for) && self.crashes.len() < KEPT_CRASHES {
            self.crashes.push(cause);
        }
    }

    pub fn crashes(&self) -> &[String] {
        &self.crashes
    }

    #[inline]
    pub fn plugin_time(&mut self) -> &mut Option<Duration> {
        &mut self.plugin_time
    }
}
