//! `wgm start` and `wgm restart`.

use serde_json::json;

use super::merge::merge;
use super::{Target, arguments, vetting};
use crate::background::{self, ControlSignal, Folder, Launch, ProjectIndex, ProjectStatus, Start, Whereabouts};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Those of a foreground run, which `restart` adds to the last ones [default: the last ones, else `run GOAL.md` where there is one, else `build`]
    #[arg(last = true, value_name = "ARGUMENTS")]
    arguments: Vec<String>,
}

/// Starts a run in the background, and returns once it is under way or has ended. With `restart`, it first suspends the
/// run that is going, and adds the new arguments to that run's.
pub async fn run(args: Args, restart: bool, host: &Host, console: &Console) -> Result<u8> {
    let project_index = ProjectIndex::take(host)?;
    let located = project_index.locate(args.target.project.as_deref());
    let path =
        located.map_err(|error| error.hint("A run's own arguments go after `--`, as in `wgm start -- build 5`."))?;
    let project_status = project_index.project_status(&path, 1);
    let folder = folder(&project_status)?;
    // What was approved for one folder, such as --trust, does not pass to another that has taken its place.
    let last = if project_status.folder == Whereabouts::Replaced {
        None
    } else {
        project_index.registry.find(&folder).and_then(|(_, entry)| entry.launch.clone())
    };
    let launch = match last {
        Some(last) if args.arguments.is_empty() => last,
        Some(last) if restart => Launch { arguments: merge(&last.arguments, &args.arguments), ..last },
        _ => Launch { arguments: args.arguments, ..Launch::default() },
    };
    let (arguments, fresh) = arguments::check(launch.arguments, path.join("GOAL.md").is_file())?;
    let launch = Launch { arguments, ..launch }.with_current_variables(host)?;

    if restart && project_status.state.is_alive() {
        suspend(&project_status, &launch, host, console).await?;
    }
    let start = background::start(folder, &launch, fresh, host, |printed| console.stderr(printed)).await?;
    let project_status = ProjectIndex::take(host)?.project_status(&path, 1);
    let name = &project_status.name;
    if args.target.json {
        console.json(&json!(project_status));
    } else if matches!(start, Start::UnderWay) {
        console.line(&format!("Started {name} in the background: {launch}"));
        console.line(&format!("Follow it with `wgm watch` or `wgm logs -f {name}`. End it with `wgm stop {name}`."));
    }
    if matches!(start, Start::UnderWay) && project_status.lacks_a_ceiling() {
        console.warn(&format!(
            "no ceiling is set on cost, tokens, time or iterations. To add one: wgm restart {name} -- --max-cost 20"
        ));
    }
    Ok(if let Start::EndedEarly { exit_code } = start { exit_code } else { 0 })
}

/// Cuts the run off, once it is clear that `launch` can take it up.
async fn suspend(project_status: &ProjectStatus, launch: &Launch, host: &Host, console: &Console) -> Result<()> {
    if !project_status.is_in_background() {
        return Err(Error::config(format!("{} is running in the foreground", project_status.name))
            .hint("End it with `wgm stop`, then use `wgm start`."));
    }
    let checked = vetting::check(launch, &project_status.path, host, console).await;
    checked.map_err(|error| error.hint(format!("{} goes on as it was.", project_status.name)))?;
    project_status.tell(ControlSignal::Suspend, host)?;
    background::wait_until_ended(project_status).await;
    Ok(())
}

/// Returns the project's folder, or an error that says how to go on if it has moved or is missing.
fn folder(ProjectStatus { name, path, folder, registered, .. }: &ProjectStatus) -> Result<Folder> {
    match folder {
        Whereabouts::Moved { to } if !path.exists() => {
            Err(Error::config(format!("{name} has moved to {}", to.display()))
                .hint("Start it once by its new path, and it keeps its name."))
        }
        Whereabouts::Missing if *registered => {
            Err(Error::config(format!("{name} has been moved or deleted: there is no {}", path.display()))
                .hint(format!("Start it by its new path, or forget it with `wgm delete {name}`.")))
        }
        _ => Folder::at(path),
    }
}
