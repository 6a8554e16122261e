//! `wgm init --goal NAME`.

use std::path::Path;

use crate::background::{Name, Registry};
use crate::config::goal::GOAL_FILE;
use crate::error::Result;
use crate::host::Host;
use crate::runner::goal::create_folder;
use crate::ui::Console;

/// Makes a goal's folder, and registers it under its name. `named` may be a path, whose last part is then the name.
pub fn run(named: &Path, host: &Host, console: &Console) -> Result<u8> {
    let folder = host.cwd.join(named);
    let name: Name = folder.file_name().unwrap_or(named.as_os_str()).to_string_lossy().parse()?;
    Registry::read(host)?.check_free(&name, &folder)?;
    create_folder(&folder, host)?;
    Registry::register(host, &name, &folder)?;
    let goal = named.join(GOAL_FILE);
    console.line(&format!("Made {}, with {GOAL_FILE}, STATE.md, PLAN.md and workspace/.", named.display()));
    console.line(&format!(
        "Next: write the goal in {0}. Then `wgm run {0}`, or `wgm start {name}` for the background.",
        goal.display()
    ));
    Ok(0)
}
