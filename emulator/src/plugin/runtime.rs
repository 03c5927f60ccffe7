//! Compiling plugins, and the clock that interrupts one that runs too long.

use std::borrow::Cow;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::component::Component;
use wasmtime::{Cache, CacheConfig, Config};

use super::{PluginKind, PluginSpec};

pub const TICK: Duration = Duration::from_millis(250);
const WASM_MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_PREAMBLE: &[u8] = b"\0asm\x01\0\0\0";

pub struct Runtime {
    engine: wasmtime::Engine,
    /// NICs that use the same plugin share its code.
    compiled: Vec<(Cow<'static, [u8]>, Component)>,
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
        Ok(Self { engine, compiled: Vec::new() })
    }

    pub fn compile(&mut self, kind: PluginKind, spec: &PluginSpec) -> Result<Component> {
        let component = match self.compiled.iter().find(|(wasm, _)| *wasm == spec.wasm) {
            Some((_, component)) => component.clone(),
            None => {
                let component = Component::from_binary(&self.engine, &as_component(&spec.wasm)?)?;
                self.compiled.push((spec.wasm.clone(), component.clone()));
                component
            }
        };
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

fn as_component(wasm: &[u8]) -> Result<Cow<'_, [u8]>> {
    ensure!(wasm.starts_with(WASM_MAGIC), "it is not a WebAssembly file");
    if !wasm.starts_with(CORE_MODULE_PREAMBLE) {
        return Ok(wasm.into());
    }
    let component = wit_component::ComponentEncoder::default().module(wasm);
    let component = component.and_then(|mut encoder| encoder.encode());
    Ok(component.context("its module cannot be made a component")?.into())
}

fn disk_cache() -> Result<Cache> {
    let home = dirs::cache_dir().context("this user has no cache folder")?;
    let mut config = CacheConfig::new();
    config.with_directory(home.join("wasmnic/compiled"));
    Ok(Cache::new(config)?)
}
