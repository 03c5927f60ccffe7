//! Compiles for the guests, with Debian's compiler and libraries in place of the host's.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, slice, thread};

use anyhow::{Context, Result, bail, ensure};

use crate::cache::Cache;
use crate::kernel::{DebugKernel, Kernel, KernelChoice};

const FOR_PROGRAMS: [&str; 4] = ["gcc", "libc6-dev", "libibverbs-dev", "librdmacm-dev"];

/// Becomes gcc.
pub fn compile(extra_packages: &[String], arguments: &[OsString]) -> Result<Infallible> {
    let packages = [&FOR_PROGRAMS.map(String::from), extra_packages].concat();
    let entry = Cache::open()?.compiler("trixie", &packages)?;
    let mut gcc = Command::new(entry.join("bin/gcc"));
    gcc.arg("--sysroot").arg(entry.join("tree")).args(arguments);
    replace_lab_with(&mut gcc, &entry)
}

/// Becomes the make of the kernel's build system.
pub fn build_module(
    choice: &KernelChoice,
    folder: &Path,
    arguments: &[OsString],
) -> Result<Infallible> {
    let has_rules = ["Kbuild", "Makefile"].iter().any(|name| folder.join(name).is_file());
    ensure!(has_rules, "{} has no Kbuild file or Makefile", folder.display());
    let cache = Cache::open()?;
    let (tree, entry) = match choice {
        KernelChoice::Debian(suite) => {
            let release = Kernel::find(&cache, choice)?.release()?;
            let headers =
                format!("linux-headers-{}", release.context("the kernel has no release")?);
            let entry = cache.compiler(suite, slice::from_ref(&headers))?;
            (entry.join("tree/usr/src").join(headers), entry)
        }
        KernelChoice::Debug => DebugKernel::find(&cache).map(|it| (it.tree(), it.compiler))?,
        KernelChoice::Path(_) => {
            bail!("the lab builds modules for the kernels `old`, `stable`, `new` and `debug`")
        }
    };

    let mut make = Command::new("make");
    make.arg("-C").arg(tree);
    make.arg(format!("--jobs={}", thread::available_parallelism()?));
    make.arg(OsString::from_iter(["M=".into(), fs::canonicalize(folder)?.into_os_string()]));
    // A module's BTF is made from the kernel's own ELF file, which the headers lack.
    make.arg("CONFIG_DEBUG_INFO_BTF_MODULES=").args(arguments);
    replace_lab_with(&mut make, &entry)
}

fn replace_lab_with(command: &mut Command, entry: &Path) -> Result<Infallible> {
    let hosts_path = env::var_os("PATH").unwrap_or_default();
    let path = [entry.join("bin")].into_iter().chain(env::split_paths(&hosts_path));
    let error = command.env("PATH", env::join_paths(path)?).exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}
