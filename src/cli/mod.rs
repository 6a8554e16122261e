//! The command line. Each command has a file that parses, calls and prints.

mod background;
mod batch;
mod demo;
mod dev;
mod devcontainer;
mod diff;
mod doctor;
mod export;
mod help;
mod init;
mod init_goal;
mod init_spec;
mod lint;
mod manual;
mod migrate;
mod print_prompt;
mod report;
mod run;
mod run_file;
mod run_goal;
mod run_spec;
mod swarm;
mod tasks;
mod trust;
mod undo;
mod validate;
mod validate_checks;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::help::{COMMAND_GROUPS, CommandGroup};
use self::run_goal::in_project;
use crate::config::{self, Flags, Settings};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::sandbox::HostSandbox;
use crate::ui::Console;
use crate::workspace::Project;

/// Runs a coding agent in a loop, in a fresh container each time. Only the host decides that the work is done.
#[derive(Parser)]
#[command(
    name = "wgm",
    version,
    after_help = "With no command, wgm builds: `wgm 5 --commit` is the build command with those arguments."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the questions to settle before planning, each with a proposed answer
    Grill(Flags),
    /// Write findings and specs from the code and the requirements
    Analyze(Flags),
    /// Write the specs, the plan and the holdout scenarios
    Plan(Flags),
    /// Score from 0 to 100 how ready the plan is to be built
    Preflight(Flags),
    /// Work through the plan, one task in each iteration
    #[command(visible_alias = "loop")]
    Build(Flags),
    /// Review the current diff against the plan's acceptance criteria
    Review(Flags),
    /// Write down the reusable patterns of this project, or of the one in --source
    Extract(Flags),
    /// Run a loop spec, a batch of them, or an open-ended goal
    Run(Box<run_file::Args>),
    /// Run several builds at once, each on a branch and in a sandbox of its own
    Swarm(Box<swarm::Args>),
    /// Show the plan's tasks as the host reads them
    Tasks(tasks::Args),
    /// Find mistakes in a loop spec or a batch, without running it
    Lint(Box<lint::Args>),
    /// Prove that a spec's checks catch the faults that they should
    ValidateChecks(Box<validate_checks::Args>),
    /// Turn a feature_list.json into a features.json
    Migrate(Box<migrate::Args>),
    /// Write a feature graph's verdicts as JSON lines
    Export(Box<export::Args>),
    /// Show a run's outcome, changes, checks, cost and caveats
    Report(Box<report::Args>),
    /// Start, stop or look at a feature graph's dev server, in the sandbox
    Dev(Box<dev::Args>),
    #[command(flatten)]
    Background(background::Command),
    /// Score the holdout scenarios once, and show why each step missed
    Validate(validate::Args),
    /// Watch a scripted agent take a small project from red to green; needs no key and no registry
    Demo(demo::Args),
    /// Write a wgm.yml with this project's own checks as its gates
    Init(Box<init::Args>),
    /// Check the engine, image, mounts, agent and config, and give the fix for each fault
    Doctor(doctor::Args),
    /// Approve the project's settings that reach outside the sandbox
    Trust(trust::Args),
    /// Show what an iteration changed
    Diff(diff::Args),
    /// Put the project's files back as they were before an iteration
    Undo(undo::Args),
    /// Print the prompt that the first iteration would get
    PrintPrompt(print_prompt::Args),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man(manual::Man),
    /// Use and look after the sandbox by itself
    #[command(subcommand)]
    Devcontainer(devcontainer::Command),
}

impl Command {
    /// Returns the flags of a mode, or of `wgm run`.
    fn run_flags(&mut self) -> Option<&mut Flags> {
        use Command::*;
        match self {
            Grill(flags) | Analyze(flags) | Plan(flags) | Preflight(flags) | Build(flags) | Review(flags)
            | Extract(flags) => Some(flags),
            Run(args) => Some(&mut args.flags),
            _ => None,
        }
    }
}

/// Runs the command that the process's arguments name, prints any error, and returns the exit code.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == HostSandbox::GUEST_COMMAND) {
        return crate::guest::serve();
    }
    if arguments.get(1).is_some_and(|first| first == crate::prompt::RENDER_COMMAND) {
        return crate::prompt::serve();
    }
    let command = parse(with_default_command(arguments));
    let host = Host::detect();
    let console = Console::new(host.as_ref().ok());
    match host.and_then(|host| execute(command, &host, &console)) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            console.error(&error);
            ExitCode::from(error.exit_code())
        }
    }
}

/// Parses the command line. For a mistake, `--help` or `--version`, it prints and exits.
fn parse(arguments: Vec<OsString>) -> Command {
    let mut parser = command();
    // The groups are rendered in advance, so only a call that may print them pays for that.
    if arguments.get(1).is_some_and(|first| first == "-h" || first == "--help" || first == "help") {
        parser = help::with_groups(parser);
    }
    let mut matches = parser.get_matches_from(arguments);
    match Cli::from_arg_matches_mut(&mut matches) {
        Ok(cli) => cli.command,
        Err(error) => error.format(&mut command()).exit(),
    }
}

