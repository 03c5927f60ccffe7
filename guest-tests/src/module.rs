//! The rebuilt modules of `--module`, and which guest gets which.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, ObjectSection};

use crate::kernel::Kernel;

#[derive(Clone)]
pub struct ModuleChoice {
    pub guest: Option<u8>,
    pub file: PathBuf,
}

impl FromStr for ModuleChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let numbered =
            text.split_once(':').and_then(|(guest, file)| Some((guest.parse().ok()?, file)));
        Ok(Self { guest: numbered.map(|it| it.0), file: numbered.map_or(text, |it| it.1).into() })
    }
}

#[derive(Clone)]
pub struct Module {
    pub file: PathBuf,
    /// The kernel's name for it, whatever the file is called.
    pub name: String,
    /// Of the kernel that it was built for.
    release: String,
}

impl Module {
    fn read(file: &Path) -> Result<Self> {
        ensure!(file.extension().is_some_and(|ending| ending == "ko"), "it is not a .ko file");
        ensure!(file.metadata()?.is_file(), "it is not a file");
        let bytes = fs::read(file)?;
        let elf = ElfFile64::<Endianness>::parse(&*bytes).context("it is not a whole module")?;
        ensure!(elf.architecture() == Architecture::X86_64, "it is not built for x86-64");
        let facts = elf.section_by_name(".modinfo").context("it is not a kernel module")?;
        let facts = String::from_utf8_lossy(facts.data()?);
        let first_word = |key: &str| {
            let value =
                facts.split('\0').find_map(|fact| fact.strip_prefix(key)?.strip_prefix('='));
            let word = value.and_then(|value| value.split_whitespace().next());
            word.map(str::to_owned).with_context(|| format!("it has no {key}"))
        };
        let name = first_word("name")?;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_plain, "{name:?} is not the name of a module");
        Ok(Self { file: file.into(), name, release: first_word("vermagic")? })
    }

    pub fn file_name(&self) -> &OsStr {
        self.file.file_name().unwrap_or_default()
    }

    pub fn replaces(&self, stock: &Path) -> bool {
        let file_name = stock.file_name().unwrap_or_default().to_string_lossy();
        file_name.split_once(".ko").is_some_and(|(name, _)| name.replace('-', "_") == self.name)
    }

    /// Within one series symbol versions may let it load, so there the guest's kernel decides.
    pub fn check_fits(&self, kernel: &Kernel) -> Result<()> {
        let Some(release) = kernel.release()? else { return Ok(()) };
        ensure!(
            series(&release) == series(&self.release),
            "the module {} is built for Linux {}, and its guest runs {release}",
            self.file.display(),
            self.release
        );
        Ok(())
    }
}

fn series(release: &str) -> Vec<&str> {
    release.split(|c: char| !c.is_ascii_digit()).take(2).collect()
}

/// The modules of each guest. One that names its guest goes before one for all.
pub fn assign(choices: &[ModuleChoice], guests: u8) -> Result<Vec<Vec<Module>>> {
    let mut assigned = vec![Vec::<(&ModuleChoice, Module)>::new(); guests.into()];
    let (for_one, for_all): (Vec<_>, Vec<_>) = choices.iter().partition(|it| it.guest.is_some());
    for choice in for_one.into_iter().chain(for_all) {
        let refusal = || format!("cannot use the module {}", choice.file.display());
        if let Some(guest) = choice.guest.filter(|&guest| guest >= guests) {
            bail!("{}: there is no guest {guest}, as they count from 0", refusal());
        }
        let module = Module::read(&choice.file).with_context(refusal)?;
        let mut is_used = false;
        for (guest, modules) in (0..guests).zip(&mut assigned) {
            if choice.guest.is_some_and(|chosen| chosen != guest) {
                continue;
            }
            let clashes =
                |it: &Module| it.name == module.name || it.file_name() == module.file_name();
            match modules.iter().find(|(_, other)| clashes(other)) {
                None => {
                    modules.push((choice, module.clone()));
                    is_used = true;
                }
                Some((rival, other))
                    if rival.guest != choice.guest && other.name == module.name => {}
                Some((rival, _)) => bail!("{}: {} has its name", refusal(), rival.file.display()),
            }
        }
        ensure!(is_used, "{}: every guest has its own {}", refusal(), module.name);
    }
    Ok(assigned.into_iter().map(|modules| modules.into_iter().map(|it| it.1).collect()).collect())
}
