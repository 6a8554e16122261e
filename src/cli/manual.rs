//! `wgm completions` and `wgm man`.

use std::path::PathBuf;

use clap_complete::Shell;

use crate::error::{Context, Result};
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Write a page for each command into this folder, instead of printing the first
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Prints the completion script for a shell.
pub fn completions(args: &Completions, console: &Console) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "wgm", &mut script);
    console.stdout(&script);
    Ok(0)
}

/// Prints the main manual page, or with `--out` writes a page for each command.
pub fn man(args: &Man, console: &Console) -> Result<u8> {
    if let Some(folder) = &args.out {
        let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(super::command(), folder));
        written.context(|| format!("cannot write the manual to {}", folder.display()))?;
        return Ok(0);
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(super::command()).render(&mut page).context(|| "cannot render the manual")?;
    console.stdout(&page);
    Ok(0)
}
