//! The stock drivers that Debian does not build for x86-64. The lab builds them, unmodified.

use std::path::PathBuf;
use std::slice;

use anyhow::{Context, Result, bail};

use crate::cache::Cache;
use crate::kernel::{Kernel, KernelChoice};

/// `recipes/driver-sources.sh` says which drivers each needs.
pub const DEVICES: [&str; 2] = ["efa", "hns"];

/// The kernel, with the drivers for these devices among its modules if it is one of Debian's.
pub fn kernel_for(cache: &Cache, choice: &KernelChoice, devices: &[String]) -> Result<Kernel> {
    let mut kernel = Kernel::find(cache, choice)?;
    let wanted = Vec::from_iter(DEVICES.into_iter().filter(|it| devices.iter().any(|of| of == it)));
    if let (KernelChoice::Debian(suite), [_, ..]) = (choice, &wanted[..]) {
        let release = release(&kernel)?;
        let compiler =
            cache.compiler(suite, slice::from_ref(&format!("linux-headers-{release}")))?;
        let parts = [cache.kernel(suite)?, compiler, cache.driver_sources(suite, &release)?];
        kernel.modules = Some(cache.drivers(&wanted, &parts)?.join("lib/modules").join(release));
    }
    Ok(kernel)
}

/// The folder that has their sources in `drivers/`, and a Kbuild file.
pub fn sources(cache: &Cache, choice: &KernelChoice) -> Result<PathBuf> {
    let KernelChoice::Debian(suite) = choice else {
        bail!("the lab has sources for the kernels `old`, `stable` and `new`");
    };
    cache.driver_sources(suite, &release(&Kernel::find(cache, choice)?)?)
}

fn release(kernel: &Kernel) -> Result<String> {
    kernel.release()?.context("the kernel has no release")
}
