//! `wgm delete`.

use serde_json::json;

use crate::background::{Registry, Removal, State, Survey};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::ui::Console;
use crate::workspace::remove_folder;

#[derive(clap::Args)]
pub struct Args {
    /// A project's name, or its folder
    #[arg(value_name = "NAME|PATH")]
    project: String,
    /// Also remove its folder, its journals and its snapshots; this cannot be undone
    #[arg(long)]
    rm: bool,
    /// With --rm, do not ask about a folder that wgm did not make
    #[arg(long, requires = "rm")]
    yes: bool,
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let survey = Survey::take(host)?;
    let project = survey.standing(&survey.locate(Some(&args.project))?, 1);
    let (name, path) = (&project.name, &project.path);
    if project.state.is_alive() {
        return Err(
            Error::config(format!("{name} is running")).hint(format!("End it first: wgm stop {}", args.project))
        );
    }
    if !project.registered && (args.rm || project.state == State::NeverRun) {
        return Err(Error::config(format!("{} is not a registered project", path.display()))
            .hint("`wgm list` shows those that are."));
    }
    let lanes: Vec<_> = survey.started_in(path).filter(|lane| survey.registry.at(lane).is_none()).collect();
    let removal = survey.registry.at(path).filter(|_| args.rm);
    let removed = match removal.map(|(name, entry)| Removal::check(name, entry, &survey, host)).transpose()?.flatten() {
        Some(removal) => {
            let question = format!("wgm did not make {}. Remove it, with all that it holds?", path.display());
            if !(removal.was_made_by_wgm() || args.yes || console.confirm(&question)) {
                return Err(Error::config(format!("{} was not removed, since wgm did not make it", path.display()))
                    .hint("Pass --yes as well, if you want it gone with all that it holds."));
            }
            let _lock = project.store.lock()?;
            removal.carry_out()?;
            true
        }
        None => false,
    };
    for folder in lanes.into_iter().chain([path.as_path()]) {
        let store = Store::for_project(folder, host);
        // The snapshots of a folder that went missing by other means may be all that is left of it.
        if removed && folder.starts_with(path) {
            remove_folder(store.folder()).context(|| format!("cannot remove {}", store.folder().display()))?;
        }
        store.remove_nameplate();
    }
    Registry::update(host, |registry| {
        registry.projects.retain(|_, entry| entry.folder.path != *path);
        Ok(())
    })?;
    if args.json {
        console.json(&json!({ "name": name, "path": path, "removed": removed }));
    } else if removed {
        console.line(&format!("Forgot {name}, and removed {}.", path.display()));
    } else {
        console.line(&format!("Forgot {name}. No file of the project was removed."));
    }
    Ok(())
}