/// Sets up debug logging, the limit on open files and the async runtime, and then runs the command.
fn execute(command: Command, host: &Host, console: &Console) -> Result<u8> {
    if host.var("WGM_DEBUG").is_some() {
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(std::io::stderr).init();
    }
    // Each container may hold hundreds of connections, and the usual soft limit is 1,024 files or fewer.
    let files = getrlimit(Resource::Nofile);
    let wanted = files.maximum.unwrap_or(u64::MAX).min(10_240);
    if files.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..files });
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.context(|| "cannot start wgm's threads")?;
    // The command runs on this thread, so its blocking calls hold up no container's stream.
    let code = runtime.block_on(dispatch(command, host, console));
    runtime.shutdown_background();
    code
}

/// Calls the command's own function. If a run fails with an error, that goes into its `--report` file too.
async fn dispatch(mut command: Command, host: &Host, console: &Console) -> Result<u8> {
    let report = command.run_flags().and_then(|flags| report::resolve_output_paths(flags, host));
    let code = match command {
        Command::Grill(flags) => run::run(Mode::Grill, &flags, host, console).await,
        Command::Analyze(flags) => run::run(Mode::Analyze, &flags, host, console).await,
        Command::Plan(flags) => run::run(Mode::Plan, &flags, host, console).await,
        Command::Preflight(flags) => run::run(Mode::Preflight, &flags, host, console).await,
        Command::Build(flags) => run::run(Mode::Build, &flags, host, console).await,
        Command::Review(flags) => run::run(Mode::Review, &flags, host, console).await,
        Command::Extract(flags) => run::run(Mode::Extract, &flags, host, console).await,
        Command::Run(args) => run_file::run(*args, host, console).await,
        Command::Swarm(args) => swarm::run(*args, host, console).await,
        Command::Tasks(args) => tasks::run(args, host, console),
        Command::Lint(args) => lint::run(*args, host, console).await,
        Command::ValidateChecks(args) => validate_checks::run(*args, host, console).await,
        Command::Migrate(args) => migrate::run(*args, host, console).await,
        Command::Export(args) => export::run(*args, host, console).await,
        Command::Report(args) => report::run(*args, &in_project(host), console).await,
        Command::Dev(args) => dev::run(*args, host, console).await,
        Command::Background(command) => background::run(command, host, console).await,
        Command::Validate(args) => validate::run(args, host, console).await,
        Command::Demo(args) => demo::run(args, host, console).await,
        Command::Init(args) => init::run(*args, host, console).await,
        Command::Doctor(args) => doctor::run(args, host, console).await,
        Command::Trust(args) => trust::run(args, &in_project(host), console),
        Command::Diff(args) => diff::run(&args, &in_project(host), console),
        Command::Undo(args) => undo::run(&args, &in_project(host), console),
        Command::PrintPrompt(args) => print_prompt::run(args, host, console),
        Command::Completions(args) => manual::completions(&args, console),
        Command::Man(args) => manual::man(&args, console),
        Command::Devcontainer(command) => devcontainer::run(command, host, console).await,
    };
    if let Some(place) = report
        && let Err(error) = &code
    {
        report::write_error(&place, error, host);
    }
    code
}

/// Inserts `build` when the arguments name no command. A first word that is neither a number nor a flag is left for
/// clap, which suggests the command that was meant.
fn with_default_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let first = arguments.get(1).map(|first| first.to_string_lossy().into_owned());
    let is_build = first.is_none_or(|first| match &*first {
        "-h" | "--help" | "-V" | "--version" => false,
        word => word == "only" || word.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit()),
    });
    if is_build {
        arguments.insert(1.min(arguments.len()), "build".into());
    }
    arguments
}

/// Returns clap's definition of the whole command line, from which the completions, the manual and docs/cli.md are
/// made.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Loads the settings of the current folder. It asks for approval where the project's files need it, and prints the
/// warnings.
fn load(mode: Mode, flags: &Flags, host: &Host, console: &Console) -> Result<Settings> {
    let project = Project::open(&host.cwd)?;
    let loaded = config::load(mode, flags, host, &project, approval(console))?;
    Ok(print_warnings(loaded, console))
}

/// Returns the callback that asks the user to approve settings that reach outside the sandbox.
fn approval(console: &Console) -> impl FnMut(&config::Pending) -> bool {
    |pending| console.confirm(&format!("{pending}\nApprove?"))
}

/// Prints the warnings that loading gave, and returns the settings.
fn print_warnings(loaded: config::Loaded, console: &Console) -> Settings {
    for warning in &loaded.warnings {
        console.warn(warning);
    }
    loaded.settings
}
