//! A NIC's choice of plugin.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow};
use wasmnic::{PluginKind, PluginSpec};

use super::source::{Place, Source, read_bounded};

const MAX_PLUGIN_MIB: u64 = 64;

pub struct Plugin {
    /// As the config has it.
    pub label: String,
    kind: PluginKind,
    origin: Origin,
    place: Place,
}

enum Origin {
    Builtin(&'static [u8]),
    File(PathBuf),
}

impl Plugin {
    pub(super) fn find(
        kind: PluginKind,
        label: String,
        place: Place,
        source: &Source,
    ) -> Result<Self> {
        let origin = if label.ends_with(".wasm") {
            Origin::File(source.beside(&label))
        } else {
            let wasm = builtin_plugin(kind, &label)
                .map_err(|error| anyhow!("{place}: {error}; a file's name must end in .wasm"))?;
            Origin::Builtin(wasm)
        };
        Ok(Self { label, kind, origin, place })
    }

    pub(super) fn load(&self) -> Result<PluginSpec> {
        let wasm = match &self.origin {
            Origin::Builtin(wasm) => Cow::Borrowed(*wasm),
            Origin::File(path) => {
                Cow::Owned(read_bounded(path, MAX_PLUGIN_MIB).map_err(|error| self.blame(error))?)
            }
        };
        Ok(PluginSpec { label: self.label.clone(), wasm, parameters: Vec::new() })
    }

    pub(super) fn blame(&self, cause: Error) -> Error {
        cause.context(format!("{}: {} plugin `{}`", self.place, self.kind, self.label))
    }
}

pub fn builtin_plugin(kind: PluginKind, name: &str) -> Result<&'static [u8]> {
    kind.builtin(name).with_context(|| {
        let known = Vec::from_iter(kind.builtins()).join(", ");
        format!("there is no built-in {kind} plugin `{name}` (built in: {known})")
    })
}
