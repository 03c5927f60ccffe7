//! The store that holds one plugin instance: its limits, its log, and the NIC's tables on loan.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::component::{Instance, InstancePre};
use wasmtime::{Store, StoreLimits, StoreLimitsBuilder, Trap, WasmBacktrace};

use super::exports::misfit;
use super::kind::PluginKind;
use super::runtime::TICK;
use crate::base::log_limit::LogLimit;
use crate::hardware::Hardware;
use crate::hardware::queues::Wishes;
use crate::wit::{common, logging, types};

const MEMORY_BYTES: usize = 256 << 20;
const TABLE_ELEMENTS: usize = 1 << 16;
/// What one call may hand to the emulator.
const COPIED_BYTES: usize = 32 << 20;
/// Well under the 5 s after which QEMU gives a device up.
const CALL_TIME: Duration = Duration::from_secs(2);
const MESSAGE_CHARACTERS: usize = 2000;

/// One for all instances of a NIC's plugins, since a guest gets new ones with each reset.
pub type SharedLogLimit = Option<Arc<Mutex<LogLimit>>>;

pub struct Sandbox {
    /// The NIC's tables during a call, and empty ones between calls.
    pub hardware: Box<Hardware>,
    /// For benchmarks: how much of the current call went into moving payload.
    pub placing: Duration,
    /// How much of the guest's descriptors the plugin has read, ever.
    pub bytes_read: u64,
    /// For a congestion plugin: its position among those of its NIC.
    pub algorithm: usize,
    pub wishes: Wishes,
    limits: StoreLimits,
    log_prefix: String,
    log_limit: SharedLogLimit,
    /// A panic is logged as an error, and then traps.
    last_error: Option<String>,
}

pub struct Confined(Store<Sandbox>);

impl Confined {
    pub fn new(engine: &wasmtime::Engine, log_prefix: String, log_limit: SharedLogLimit) -> Self {
        let limits = StoreLimitsBuilder::new()
            .memory_size(MEMORY_BYTES)
            .memories(1)
            .table_elements(TABLE_ELEMENTS)
            .tables(16)
            .instances(16)
            .trap_on_grow_failure(true)
            .build();
        let sandbox = Sandbox {
            hardware: Box::default(),
            placing: Duration::ZERO,
            bytes_read: 0,
            algorithm: 0,
            wishes: Wishes::default(),
            limits,
            log_prefix,
            log_limit,
            last_error: None,
        };
        let mut store = Store::new(engine, sandbox);
        store.limiter(|sandbox| &mut sandbox.limits);
        store.set_hostcall_fuel(COPIED_BYTES);
        Self(store)
    }

    #[inline]
    pub fn call<R>(
        &mut self,
        call: impl FnOnce(&mut Store<Sandbox>) -> wasmtime::Result<R>,
    ) -> anyhow::Result<R> {
        self.0.set_epoch_deadline((CALL_TIME.as_millis() / TICK.as_millis()) as u64);
        call(&mut self.0).map_err(|error| explain(error, self.0.data_mut().last_error.take()))
    }

    pub fn sandbox(&mut self) -> &mut Sandbox {
        self.0.data_mut()
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.data().bytes_read
    }

    /// Only now are the plugin's exports checked.
    pub fn instantiate<World>(
        &mut self,
        kind: PluginKind,
        program: &InstancePre<Sandbox>,
        find_exports: impl FnOnce(&mut Store<Sandbox>, &Instance) -> wasmtime::Result<World>,
    ) -> anyhow::Result<World> {
        let instance = self.call(|store| program.instantiate(store))?;
        find_exports(&mut self.0, &instance).map_err(|error| misfit(kind, error))
    }

    /// Lends the NIC's tables to the plugin's imports for one call.
    #[inline]
    pub fn call_with<R>(
        &mut self,
        hardware: &mut Box<Hardware>,
        call: impl FnOnce(&mut Store<Sandbox>) -> wasmtime::Result<R>,
    ) -> anyhow::Result<R> {
        let start = hardware.diagnostics().plugin_time().map(|_| Instant::now());
        mem::swap(hardware, &mut self.0.data_mut().hardware);
        let result = self.call(call);
        mem::swap(hardware, &mut self.0.data_mut().hardware);
        if let (Some(start), Some(total)) = (start, hardware.diagnostics().plugin_time()) {
            *total += start.elapsed().saturating_sub(mem::take(&mut self.0.data_mut().placing));
        }
        result
    }
}

#[cold]
fn explain(error: wasmtime::Error, last_error: Option<String>) -> anyhow::Error {
    match (error.downcast_ref::<Trap>(), error.downcast_ref::<WasmBacktrace>()) {
        (Some(Trap::Interrupt), _) => anyhow::anyhow!("a call ran for more than {CALL_TIME:?}"),
        (Some(Trap::UnreachableCodeReached), _) if let Some(panic) = last_error => {
            anyhow::anyhow!(panic)
        }
        (_, Some(backtrace)) => {
            log::debug!("{backtrace}");
            anyhow::anyhow!("{}", error.root_cause())
        }
        _ => error.into(),
    }
}

impl common::Host for Sandbox {}
impl types::Host for Sandbox {}

impl logging::Host for Sandbox {
    fn log(&mut self, level: logging::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            logging::Level::Error => log::Level::Error,
            logging::Level::Warn => log::Level::Warn,
            logging::Level::Info => log::Level::Info,
            logging::Level::Debug => log::Level::Debug,
            logging::Level::Trace => log::Level::Trace,
        };
        let line = || -> String {
            let printable = message.chars().map(|c| if c.is_control() { ' ' } else { c });
            printable.take(MESSAGE_CHARACTERS).collect()
        };
        self.last_error = (level == log::Level::Error).then(line);
        let is_allowed = || self.log_limit.as_ref().is_none_or(|limit| limit.lock().allow());
        // Whoever turns on debugging wants all of it.
        if log::log_enabled!(level) && (level >= log::Level::Debug || is_allowed()) {
            log::log!(level, "{}: {}", self.log_prefix, line());
        }
        Ok(())
    }
}
