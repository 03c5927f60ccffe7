//! `wasmnic serve`: from its options to its exit status.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use wasmnic::Engine;

use super::recordings::Recordings;
use super::verdict::{DRIVER_AT_FAULT, PLUGIN_CRASHED, Verdict};
use super::{summary, table};
use crate::config::Config;
use crate::files::RunFolder;
use crate::files::journal_file::{self, JOURNAL};
use crate::files::output::print;
use crate::server::{Order, Server};

#[derive(clap::Args)]
pub struct Serve {
    /// A TOML file [default: mlx5 NICs nic0 and nic1]
    config: Option<PathBuf>,
    #[command(flatten)]
    folder: RunFolder,
    #[command(flatten)]
    recordings: Recordings,
    /// Write a journal of all that enters the emulator, for `wasmnic replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Exit with status 3 if the driver checker has reported anything
    #[arg(long)]
    strict: bool,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let recordings = self.recordings.orders();
        let config = Config::load(self.config.as_deref(), &self.folder);
        let inputs = config.as_ref().map(Config::captures).unwrap_or_default();
        let server =
            config.and_then(|config| self.start(config, &recordings)).inspect_err(|_| {
                for Order { what, path: file, .. } in &recordings {
                    // A file that this refuses is not an earlier run's result.
                    _ = what.check_is_free(file, &inputs).and_then(|()| what.kind().discard(file));
                }
                _ = self.record.as_deref().map(|file| JOURNAL.discard(file));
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

    fn start(&self, config: Config, recordings: &[Order]) -> Result<Server> {
        config.check_is_for_serving()?;
        ensure!(
            !self.strict || !config.nics.is_empty(),
            "--strict checks the drivers of NICs, and the config has no NIC"
        );
        let folder = &self.folder;
        let greeting = summary::table(&config, folder) + &summary::how_to_attach(&config, folder)?;
        let engine =
            self.record.as_deref().map_or_else(Engine::new, journal_file::recording_engine)?;
        let server = Server::start(config, engine, folder, recordings)?;
        print(&greeting)?;
        Ok(server)
    }
}
