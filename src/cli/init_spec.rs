//! `wgm init --spec`.

use std::path::Path;

use super::validate_checks::PlaceFlags;
use crate::checks::evaluator::rule;
use crate::checks::lint::{self, Severity};
use crate::config::Document;
use crate::config::spec::{Overrides, Spec, starter};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::runner::try_once;
use crate::toolchain::starter::Starter;
use crate::ui::{Console, Tone};
use crate::workspace::{Project, ProjectPath};

#[derive(clap::Args)]
#[group(id = "init-spec")]
#[command(next_help_heading = "Loop spec")]
pub struct Args {
    /// Write a loop spec instead, asking for what the flags leave out, and lint it
    #[arg(long)]
    pub spec: bool,
    /// Then run its checks once, and exit 1 unless they start red
    #[arg(long, requires = "spec")]
    verify: bool,
    /// The spec goes into NAME.loop.yaml [default: task]
    #[arg(long, requires = "spec")]
    name: Option<String>,
    /// What the agent is to do
    #[arg(long, value_name = "TEXT", requires = "spec", allow_hyphen_values = true)]
    requirements: Option<String>,
    /// A command that fails until that is done; repeatable [default: the project's own checks]
    #[arg(long, value_name = "CMD", requires = "spec")]
    check: Vec<String>,
    /// The agent [default: the first on PATH, else claude-agent-sdk]
    #[arg(long, value_name = "NAME", requires = "spec")]
    driver: Option<String>,
    #[command(flatten)]
    place: PlaceFlags,
}

/// Writes a loop spec from the flags and the user's answers, and lints it. Returns 2 if the lint finds an error.
pub async fn run(args: Args, dry_run: bool, host: &Host, console: &Console) -> Result<u8> {
    let project = Project::open(&host.cwd)?;
    let ask = |question: &str| console.ask(question).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let name = args.name.or_else(|| ask("A name for the task [task]: ")).unwrap_or_else(|| "task".into());
    let file = ProjectPath::new(format!("{name}.loop.yaml")).filter(|file| file.parent().is_none());
    let file = file.ok_or_else(|| {
        Error::config(format!("{name:?} cannot be part of a file's name")).hint("Use one like fix-parser.")
    })?;
    let refuse_to_overwrite = || {
        if project.exists(&file) && !dry_run {
            return Err(Error::failed(format!("{file} already exists")).hint("Edit it, or choose another --name."));
        }
        Ok(())
    };
    refuse_to_overwrite()?;
    let requirements = args.requirements.or_else(|| ask("What must the agent do? "));
    let requirements =
        requirements.ok_or_else(|| Error::config("a spec needs requirements").hint("Pass --requirements TEXT."))?;
    let mut checks = args.check;
    if checks.is_empty() {
        let own = Starter::detect(&project)?.gates;
        checks =
            ask(&format!("Which command fails until that is done? [{}] ", own.join("; "))).map_or(own, |it| vec![it]);
    }
    if checks.is_empty() {
        return Err(
            Error::config("a spec needs a check, and this project has none that wgm knows").hint("Pass --check CMD.")
        );
    }

    let text = starter(&name, &requirements, &checks, args.driver.as_deref(), host);
    let label = file.to_string();
    let path = project.absolute(&file);
    let document = Document::new(&label, &text);
    let spec = Spec::inline(&document.parse()?, &document, &path)?;
    if dry_run {
        console.stdout(text.as_bytes());
        return Ok(0);
    }
    // The questions may have been open for a long time.
    refuse_to_overwrite()?;
    project.write(&file, &text)?;
    console.line(&format!("Wrote {file}:\n\n{text}"));
    let findings = lint::spec_file(&path, &Overrides::default(), host);
    super::lint::show(Path::new(&label), &findings, console);
    if findings.iter().any(|finding| finding.severity == Severity::Error) {
        return Ok(2);
    }
    if args.verify {
        starts_red(&spec, args.place, host, console).await?;
    }
    console.line(&format!("Next: wgm run {}", shlex::try_quote(&label).unwrap_or_default()));
    Ok(0)
}

/// Runs the spec's checks once. It is an error if one cannot run, or if the spec is satisfied already.
async fn starts_red(spec: &Spec, place: PlaceFlags, host: &Host, console: &Console) -> Result<()> {
    let (host, settings) = super::run_spec::load(spec, &Overrides::default(), &place.into(), host, console)?;
    let checks = try_once(&spec.settings, &settings, &host, console).await?;
    if let Some((name, failure)) =
        checks.iter().filter(|it| it.broken).find_map(|it| Some((&it.name, it.failure.as_ref()?)))
    {
        return Err(Error::failed(format!("the spec is red for the wrong reason: `{name}` {failure}"))
            .hint("Correct that check's command, so that it can run."));
    }
    let (is_satisfied, reason) = rule::assess(&spec.settings.success, &checks);
    if is_satisfied {
        return Err(Error::failed(format!("the spec starts green, so a run would end in baseline-vacuous: {reason}"))
            .hint("Add a test that fails until the work is done."));
    }
    console.say(Tone::Good, &format!("It starts red: {reason}"));
    Ok(())
}
