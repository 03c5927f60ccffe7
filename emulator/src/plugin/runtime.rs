//! Compiling plugins, and the clock that interrupts one that runs too long.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use wasmtime::component::Component;
use wasmtime::{Cache, CacheConfig, Config};

use wit_component::StringEncoding;

use super::{PluginKind, PluginSpec, WIT};

pub const TICK: Duration = Duration::from_millis(250);
/// Bounds what reloading one build after another can cost.
const REMEMBERED_PLUGINS: usize = 32;
const WASM_MAGIC: &[u8] = b"\0asm";
const WIT_SECTION: &[u8] = b"component-type";
const CORE_MODULE_PREAMBLE: &[u8] = b"\0asm\x01\0\0\0";

type Compiled = (Cow<'static, [u8]>, Component);

#[derive(Clone)]
pub struct Runtime {
    engine: wasmtime::Engine,
    /// NICs that use the same plugin share its code.
    compiled: Arc<Mutex<VecDeque<Compiled>>>,
}

impl Runtime {
    pub fn new() -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true);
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
        Ok(Self { engine, compiled: Arc::default() })
    }

    fn component(&self, kind: PluginKind, spec: &PluginSpec) -> Result<Component> {
        if let Some((_, known)) = self.compiled.lock().iter().find(|(wasm, _)| *wasm == spec.wasm) {
            return Ok(known.clone());
        }
        let component = Component::from_binary(&self.engine, &as_component(kind, &spec.wasm)?)?;
        let mut compiled = self.compiled.lock();
        compiled.truncate(REMEMBERED_PLUGINS - 1);
        compiled.push_front((spec.wasm.clone(), component.clone()));
        Ok(component)
    }

    pub fn compile(&self, kind: PluginKind, spec: &PluginSpec) -> Result<Component> {
        let component = self.component(kind, spec)?;
        let exports = |kind: &PluginKind| {
            let prefix = format!("wasmnic:plugin/{kind}@");
            let signature = component.component_type();
            signature.exports(&self.engine).any(|(name, _)| name.starts_with(&prefix))
        };
        if !exports(&kind) {
            match PluginKind::ALL.into_iter().find(exports) {
                Some(other) => bail!("it is a plugin of kind `{other}`, not `{kind}`"),
                None => bail!("it does not export the interface `wasmnic:plugin/{kind}`"),
            }
        }
        Ok(component)
    }
}

fn as_component(kind: PluginKind, wasm: &[u8]) -> Result<Cow<'_, [u8]>> {
    ensure!(wasm.starts_with(WASM_MAGIC), "it is not a WebAssembly file");
    if !wasm.starts_with(CORE_MODULE_PREAMBLE) {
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
    let (mut files, mut resolve) = (wit_parser::SourceMap::new(), wit_parser::Resolve::new());
    WIT.into_iter().for_each(|(name, text)| files.push_str(name, text));
    let package = resolve.push_group(files.parse().map_err(|(_, error)| error)?)?;
    let world = resolve.select_world(&[package], Some(&format!("{kind}-plugin")))?;
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
}

fn disk_cache() -> Result<Cache> {
    let home = dirs::cache_dir().context("this user has no cache folder")?;
    let mut config = CacheConfig::new();
    config.with_directory(home.join("wasmnic/compiled"));
    Ok(Cache::new(config)?)
}
