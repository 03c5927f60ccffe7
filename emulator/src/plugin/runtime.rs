//! Compiling plugins, and the clock that interrupts one that runs too long.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use wasmtime::component::Component;
use wasmtime::{Cache, CacheConfig, Config};
use wit_component::StringEncoding;

use super::exports::ensure_built_for;
use super::kind::{PluginKind, WIT};
use super::spec::PluginSpec;

pub const TICK: Duration = Duration::from_millis(250);
/// Bounds what reloading one build after another can cost.
const REMEMBERED_PLUGINS: usize = 32;
const WIT_SECTION: &[u8] = b"component-type";

type Compiled = (Cow<'static, [u8]>, Component);

pub struct Runtime {
    engine: wasmtime::Engine,
    /// NICs that use the same plugin share its code.
    compiled: Mutex<VecDeque<Compiled>>,
}

impl Runtime {
    pub fn new() -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        // A journal must replay the same on another CPU.
        config.cranelift_nan_canonicalization(true);
        // Reserving 4 GiB for each instance spares its bounds checks, and costs only addresses.
        if getrlimit(Resource::As).current.is_some() {
            config
                .memory_reservation(0)
                .memory_guard_size(0)
                .memory_reservation_for_growth(16 << 20);
        }
        config.cache(
            disk_cache().inspect_err(|why| log::warn!("plugins are not cached: {why:#}")).ok(),
        );
        let engine = wasmtime::Engine::new(&config)?;

        let ticked = engine.weak();
        thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while ticked.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        })?;
        Ok(Self { engine, compiled: Mutex::default() })
    }

    pub fn compile(&self, kind: PluginKind, spec: &PluginSpec) -> Result<Component> {
        ensure_built_for(kind, &spec.wasm)?;
        if let Some((_, known)) = self.compiled.lock().iter().find(|(wasm, _)| *wasm == spec.wasm) {
            return Ok(known.clone());
        }
        let component = Component::from_binary(&self.engine, &as_component(kind, &spec.wasm)?)?;
        let mut compiled = self.compiled.lock();
        compiled.truncate(REMEMBERED_PLUGINS - 1);
        compiled.push_front((spec.wasm.clone(), component.clone()));
        Ok(component)
    }
}

fn as_component(kind: PluginKind, wasm: &[u8]) -> Result<Cow<'_, [u8]>> {
    if wasmparser::Parser::is_component(wasm) {
        return Ok(wasm.into());
    }
    let mut module = wasm.to_vec();
    if !wasm.windows(WIT_SECTION.len()).any(|window| window == WIT_SECTION) {
        add_world(&mut module, kind)?;
    }
    let component = wit_component::ComponentEncoder::default().module(&module);
    let component = component.and_then(|mut encoder| encoder.encode());
    Ok(component.context("its module cannot be made a component")?.into())
}

/// A module from a plain compiler does not say which world it is for.
fn add_world(module: &mut Vec<u8>, kind: PluginKind) -> Result<()> {
    let mut resolve = wit_parser::Resolve::new();
    let mut packages = Vec::new();
    for folder in ["", "nic"] {
        let mut files = wit_parser::SourceMap::new();
        let own = WIT.iter().filter(|(path, _)| Path::new(path).parent() == Some(folder.as_ref()));
        own.for_each(|&(path, text)| files.push_str(path, text));
        packages.push(resolve.push_group(files.parse().map_err(|(_, error)| error)?)?);
    }
    let name = kind.package().replace('@', &format!("/{kind}-plugin@"));
    let world = resolve.select_world(&packages, Some(&name))?;
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
}

fn disk_cache() -> Result<Cache> {
    let home = dirs::cache_dir().context("this user has no cache folder")?;
    let mut config = CacheConfig::new();
    config.with_directory(home.join("wasmnic/compiled"));
    // Packing a much-used file harder takes seconds, and starts again if the process ends first.
    config.with_optimized_compression_usage_counter_threshold(u64::MAX);
    Ok(Cache::new(config)?)
}
