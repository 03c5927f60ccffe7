//! `--coverage`: from the counters of the debug kernel's gcov to an lcov file and its HTML report.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use cpio::NewcReader;
use serde::Deserialize;

use crate::cache::Cache;
use crate::kernel::DebugKernel;
use crate::process;
use crate::streams::tell;

const LCOV_FILE: &str = "lcov.info";

/// The folder of each driver's source.
const DRIVERS: [(&str, &str); 5] = [
    ("mlx5_core", "drivers/net/ethernet/mellanox/mlx5/"),
    ("mlx5_ib", "drivers/infiniband/hw/mlx5/"),
    ("hns3", "drivers/net/ethernet/hisilicon/hns3/"),
    ("hns_roce", "drivers/infiniband/hw/hns/"),
    ("efa", "drivers/infiniband/hw/efa/"),
];

pub struct Coverage {
    kernel: DebugKernel,
    folder: PathBuf,
    /// Of the guests that have ended.
    archives: Vec<Vec<u8>>,
}

/// How often each line has run, by the file's path in the kernel's tree.
#[derive(Default)]
struct Tally(BTreeMap<String, BTreeMap<u32, u64>>);

/// What gcov says of one object file.
#[derive(Deserialize)]
struct Unit {
    files: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    file: String,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    line_number: u32,
    /// Guests count without a lock, so one that gcov derives from others may be negative.
    count: i64,
}

impl Coverage {
    pub fn prepare(cache: &Cache, folder: &Path) -> Result<Self> {
        which::which("genhtml").context("--coverage needs genhtml, from the package lcov")?;
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Tally::read(&folder.join(LCOV_FILE))?;
        Ok(Self { kernel: DebugKernel::find(cache)?, folder: folder.into(), archives: Vec::new() })
    }

    /// Each is what `guest/bin/send-coverage` sent last in one boot.
    pub fn add(&mut self, archives: Vec<Vec<u8>>) {
        self.archives.extend(archives.into_iter().filter(|archive| !archive.is_empty()));
    }

    pub fn write(self) -> Result<()> {
        let (file, lock) = (self.folder.join(LCOV_FILE), File::open(&self.folder)?);
        lock.lock()?;
        let mut tally = Tally::read(&file)?;
        for archive in &self.archives {
            self.count(archive, &mut tally).context("cannot read a guest's coverage")?;
        }
        if tally.0.is_empty() {
            return Ok(());
        }
        let partial = file.with_extension("partial");
        fs::write(&partial, tally.as_lcov()?)?;
        fs::rename(partial, &file)?;

        let mut genhtml = Command::new("genhtml");
        genhtml.args(["--quiet", "--no-function-coverage", "--output-directory"]);
        genhtml.arg(self.folder.canonicalize()?.join("html")).arg(file.canonicalize()?);
        process::output(genhtml.current_dir(self.kernel.tree()))?;
        for (driver, folder) in DRIVERS {
            if let (run, all @ 1..) = tally.lines_below(folder) {
                tell(format!(
                    "wasmnic-lab: {driver}: {run} of {all} lines have run, {}%",
                    100 * run / all
                ));
            }
        }
        Ok(())
    }

    fn count(&self, archive: &[u8], tally: &mut Tally) -> Result<()> {
        let (archive, work) = (BASE64_STANDARD.decode(archive)?, tempfile::tempdir()?);
        let (mut rest, mut gcov) = (&archive[..], self.kernel.tool("gcov"));
        gcov.args(["--json-format", "--stdout"]).current_dir(&work);
        for index in 0.. {
            let mut member = NewcReader::new(rest)?;
            if member.entry().is_trailer() {
                break;
            }
            // A rebuilt module's counters have no notes here.
            if let Some(notes) = self.notes(member.entry().name()) {
                let counters = work.path().join(format!("{index}.gcda"));
                symlink(notes, counters.with_extension("gcno"))?;
                io::copy(&mut member, &mut File::create(&counters)?)?;
                gcov.arg(counters);
            }
            rest = member.finish()?;
        }
        if fs::read_dir(&work)?.next().is_none() {
            return Ok(());
        }
        for unit in
            serde_json::Deserializer::from_str(&process::output(&mut gcov)?).into_iter::<Unit>()
        {
            for Source { file, lines } in unit?.files {
                if DRIVERS.iter().any(|(_, folder)| file.starts_with(folder)) {
                    let counts =
                        lines.iter().map(|it| (it.line_number, it.count.try_into().unwrap_or(0)));
                    counts.for_each(|(line, count)| tally.add(&file, line, count));
                }
            }
        }
        Ok(())
    }

    /// The compiler's notes for a guest's file of counters, which is named by its place in the build.
    fn notes(&self, counters: &str) -> Option<PathBuf> {
        let below = Path::new(counters.rsplit_once(DebugKernel::BUILT_IN)?.1);
        let is_inside = below.components().all(|part| matches!(part, Component::Normal(_)));
        Some(self.kernel.tree().join(below).with_extension("gcno"))
            .filter(|it| is_inside && it.is_file())
    }
}

impl Tally {
    fn read(path: &Path) -> Result<Self> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            text => text,
        };
        Self::of_lcov(&text?)
            .with_context(|| format!("{} is not a report of the lab", path.display()))
    }

    fn of_lcov(text: &str) -> Result<Self> {
        let (mut tally, mut file) = (Self::default(), "");
        for line in text.lines() {
            if let Some(name) = line.strip_prefix("SF:") {
                file = name;
            } else if let Some((number, count)) =
                line.strip_prefix("DA:").and_then(|it| it.split_once(','))
            {
                tally.add(file, number.parse()?, count.parse()?);
            } else {
                ensure!(line == "end_of_record", "it has the line {line:?}");
            }
        }
        Ok(tally)
    }

    fn as_lcov(&self) -> Result<String> {
        let mut text = String::new();
        for (file, lines) in &self.0 {
            writeln!(text, "SF:{file}")?;
            lines.iter().try_for_each(|(line, count)| writeln!(text, "DA:{line},{count}"))?;
            writeln!(text, "end_of_record")?;
        }
        Ok(text)
    }

    fn add(&mut self, file: &str, line: u32, count: u64) {
        let sum = self.0.entry(file.into()).or_default().entry(line).or_default();
        *sum = sum.saturating_add(count);
    }

    /// Those that have run, and all.
    fn lines_below(&self, folder: &str) -> (usize, usize) {
        let files = self.0.iter().filter(|(file, _)| file.starts_with(folder));
        let counts = files.flat_map(|(_, lines)| lines.values());
        (counts.clone().filter(|&&count| count > 0).count(), counts.count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_adds_to_an_earlier_report_and_spares_a_foreign_one() {
        let mut tally =
            Tally::of_lcov("SF:a/x.c\nDA:1,0\nDA:2,5\nDA:3,0\nend_of_record\n").unwrap();
        tally.add("a/x.c", 1, 1);
        tally.add("a/x.c", 2, 1);
        assert_eq!(tally.as_lcov().unwrap(), "SF:a/x.c\nDA:1,1\nDA:2,6\nDA:3,0\nend_of_record\n");
        assert_eq!(tally.lines_below("a/"), (2, 3));
        assert!(Tally::of_lcov("TN:\nSF:a/x.c\nFN:1,main\n").is_err());
    }
}
