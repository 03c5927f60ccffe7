//! The fuzz targets as libFuzzer calls them. `ci/fuzz.sh` builds and runs this.
//!
//! libFuzzer cannot see into Wasm, so the plugins log each edge that they reach (`ci/edges.c`), and
//! the logger here marks it in a table that libFuzzer reads.

#![no_main]

use std::cell::RefCell;
use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU8, Ordering};

use log::{Level, LevelFilter, Log, Metadata, Record};
use mlx5_driver::fuzz::Fuzzer;

#[used]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static EDGES: [AtomicU8; 1 << 17] = [const { AtomicU8::new(0) }; _];

struct EdgeLogger;

impl Log for EdgeLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("wasmnic")
    }

    fn log(&self, record: &Record) {
        if record.level() == Level::Trace && self.enabled(record.metadata()) {
            let mut hasher = DefaultHasher::new();
            record.args().to_string().hash(&mut hasher);
            EDGES[hasher.finish() as usize % EDGES.len()].store(1, Ordering::Relaxed);
        } else if record.level() == Level::Error {
            eprintln!("{}", record.args());
        }
    }

    fn flush(&self) {}
}

thread_local! {
    static FUZZER: RefCell<(Fuzzer, String)> = {
        log::set_logger(&EdgeLogger).unwrap();
        log::set_max_level(LevelFilter::Trace);
        let plugins = env::var_os("FUZZ_PLUGINS").unwrap().into();
        RefCell::new((Fuzzer::with_plugins_from(plugins), env::var("FUZZ_TARGET").unwrap()))
    };
}

/// # Safety
///
/// `data` must point to `size` bytes.
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
pub unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> i32 {
    // SAFETY: The caller promises it.
    let bytes = unsafe { std::slice::from_raw_parts(data, size) };
    FUZZER.with_borrow_mut(|(fuzzer, target)| fuzzer.run(target, bytes));
    0
}
