//! `wasmnic ctl`: sends a request to a running emulator, and shows the reply.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path;

use anyhow::{Context, Result, anyhow};
use wasmnic::Record;

use super::table;
use crate::files::RunFolder;
use crate::server::request::{Reply, Request, SOCKET};

/// Returns what to print.
pub fn run(request: Request, folder: &RunFolder, json: bool) -> Result<String> {
    let (is_counters, is_id) =
        (matches!(request, Request::Counters { .. }), matches!(request, Request::AddFault { .. }));
    let records = send(request, folder)?;
    match &records[..] {
        _ if json => Ok(serde_json::to_string(&records)? + "\n"),
        [only] if is_id => Ok(format!("{}\n", only.number("id").unwrap_or(0))),
        [all] if is_counters => {
            let row =
                |name| Record::of("counter", name).with("value", all.number(name).unwrap_or(0));
            table::render(&Vec::from_iter(all.names().map(row)))
        }
        _ => table::render(&records),
    }
}

fn send(mut request: Request, folder: &RunFolder) -> Result<Vec<Record>> {
    make_paths_absolute(&mut request)?;
    let socket = folder.join(SOCKET.as_ref());
    let mut stream = UnixStream::connect(&socket).with_context(|| {
        format!("no emulator answers at {}; --dir names its folder", socket.display())
    })?;
    // An emulator that hangs up early has said why.
    _ = stream.write_all((serde_json::to_string(&request)? + "\n").as_bytes());
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).context("the emulator gave no reply")?;
    match serde_json::from_str(&line).context("the emulator gave no reply")? {
        Reply::Ok(records) => Ok(records),
        Reply::Error(message) => Err(anyhow!(message)),
    }
}

/// The emulator has a working folder of its own.
fn make_paths_absolute(request: &mut Request) -> Result<()> {
    match request {
        Request::Inject { file, .. }
        | Request::StartCapture { file }
        | Request::StartTrace { file, .. } => {
            *file = path::absolute(&file)?;
        }
        Request::AddFault { keys } => {
            for (_, file) in keys.iter_mut().filter(|(key, _)| key == "capture") {
                *file = path::absolute(&file)?.to_string_lossy().into_owned();
            }
        }
        _ => {}
    }
    Ok(())
}
