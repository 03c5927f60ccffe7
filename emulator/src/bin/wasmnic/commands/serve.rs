//! `wasmnic serve`: from its options to its exit status.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{summary, table};
use crate::config::Config;
use crate::files::RunFolder;
use crate::files::output::print;
use crate::server::{Recording, Server};

const DRIVER_AT_FAULT: u8 = 3;
const PLUGIN_CRASHED: u8 = 4;

#[derive(clap::Args)]
pub struct Serve {
    /// A TOML file [default: mlx5 NICs nic0 and nic1]
    config: Option<PathBuf>,
    #[command(flatten)]
    folder: RunFolder,
    /// Write every frame to this pcapng file
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// Write a trace: JSON lines if the name ends in .jsonl or .json, or else text
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Exit with status 3 if the driver checker has reported anything
    #[arg(long)]
    strict: bool,
}

/// A failure with an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Verdict {
    pub status: u8,
    cause: String,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let files = [(Recording::Capture, &self.capture), (Recording::Trace, &self.trace)];
        let recordings = files.into_iter().filter_map(|(what, file)| Some((what, file.clone()?)));
        let recordings = Vec::from_iter(recordings);

        let config = Config::load(self.config.as_deref(), &self.folder);
        let inputs = config.as_ref().map(Config::captures).unwrap_or_default();
        let server =
            config.and_then(|config| self.start(config, &recordings)).inspect_err(|_| {
                for (what, file) in &recordings {
                    // A file that this refuses is not an earlier run's result.
                    _ = what.check_is_free(file, &inputs).and_then(|()| what.kind().discard(file));
                }
            })?;

        let outcome = server.run()?;
        let reports = if self.strict { outcome.reports.len() } else { 0 };
        if reports > 0 {
            _ = io::stderr().write_all(table::render(&outcome.reports)?.as_bytes());
        }
        outcome.recordings?;
        if let Some(crash) = outcome.crashes.first() {
            let cause = crash.replace(char::is_control, " ");
            return Err(Verdict { status: PLUGIN_CRASHED, cause }.into());
        }
        let cause = format!("the driver checker has reports: {reports}, listed above");
        ensure!(reports == 0, Verdict { status: DRIVER_AT_FAULT, cause });
        Ok(())
    }

    fn start(&self, config: Config, recordings: &[(Recording, PathBuf)]) -> Result<Server> {
        config.check_is_for_serving()?;
        ensure!(
            !self.strict || !config.nics.is_empty(),
            "--strict checks the drivers of NICs, and the config has no NIC"
        );
        let folder = &self.folder;
        let greeting = summary::table(&config, folder) + &summary::how_to_attach(&config, folder)?;
        let server = Server::start(config, folder, recordings)?;
        print(&greeting)?;
        Ok(server)
    }
}
