//! The man pages and shell completions, for packages.

use std::path::Path;

use anyhow::Result;
use clap::Command;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

use crate::files::output::Kind;

/// What the generators write first does not depend on the commands.
const FIXED_BYTES: usize = 10;

pub fn write(mut program: Command, folder: &Path) -> Result<()> {
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut program.clone(), "wasmnic", &mut script);
        write_file("completions", &folder.join(shell.file_name("wasmnic")), &script)?;
    }
    program = program.disable_help_subcommand(true);
    program.build();
    write_pages(&program, folder)
}

fn write_pages(command: &Command, folder: &Path) -> Result<()> {
    let (page, mut text) = (Man::new(command.clone()), Vec::new());
    page.render(&mut text)?;
    write_file("man page", &folder.join(page.get_filename()), &text)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| write_pages(command, folder))
}

fn write_file(name: &str, path: &Path, content: &[u8]) -> Result<()> {
    Kind { name, openings: &[&content[..FIXED_BYTES]] }.write(path, content)
}
