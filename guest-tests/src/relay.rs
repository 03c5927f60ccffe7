//! Runs `wasmnic ctl` for the guests, which ask through files in the run folder.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::run_folder::RunFolder;

/// `program` is wasmnic, unless the run has none.
pub fn answer_requests(program: Option<&Path>, run: &RunFolder, logs: &Path) -> Result<()> {
    for entry in fs::read_dir(run.requests())? {
        let request = entry?.path();
        if request.extension() != Some("arguments".as_ref()) {
            continue;
        }
        let arguments = fs::read(&request)?;
        fs::remove_file(&request)?;
        let (status, out, err) = match program {
            None => (1, Vec::new(), b"wasmnic: this run has no emulator".to_vec()),
            Some(program) => {
                let arguments =
                    arguments.strip_suffix(b"\0").unwrap_or_default().split(|&byte| byte == 0);
                let mut command = Command::new(program);
                command
                    .args(["ctl", "--dir"])
                    .arg(run.path())
                    .args(arguments.map(OsStr::from_bytes));
                let output = command.current_dir(logs).output()?;
                (output.status.code().unwrap_or(1), output.stdout, output.stderr)
            }
        };
        for (ending, content) in
            [("out", out), ("err", err), ("status", format!("{status}\n").into())]
        {
            fs::write(request.with_extension(ending), content)?;
        }
    }
    Ok(())
}
