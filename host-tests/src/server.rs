//! A `wasmnic serve` in a folder of its own, with NICs named `nic0` onwards.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::address::Address;
use crate::driver::Driver;

pub struct Server {
    wasmnic: PathBuf,
    folder: TempDir,
    process: Child,
}

impl Server {
    /// `nics` has each NIC's further lines of config.
    pub fn start(wasmnic: &Path, nics: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let table = |(index, more): (u8, _)| {
            let mac = Self::address(index).mac.to_be_bytes().map(|byte| format!("{byte:02x}"));
            format!("[[nic]]\nname = 'nic{index}'\nmac = '{}'\n{more}\n", mac[2..].join(":"))
        };
        fs::write(folder.path().join("nics.toml"), String::from_iter((0..).zip(nics).map(table)))?;
        let log = folder.path().join("log");
        let mut command = Command::new(wasmnic);
        command.args(["serve", "nics.toml"]).current_dir(&folder);
        command.stdout(Stdio::piped()).stderr(File::create(&log)?);
        let process =
            command.spawn().with_context(|| format!("cannot run {}", wasmnic.display()))?;
        let mut server = Self { wasmnic: wasmnic.into(), folder, process };
        let output = server.process.stdout.as_mut().expect("it is piped");
        let greeting = BufReader::new(output).lines().next();
        ensure!(greeting.is_some(), "wasmnic did not start: {}", fs::read_to_string(log)?);
        Ok(server)
    }

    pub fn address(nic: u8) -> Address {
        Address { mac: 0x0200_0000_0001 + u64::from(nic) }
    }

    pub fn socket(&self, nic: u8) -> PathBuf {
        self.folder.path().join(format!("nic{nic}.sock"))
    }

    pub fn driver(&self, nic: u8) -> Driver {
        Driver::connect(&self.socket(nic), Self::address(nic))
    }

    pub fn process(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join("log"))?)
    }

    /// What `wasmnic ctl` answers.
    pub fn ask(&self, request: &[&str]) -> Result<Vec<Value>> {
        let mut command = Command::new(&self.wasmnic);
        let output =
            command.args(["ctl", "--json"]).args(request).current_dir(&self.folder).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The sum of these figures in a process's `status`.
pub fn status_kib(process: &str, names: &[&str]) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let lines = status.lines().filter(|line| names.iter().any(|name| line.starts_with(name)));
    lines.filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok()).sum()
}
