//! Runs `wasmnic-lab` for a test. Logs stay in `target/tmp/lab/TEST`.

// Each test binary uses a part of this.
#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, thread};

pub const LAB: &str = env!("CARGO_BIN_EXE_wasmnic-lab");

pub fn repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn script(name: &str) -> PathBuf {
    repository_path("guest-tests/scripts").join(name)
}

/// The emulator that the lab will run.
pub fn wasmnic() -> PathBuf {
    env::var_os("WASMNIC").map_or_else(|| Path::new(LAB).with_file_name("wasmnic"), PathBuf::from)
}

/// An empty folder, named after the running test.
pub fn test_folder() -> PathBuf {
    let name = thread::current().name().expect("test threads have names").replace("::", "-");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lab").join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// `wasmnic-lab run`, working in `folder` and keeping its logs there.
pub fn lab_run(folder: &Path) -> Command {
    let mut command = Command::new(LAB);
    command.current_dir(folder).args(["run", "--out", "."]);
    command
}

/// `wasmnic-lab run` of a script with this text.
pub fn lab_with_script(folder: &Path, options: &[&str], script: &str) -> Command {
    fs::write(folder.join("job.sh"), script).unwrap();
    let mut lab = lab_run(folder);
    lab.args(options).arg("job.sh");
    lab
}

/// Held while guests carry traffic: RDMA's timeouts do not allow for a host that is overbooked.
pub fn whole_host() -> MutexGuard<'static, ()> {
    static HOST: Mutex<()> = Mutex::new(());
    HOST.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Outcome {
    pub status: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
    /// Where the command ran.
    pub folder: PathBuf,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        println!("{command:?}");
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{text}");
        Self {
            status: output.status.code(),
            text,
            folder: command.get_current_dir().unwrap_or(Path::new(".")).into(),
        }
    }

    #[track_caller]
    pub fn expect(&self, status: i32, texts: &[&str]) {
        assert_eq!(self.status, Some(status), "wrong exit status");
        for text in texts {
            assert!(self.text.contains(text), "the output lacks {text:?}");
        }
    }
}

/// For a run with `--record journal`.
#[track_caller]
pub fn expect_exact_replay(run: &Outcome) {
    let mut replay = Command::new(wasmnic());
    replay.current_dir(&run.folder).args(["replay", "journal", "--trace", "/dev/null"]);
    Outcome::of(&mut replay).expect(0, &["gave the same"]);
    fs::remove_file(run.folder.join("journal")).unwrap();
}

/// The parts of `make test-all` go by the names of these modules' tests.
#[macro_export]
macro_rules! on_each_kernel {
    ($($test:ident),*) => {$(
        mod $test {
            #[test] #[ignore = "long"] fn stable() { super::$test("stable") }
            #[test] #[ignore = "long"] fn new() { super::$test("new") }
        }
    )*};
}
