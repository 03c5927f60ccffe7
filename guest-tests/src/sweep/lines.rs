//! The source lines of a finding, which only the debug kernel knows.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::finding::{self, Frame};
use crate::kernel::DebugKernel;
use crate::process;

/// Such as `name at folder/file.c:12`, with the functions that are inlined there.
pub fn of_finding(kernel: &DebugKernel, console: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for frame in finding::in_console(console).into_iter().flat_map(|finding| finding.frames) {
        let Some(file) = object_file(kernel, &frame)? else { continue };
        let mut script = Command::new(kernel.tree().join("scripts/faddr2line"));
        script.env("CROSS_COMPILE", kernel.compiler.join("bin/x86_64-linux-gnu-"));
        // A rebuilt module has other addresses.
        let text = process::output(script.arg(file).arg(frame.address)).unwrap_or_default();
        let places = text.lines().filter_map(|line| line.trim().split_once(" at "));
        lines.extend(places.map(|(function, path)| {
            format!("{function} at {}", path.rsplit(DebugKernel::BUILT_IN).next().unwrap_or(path))
        }));
    }
    Ok(lines)
}

fn object_file(kernel: &DebugKernel, frame: &Frame) -> Result<Option<PathBuf>> {
    let Some(module) = frame.module else { return Ok(Some(kernel.tree().join("vmlinux"))) };
    let (ending, list) =
        (format!("/{module}.o"), fs::read_to_string(kernel.tree().join("modules.order"))?);
    let object = list.lines().find(|line| line.replace('-', "_").ends_with(&ending));
    Ok(object.map(|object| kernel.tree().join(object).with_extension("ko")))
}
