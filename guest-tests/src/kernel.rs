//! A guest kernel: a folder with `vmlinuz` and `lib/modules/RELEASE`.

use std::convert::Infallible;
use std::fs;
use std::path::{self, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::cache::Cache;

#[derive(Clone)]
pub enum KernelChoice {
    Stable,
    New,
    Folder(PathBuf),
}

impl FromStr for KernelChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text {
            "stable" => Self::Stable,
            "new" => Self::New,
            folder => Self::Folder(folder.into()),
        })
    }
}

pub struct Kernel {
    folder: PathBuf,
}

impl Kernel {
    pub fn find(cache: &Cache, choice: &KernelChoice) -> Result<Self> {
        let folder = match choice {
            KernelChoice::Stable => cache.kernel("trixie")?,
            KernelChoice::New => cache.kernel("trixie-backports")?,
            KernelChoice::Folder(folder) => path::absolute(folder)?,
        };
        let kernel = Self { folder };
        ensure!(
            kernel.image().is_file() && kernel.module_trees().is_dir(),
            "the kernel {} is not `stable`, `new` or a folder with vmlinuz and lib/modules",
            kernel.folder.display()
        );
        Ok(kernel)
    }

    pub fn image(&self) -> PathBuf {
        self.folder.join("vmlinuz")
    }

    /// What the guest sees as `/lib/modules`.
    pub fn module_trees(&self) -> PathBuf {
        self.folder.join("lib/modules")
    }

    pub fn headers(&self) -> Result<PathBuf> {
        let headers = self.folder.join("headers");
        ensure!(headers.is_dir(), "there is no {}", headers.display());
        Ok(headers)
    }

    /// The files of these modules and of all they need, in the order to load them.
    /// A name that has no file is taken to be built in.
    pub fn module_files(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let trees = self.module_trees();
        let releases: Vec<_> = fs::read_dir(&trees)?.collect::<Result<_, _>>()?;
        let [release] = &releases[..] else {
            bail!("{} must hold exactly one release", trees.display());
        };
        let index = release.path().join("modules.dep");
        let dependencies = fs::read_to_string(&index)
            .with_context(|| format!("cannot read {}", index.display()))?;
        let files = load_order(&dependencies, names).into_iter();
        Ok(files.map(|file| release.path().join(file)).collect())
    }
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
