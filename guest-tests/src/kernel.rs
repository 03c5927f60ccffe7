//! A guest kernel: an image, and the folder of its modules.

use std::convert::Infallible;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use tempfile::TempDir;

use crate::cache::Cache;
use crate::process;

const IMAGE_IN_BUILD_TREE: &str = "arch/x86/boot/bzImage";

const HEADER_BASE: usize = 0x200;
const HEADER_MAGIC_AT: usize = 0x202;
const VERSION_OFFSET_AT: usize = 0x20e;

#[derive(Clone)]
pub enum KernelChoice {
    /// Of this suite.
    Debian(&'static str),
    /// Built here from the source of `stable`.
    Debug,
    Path(PathBuf),
}

impl FromStr for KernelChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text {
            "old" => Self::Debian("bookworm"),
            "stable" => Self::Debian("trixie"),
            "new" => Self::Debian("trixie-backports"),
            "debug" => Self::Debug,
            path => Self::Path(path.into()),
        })
    }
}

pub struct Kernel {
    pub image: PathBuf,
    /// The folder with `modules.dep`, unless everything is built in.
    pub modules: Option<PathBuf>,
    pub is_debian: bool,
    _installed: Option<TempDir>,
}

impl Kernel {
    pub fn find(cache: &Cache, choice: &KernelChoice) -> Result<Self> {
        let path = match choice {
            KernelChoice::Debian(suite) => cache.kernel(suite)?,
            KernelChoice::Debug => DebugKernel::find(cache)?.entry,
            KernelChoice::Path(path) => path::absolute(path)?,
        };
        if path.join("vmlinuz").is_file() {
            Ok(Self {
                image: path.join("vmlinuz"),
                modules: only_release(&path)?,
                is_debian: !matches!(choice, KernelChoice::Path(_)),
                _installed: None,
            })
        } else if path.join(IMAGE_IN_BUILD_TREE).is_file() {
            Self::from_build_tree(&path)
        } else if path.is_file() {
            Self::from_image(path)
        } else {
            bail!(
                "the kernel {} is not `old`, `stable`, `new`, `debug`, an image, a built tree or a folder with vmlinuz",
                path.display()
            )
        }
    }

    fn from_build_tree(tree: &Path) -> Result<Self> {
        let installed = TempDir::with_prefix("wasmnic-modules-")?;
        if tree.join("modules.order").exists() {
            let mut make = Command::new("make");
            make.arg("-C").arg(tree).args(["--silent", "modules_install"]);
            process::output(make.env("INSTALL_MOD_PATH", installed.path()))?;
        }
        let modules = only_release(installed.path())?;
        Ok(Self {
            image: tree.join(IMAGE_IN_BUILD_TREE),
            modules,
            is_debian: false,
            _installed: Some(installed),
        })
    }

    /// `ROOT/boot/vmlinuz-RELEASE` has its modules in `ROOT/lib/modules/RELEASE`.
    fn from_image(image: PathBuf) -> Result<Self> {
        let name = image.file_name().unwrap_or_default().to_string_lossy();
        let installed = name
            .strip_prefix("vmlinuz-")
            .map(|release| image.with_file_name("../lib/modules").join(release));
        let modules = match installed.filter(|folder| folder.is_dir()) {
            None => only_release(&image.with_file_name(""))?,
            installed => installed,
        };
        Ok(Self { image, modules, is_debian: false, _installed: None })
    }

    /// What `uname -r` will say, if the image has the header of x86's boot protocol.
    pub fn release(&self) -> Result<Option<String>> {
        let image = fs::read(&self.image)?;
        let find = || {
            image.get(HEADER_MAGIC_AT..)?.starts_with(b"HdrS").then_some(())?;
            let offset = u16::from_le_bytes(*image.get(VERSION_OFFSET_AT..)?.first_chunk()?);
            let version = image.get(HEADER_BASE + usize::from(offset)..)?;
            str::from_utf8(version.split(|&byte| byte == b' ').next()?).ok()
        };
        Ok(find().map(str::to_owned))
    }

    pub fn headers(&self) -> Result<PathBuf> {
        let headers = self.image.with_file_name("headers");
        ensure!(headers.is_dir(), "there is no {}", headers.display());
        Ok(headers)
    }

    /// The files of these modules and of all they need, in the order to load them.
    /// A name that has no file is taken to be built in.
    pub fn module_files(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let Some(folder) = &self.modules else { return Ok(Vec::new()) };
        let index = folder.join("modules.dep");
        let dependencies = fs::read_to_string(&index)
            .with_context(|| format!("cannot read {}", index.display()))?;
        Ok(load_order(&dependencies, names).into_iter().map(|file| folder.join(file)).collect())
    }
}

/// The kernel with the checkers of `configs/debug-kernel.config`.
pub struct DebugKernel {
    entry: PathBuf,
    /// The cache's entry.
    pub compiler: PathBuf,
}

impl DebugKernel {
    /// In a path that the compiler has noted, what is below the tree comes after this.
    pub const BUILT_IN: &str = ".partial/tree/";

    pub fn find(cache: &Cache) -> Result<Self> {
        let config = concat!(
            include_str!("../../configs/guest-kernel.config"),
            include_str!("../../configs/debug-kernel.config")
        );
        let stable = Kernel::find(cache, &KernelChoice::Debian("trixie"))?;
        let release = stable.release()?.context("the kernel has no release")?;
        let compiler = cache.compiler("trixie", &["gcc".into()])?;
        Ok(Self { entry: cache.debug_kernel(&release, &compiler, config)?, compiler })
    }

    /// It has the NIC drivers' sources, and all modules with their line numbers.
    pub fn tree(&self) -> PathBuf {
        self.entry.join("tree")
    }

    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.compiler.join("bin").join(name))
    }
}

fn only_release(root: &Path) -> Result<Option<PathBuf>> {
    let trees = root.join("lib/modules");
    if !trees.exists() {
        return Ok(None);
    }
    let releases: Vec<_> = fs::read_dir(&trees)?.collect::<Result<_, _>>()?;
    let [release] = &releases[..] else {
        bail!("{} must hold exactly one release", trees.display())
    };
    Ok(Some(release.path()))
}

/// Each line of `modules.dep` names a module and then everything below it, the deepest last.
fn load_order<'a>(modules_dep: &'a str, names: &[&str]) -> Vec<&'a str> {
    let mut order = Vec::new();
    for name in names {
        let file_name = format!("/{name}.ko");
        let Some((module, needs)) = modules_dep
            .lines()
            .filter_map(|line| line.split_once(':'))
            .find(|(module, _)| module.contains(&file_name))
        else {
            continue;
        };
        for file in needs.split_whitespace().rev().chain([module]) {
            if !order.contains(&file) {
                order.push(file);
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::load_order;

    #[test]
    fn modules_load_once_and_after_what_they_need() {
        let modules_dep = "k/ab.ko:\nk/b.ko.xz: k/mid.ko k/low.ko\nk/c.ko: k/low.ko\n";
        assert_eq!(
            load_order(modules_dep, &["b", "built_in", "c"]),
            ["k/low.ko", "k/mid.ko", "k/b.ko.xz", "k/c.ko"]
        );
    }
}
