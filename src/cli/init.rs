//! `wgm init`.

use crate::error::{Error, Result};
use crate::host::Host;
use crate::toolchain::starter::Starter;
use crate::ui::Console;
use crate::workspace::{Project, ProjectPath};

#[derive(clap::Args)]
pub struct Args {
    /// Make the folder NAME for an open-ended goal, in place of a wgm.yml
    #[arg(long, value_name = "NAME", exclusive = true)]
    goal: Option<std::path::PathBuf>,
    /// Keep the agent from changing the tests that exist [default: ask, on a terminal]
    #[arg(long)]
    protect_tests: bool,
    /// Let the agent change them, and do not ask
    #[arg(long, conflicts_with = "protect_tests")]
    no_protect_tests: bool,
    /// Print the file, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    spec: super::init_spec::Args,
}

/// Writes a wgm.yml from the checks that the project has, and never overwrites one. `--spec` and `--goal` are handed to
/// their own modules.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    if args.spec.spec {
        return super::init_spec::run(args.spec, args.dry_run, host, console).await;
    }
    if let Some(name) = &args.goal {
        return super::init_goal::run(name, host, console);
    }
    let project = Project::open(&host.cwd)?;
    let file = ProjectPath::fixed("wgm.yml");
    let refuse_to_overwrite = || {
        if project.exists(&file) {
            return Err(Error::failed(format!("{file} already exists"))
                .hint("Edit it. `wgm init --dry-run` prints what wgm would write today."));
        }
        Ok(())
    };
    let mut starter = Starter::detect(&project)?;
    if project.exists(&ProjectPath::fixed(".wgm/gates.yml")) {
        console.warn("the gates in .wgm/gates.yml stay in force, so wgm.yml lists none");
        starter.gates.clear();
    } else if starter.gates.is_empty() {
        console.warn("found no checks to use as gates; until wgm.yml lists some, no run can end in `success`");
    }
    if args.dry_run {
        console.stdout(starter.render(args.protect_tests)?.as_bytes());
        return Ok(0);
    }
    refuse_to_overwrite()?;
    let undecided = !args.protect_tests && !args.no_protect_tests && !starter.tests.is_empty();
    let question = || format!("Keep the agent from changing the tests that exist ({})?", starter.tests.join(", "));
    let protect = args.protect_tests || (undecided && console.confirm(&question()));
    let text = starter.render(protect)?;
    // The question may have been open for a long time.
    refuse_to_overwrite()?;
    project.write(&file, &text)?;
    console.line(&format!("Wrote {file}:\n\n{text}"));
    if undecided && !protect {
        console.line(
            "The agent may change your tests. To prevent that, list them under `protect`, as --protect-tests does.",
        );
    }
    console.line("Next: wgm plan --request \"what you want\", and then wgm build.");
    Ok(0)
}
