//! The initramfs: busybox, and the modules that reach the root disk and the host's folders.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use cpio::NewcBuilder;
use cpio::newc::ModeFileType::{Directory, Regular};

use crate::kernel::Kernel;
use crate::module::Module;

/// ext4 asks the crypto API for CRC32C by name, so `modules.dep` does not show that need.
const BOOT_MODULES: [&str; 7] =
    ["virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic", "ext4", "9pnet_virtio", "9p"];

pub const INIT: &str = include_str!("guest/initramfs-init");

/// Whether one of the rebuilt modules is needed to boot.
pub fn has_any(kernel: &Kernel, rebuilt: &[Module]) -> bool {
    let stock = kernel.module_files(&BOOT_MODULES).unwrap_or_default();
    rebuilt.iter().any(|module| stock.iter().any(|file| module.replaces(file)))
}

pub fn write(
    destination: &Path,
    busybox: &Path,
    kernel: &Kernel,
    rebuilt: &[Module],
    template_script: Option<&str>,
) -> Result<()> {
    let read =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let entry = |name: &str, kind, content: Vec<u8>| {
        let header = NewcBuilder::new(name).mode(0o755).set_mode_file_type(kind);
        (header, Cursor::new(content))
    };

    let mut entries = vec![
        entry("dev", Directory, Vec::new()),
        entry("host", Directory, Vec::new()),
        entry("root", Directory, Vec::new()),
        entry("modules", Directory, Vec::new()),
        entry("init", Regular, INIT.into()),
        entry("busybox", Regular, read(busybox)?),
    ];
    entries.extend(template_script.map(|script| entry("template", Regular, script.into())));
    for (position, module) in kernel.module_files(&BOOT_MODULES)?.iter().enumerate() {
        let file_name = module.file_name().unwrap_or_default().display();
        let name = format!("modules/{position:02}-{file_name}");
        let file = rebuilt.iter().find(|it| it.replaces(module)).map_or(module, |it| &it.file);
        entries.push(entry(&name, Regular, read(file)?));
    }
    cpio::write_cpio(entries.into_iter(), File::create(destination)?)?;
    Ok(())
}
