//! What the export macros need: a place for the instance, and a way to the emulator's log.

use std::sync::Mutex;

use crate::bindings::device::wasmnic::plugin::logging::{self, Level};
use crate::types::Boot;

/// The one instance of a plugin in its component.
pub struct Instance<T>(Mutex<Option<T>>);

impl<T> Instance<T> {
    pub const fn empty() -> Self {
        Self(Mutex::new(None))
    }

    pub fn start<D>(
        &self,
        boot: &Boot,
        start: impl FnOnce(&Boot) -> Result<(T, D), String>,
    ) -> Result<D, String> {
        connect_log(boot.log_level);
        let (plugin, description) = start(boot)?;
        *self.0.lock().expect("a panic ends the instance") = Some(plugin);
        Ok(description)
    }

    #[inline]
    pub fn with<R>(&self, call: impl FnOnce(&mut T) -> R) -> R {
        let mut plugin = self.0.lock().expect("a panic ends the instance");
        call(plugin.as_mut().expect("the emulator calls `start` first"))
    }
}

fn connect_log(level: u8) {
    log::set_logger(&EmulatorLog).expect("the emulator calls `start` once");
    let filter = log::LevelFilter::iter().nth(level.into());
    log::set_max_level(filter.unwrap_or(log::LevelFilter::max()));
    std::panic::set_hook(Box::new(|panic| logging::log(Level::Error, &panic.to_string())));
}

struct EmulatorLog;

impl log::Log for EmulatorLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let level = match record.level() {
            log::Level::Error => Level::Error,
            log::Level::Warn => Level::Warn,
            log::Level::Info => Level::Info,
            log::Level::Debug => Level::Debug,
            log::Level::Trace => Level::Trace,
        };
        logging::log(level, &record.args().to_string());
    }

    fn flush(&self) {}
}
