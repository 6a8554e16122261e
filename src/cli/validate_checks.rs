//! `wgm validate-checks`.

use std::path::PathBuf;

use crate::checks::evaluator::add_toolchains;
use crate::checks::validation::{Report, Status};
use crate::config::spec::Manifest;
use crate::config::{Flags, Location, SandboxFlags, TrustFlags};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::report::Outlet;
use crate::runner::validate_checks;
use crate::ui::{Console, Tone};
use crate::workspace::Project;

#[derive(clap::Args)]
pub struct Args {
    /// X.checks.yaml
    file: PathBuf,
    /// Write the result there, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: PlaceFlags,
}

/// For a command that runs a project's checks and no agent.
#[derive(Clone, clap::Args)]
pub struct PlaceFlags {
    #[command(flatten)]
    sandbox: SandboxFlags,
    /// Run the checks on this machine, with all your access [env: WGM_DEVCONTAINER=0]
    #[arg(long, help_heading = "Sandbox")]
    no_devcontainer: bool,
    #[command(flatten)]
    trust: TrustFlags,
}

impl From<PlaceFlags> for Flags {
    fn from(PlaceFlags { sandbox, no_devcontainer, trust }: PlaceFlags) -> Self {
        let mut flags = Self { sandbox, trust, ..Self::default() };
        flags.run.no_devcontainer = no_devcontainer;
        flags
    }
}

/// Runs a manifest's checks against its faults, and prints the result. Exit 1 means gaps, so every error exits 2.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    validate(args, host, console).await.map_err(Error::into_config)
}

async fn validate(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let manifest = Manifest::open(&args.file, host)?;
    let mut settings =
        super::print_warnings(manifest.load(&args.place.into(), host, super::approval(console))?, console);
    let scripts = manifest.checks.iter().map(|check| &check.script);
    add_toolchains(scripts, &mut settings.sandbox, &Project::open(&host.cwd)?)?;
    let report = match validate_checks(&manifest, &settings, host, console).await? {
        Ok(report) => report,
        Err(signalled) => return Ok(signalled),
    };
    let json = serde_json::to_value(&report).context(|| "cannot describe the result")?;
    if args.json {
        console.json(&json)
    } else {
        show(&report, console)
    }
    if let Some(path) = args.report {
        let text = format!("{json:#}\n");
        Outlet::open(&Location::new(&host.cwd, &path), "the report", "", host)?.write(text.as_bytes())?;
    }
    Ok(report.exit_code())
}

fn show(report: &Report, console: &Console) {
    let tone = |status| if status == Status::Validated { Tone::Good } else { Tone::Bad };
    for claim in &report.claims {
        console
            .say(tone(claim.status), &format!("{:<9}  {}: {}", claim.status.to_string(), claim.id, claim.description));
    }
    for fault in report.faults() {
        console.line(&fault);
    }
    for (label, texts) in [("Assumed", &report.assumptions), ("Not covered", &report.gaps)] {
        for text in texts {
            console.say(Tone::Quiet, &format!("{label}: {text}"));
        }
    }
    console.say(tone(report.outcome), &format!("outcome: {}", report.outcome));
}
