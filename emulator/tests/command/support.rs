//! Runs the binary in a folder of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

/// Only a broken test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub const CONFIG: &str = "config.toml";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_config(text: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        fs::write(folder.path(CONFIG), text).unwrap();
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn sockets(&self) -> Vec<String> {
        let names = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.retain(|name| name.ends_with(".sock"));
        names.sort();
        names
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wasmnic"));
        command.args(arguments).current_dir(&self.0).env("WASMNIC_LOG", "debug");
        command
    }

    /// Returns standard output.
    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// One of the numbers that `ctl ports` has for the port.
    pub fn port_counter(&self, port: &str, counter: &str) -> u64 {
        let ports: Vec<serde_json::Value> =
            serde_json::from_str(&self.succeeds(&["ctl", "ports", "--json"])).unwrap();
        ports.iter().find(|it| it["name"] == port).unwrap()[counter].as_u64().unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str], causes: &[&str]) {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "wanted {causes:?}, got {message:?}");
        for cause in causes {
            assert!(message.contains(cause), "{message:?} lacks {cause:?}");
        }
    }

    /// Returns once the server has said what it serves.
    pub fn serve(&self, arguments: &[&str]) -> Server {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = self.command(&["serve"]);
        command.args(arguments).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let mut server = Server { process: command.spawn().unwrap(), stdout, stderr };
        eventually("the server starts", || {
            assert_eq!(server.process.try_wait().unwrap(), None, "the server ended");
            !server.output().is_empty()
        });
        server
    }
}

pub struct Server {
    process: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Server {
    pub fn output(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str, times: usize) {
        eventually(text, || self.log().matches(text).count() >= times);
    }

    /// Stops it, and checks its exit status and the last line of its log.
    #[track_caller]
    pub fn ends_with(&mut self, status: i32, cause: &str) {
        assert_eq!(self.stop(Signal::TERM).code(), Some(status));
        assert!(self.log().lines().last().unwrap().contains(cause), "the end lacks {cause:?}");
    }

    /// A file or folder that describes the process.
    pub fn proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.process.id()).into()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    #[track_caller]
    pub fn await_sleep(&self) {
        // It changes whenever the event loop's thread has run.
        let activity = || fs::read_to_string(self.proc("schedstat")).unwrap();
        eventually("the event loop stays asleep", || {
            let before = activity();
            thread::sleep(Duration::from_millis(500));
            activity() == before
        });
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        eventually("the server ends", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        println!("{}", self.log());
    }
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn blank_ram(size: u64) -> File {
    let file = tempfile::tempfile().unwrap();
    file.set_len(size).unwrap();
    file
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
