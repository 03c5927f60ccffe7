//! What the lab needs of a wasmnic config. Only wasmnic says whether it is right.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::cli::Options;

pub struct Config {
    /// Its file names are absolute, so it can be written to any folder.
    table: Table,
    /// The plugins and captures that it names.
    pub files: Vec<PathBuf>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "the config {} is not a file", path.display());
        let text = fs::read_to_string(path)?;
        let mut table: Table = text.trim_start_matches('\u{feff}').parse()?;
        let (folder, mut files) = (path::absolute(path)?.with_file_name(""), Vec::new());
        table.iter_mut().for_each(|(key, value)| find_files(key, value, &folder, &mut files));
        Ok(Self { table, files })
    }

    pub fn of_one_nic() -> Self {
        Self { table: toml::toml! { [[nic]] name = "nic0" }, files: Vec::new() }
    }

    /// The config with one more rule, which fails a use of a command in the first NIC.
    pub fn failing(&self, command: &str, nth: u32) -> Result<String> {
        let nic = self.table.get("nic").and_then(|nics| nics.get(0)?.get("name")?.as_str());
        let nic = nic.context("the config has no NIC")?;
        let rule = toml::toml! {
            nic = nic
            effect = "fail-command"
            command = command
            nth = nth
        };
        let mut table = self.table.clone();
        let rules = table.entry("fault").or_insert(Value::Array(Vec::new()));
        rules.as_array_mut().context("`fault` is not a list")?.push(rule.into());
        Ok(table.to_string())
    }
}

/// The device plugin that the config names for each of the guests' NICs, or an empty name. A config that
/// cannot be read gives none, and wasmnic will say what is wrong with it.
pub fn devices(options: &Options) -> Vec<String> {
    let config = options.config.as_deref().and_then(|path| Config::read(path).ok());
    let nics = config.iter().filter_map(|config| config.table.get("nic")?.as_array()).flatten();
    let name = |nic: &Value| {
        let device = nic.get("device")?;
        device.get("plugin").unwrap_or(device).as_str().map(str::to_owned)
    };
    nics.take(options.all_nics()).map(|nic| name(nic).unwrap_or_default()).collect()
}

fn find_files(key: &str, value: &mut Value, folder: &Path, files: &mut Vec<PathBuf>) {
    match value {
        Value::String(name) if key == "capture" || (key != "name" && name.ends_with(".wasm")) => {
            let file = folder.join(&name);
            *name = file.display().to_string();
            files.push(file);
        }
        Value::Array(items) => items.iter_mut().for_each(|it| find_files(key, it, folder, files)),
        Value::Table(table) => {
            table.iter_mut().for_each(|(key, value)| find_files(key, value, folder, files));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_findings_config_keeps_the_users_and_works_from_any_folder() {
        let folder = tempfile::tempdir().unwrap();
        let text = "nic = [{ name = 'a', device = 'card.wasm' }]\nfault = [{ effect = 'drop' }]";
        fs::write(folder.path().join("lab.toml"), text).unwrap();
        let config = Config::read(&folder.path().join("lab.toml")).unwrap();
        let written: Table = config.failing("INIT_HCA", 2).unwrap().parse().unwrap();

        assert_eq!(written["nic"][0]["device"].as_str(), folder.path().join("card.wasm").to_str());
        assert_eq!(written["fault"][0]["effect"].as_str(), Some("drop"));
        assert_eq!(written["fault"][1]["nic"].as_str(), Some("a"));
        assert_eq!(written["fault"][1]["nth"].as_integer(), Some(2));
    }
}
