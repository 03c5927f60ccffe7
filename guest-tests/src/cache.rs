//! Builds the lab's parts from Debian's packages and keeps them.
//!
//! Each entry is the product of a script in `recipes/`, and is named after a checksum of that
//! script. No entry refers to its own location, so the cache can be moved.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};

use crate::process;

const DEFAULT_MIRROR: &str = "http://deb.debian.org/debian";

/// Programs that the recipes call, each with its Debian package.
const HOST_TOOLS: [(&str, &str); 4] = [
    ("mmdebstrap", "mmdebstrap"),
    ("fakeroot", "fakeroot"),
    ("mkfs.ext4", "e2fsprogs"),
    ("unxz", "xz-utils"),
];

/// Runs a command, and interrupts its whole process group once the lab's end of stdin closes.
const END_WITH_STDIN: &str = r#"{ read -r; kill -INT 0; } <&0 & "$@" </dev/null"#;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let base = dirs::cache_dir().context("no cache folder: set XDG_CACHE_HOME")?;
        Ok(Self { folder: base.join("wasmnic/lab") })
    }

    pub fn snapshots(&self) -> PathBuf {
        self.folder.join("snapshots")
    }

    pub fn qemu(&self) -> Result<PathBuf> {
        self.entry("qemu", include_str!("recipes/qemu.sh"), &[])
    }

    pub fn root(&self, extra_packages: &[String]) -> Result<PathBuf> {
        self.entry("root", include_str!("recipes/root.sh"), &package_names(extra_packages)?)
    }

    pub fn compiler(&self, suite: &str, packages: &[String]) -> Result<PathBuf> {
        let arguments = [vec![suite], package_names(packages)?].concat();
        self.entry("compiler", include_str!("recipes/compiler.sh"), &arguments)
    }

    pub fn kernel(&self, suite: &str) -> Result<PathBuf> {
        let name = format!("kernel-{suite}");
        self.entry(&name, include_str!("recipes/kernel.sh"), &[suite])
    }

    pub fn driver_sources(&self, suite: &str, release: &str) -> Result<PathBuf> {
        self.entry("driver-sources", include_str!("recipes/driver-sources.sh"), &[suite, release])
    }

    /// `parts` are the entries of a kernel, its compiler and its drivers' sources.
    pub fn drivers(&self, devices: &[&str], parts: &[PathBuf; 3]) -> Result<PathBuf> {
        host_tool("make")?;
        let names = parts.iter().filter_map(|entry| entry.file_name()?.to_str());
        let arguments = Vec::from_iter(names.chain(devices.iter().copied()));
        let name = format!("drivers-{}", devices.join("-"));
        self.entry(&name, include_str!("recipes/drivers.sh"), &arguments)
    }

    /// `release` is that of Debian's kernel from the same source.
    pub fn debug_kernel(&self, release: &str, compiler: &Path, config: &str) -> Result<PathBuf> {
        let compiler = compiler.file_name().unwrap_or_default().to_string_lossy();
        let recipe = include_str!("recipes/debug-kernel.sh");
        self.entry("kernel-debug", recipe, &[release, &compiler, config])
    }

    pub fn selftests(&self, suite: &str, release: &str, compiler: &Path) -> Result<PathBuf> {
        let compiler = compiler.file_name().unwrap_or_default().to_string_lossy();
        self.entry("selftests", include_str!("recipes/selftests.sh"), &[suite, release, &compiler])
    }

    fn entry(&self, name: &str, recipe: &str, arguments: &[&str]) -> Result<PathBuf> {
        let script = [include_str!("recipes/common.sh"), recipe].concat();
        let checksum = crc32fast::hash([script.as_str(), &arguments.join(" ")].concat().as_bytes());
        let entry = self.folder.join(format!("{name}-{checksum:08x}"));
        if !entry.exists() {
            eprintln!("wasmnic-lab: building {}", entry.display());
            self.build(name, &entry, &script, arguments)
                .with_context(|| format!("cannot build {}", entry.display()))?;
        }
        Ok(entry)
    }

    /// Each `name` has its own lock, so that nobody else waits for a kernel's long build.
    fn build(&self, name: &str, entry: &Path, script: &str, arguments: &[&str]) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::create(self.folder.join(format!("{name}.lock")))?;
        lock.lock()?;
        if entry.exists() {
            return Ok(());
        }

        HOST_TOOLS.into_iter().try_for_each(|(tool, _)| host_tool(tool).map(drop))?;

        let partial = self.folder.join(format!("{name}.partial"));
        if partial.exists() {
            fs::remove_dir_all(&partial)?;
        }
        fs::create_dir(&partial)?;
        let mut recipe = Command::new("env")
            .args(["--default-signal=INT", "bash", "-c", END_WITH_STDIN, "watchdog"])
            .args(["fakeroot", "bash", "-c", script, "recipe", &mirror()])
            .args(arguments)
            .env("PATH", tool_path())
            .current_dir(&partial)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(io::stderr())
            .spawn()?;
        let _lifeline = recipe.stdin.take();
        let status = recipe.wait()?;
        ensure!(status.success(), "its recipe ended with {status}");
        Ok(fs::rename(partial, entry)?)
    }
}

fn package_names(packages: &[String]) -> Result<Vec<&str>> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let is_name =
        |name: &str| name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed);
    if let Some(name) = packages.iter().find(|it| !it.splitn(2, '/').all(is_name)) {
        bail!("`{name}` is not the name of a Debian package");
    }
    Ok(packages.iter().map(String::as_str).collect())
}

/// Only root has mkfs.ext4 on its PATH.
fn tool_path() -> OsString {
    let mut path = env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin");
    path
}

pub fn host_tool(name: &str) -> Result<PathBuf> {
    let package = HOST_TOOLS.iter().find(|(tool, _)| *tool == name).map_or(name, |it| it.1);
    which::which_in(name, Some(tool_path()), ".").ok().with_context(|| {
        format!(
            "{name} is missing: install the package {package}, or copy the lab's cache from a \
             machine that has run `wasmnic-lab prepare`"
        )
    })
}

fn mirror() -> String {
    env::var("WASMNIC_LAB_MIRROR")
        .ok()
        .or_else(host_mirror)
        .unwrap_or_else(|| DEFAULT_MIRROR.to_owned())
}

fn host_mirror() -> Option<String> {
    let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
    let mirrors = process::output(Command::new("apt-get").args(query)).ok()?;
    mirrors.lines().next().map(str::to_owned)
}
