//! What a plugin's file says: its kind, the WIT package that it was built for, and the other
//! plugins that a device wants.

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Parser, Payload};

use super::kind::PluginKind;

const UPGRADE_ADVICE: &str = "CHANGELOG.md says how to upgrade it";
/// The SDK's `default_plugins!` writes it, with a kind and a name on each line.
const DEFAULTS_SECTION: &str = "wasmnic-default-plugins";

/// For an error in matching a plugin's functions and their types with the WIT's.
pub fn misfit(kind: PluginKind, error: impl Into<anyhow::Error>) -> anyhow::Error {
    error.into().context(format!("it does not fit {}; {UPGRADE_ADVICE}", kind.package()))
}

/// Takes `wasmnic:nic/device@0.2.0`, which in a core module a function's name follows.
fn kind_and_package(export: &str) -> Option<(PluginKind, String)> {
    let (package, interface) = export.split('#').next()?.split_once('/')?;
    let (kind, version) = interface.split_once('@')?;
    let kind = kind.parse().ok().filter(|_| package.starts_with("wasmnic:"))?;
    Some((kind, format!("{package}@{version}")))
}

fn worlds(wasm: &[u8]) -> Result<Vec<(PluginKind, String)>> {
    ensure!(
        Parser::is_core_wasm(wasm) || Parser::is_component(wasm),
        "it is not a WebAssembly file"
    );
    let mut found = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ExportSection(exports) => {
                found.extend(exports.into_iter().flatten().map(|it| kind_and_package(it.name)));
            }
            Payload::ComponentExportSection(exports) => {
                found
                    .extend(exports.into_iter().flatten().map(|it| kind_and_package(it.name.name)));
            }
            _ => {}
        }
    }
    Ok(found.into_iter().flatten().collect())
}

pub fn kind_of(wasm: &[u8]) -> Result<PluginKind> {
    Ok(worlds(wasm)?.first().context("it exports no interface of wasmnic")?.0)
}

/// What is wrong with a broken file is said when it is compiled.
pub fn default_plugins(wasm: &[u8], kind: PluginKind) -> Vec<&str> {
    let sections = Parser::new(0).parse_all(wasm).map_while(Result::ok).filter_map(|it| match it {
        Payload::CustomSection(it) if it.name() == DEFAULTS_SECTION => {
            str::from_utf8(it.data()).ok()
        }
        _ => None,
    });
    let lines = sections.flat_map(str::lines).filter_map(|line| line.split_once(' '));
    lines.filter(|(found, _)| found.parse() == Ok(kind)).map(|(_, name)| name).collect()
}

pub fn ensure_built_for(kind: PluginKind, wasm: &[u8]) -> Result<()> {
    let (worlds, wanted) = (worlds(wasm)?, kind.package());
    let Some((_, package)) = worlds.iter().find(|(found, _)| *found == kind) else {
        match worlds.first() {
            Some((other, _)) => bail!("it is a plugin of kind `{other}`, not `{kind}`"),
            None => bail!("it does not export the interface `{kind}` of {wanted}"),
        }
    };
    ensure!(
        package == wanted,
        "it was built for {package}, and a {kind} plugin now needs {wanted}; {UPGRADE_ADVICE}"
    );
    Ok(())
}
