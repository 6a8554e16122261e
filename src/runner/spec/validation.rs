//! Runs a manifest's checks on copies of its fixtures, alone or before a spec's loop.

use std::cell::Cell;
use std::path::Path;

use super::evaluate::run_script;
use crate::checks::validation::{self, Report, Status};
use crate::config::Settings;
use crate::config::spec::{Manifest, ManifestCheck, SpecSettings};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Event, spec};
use crate::runner::holdouts::validate;
use crate::runner::{Environment, EnvironmentSpec, Halt, Run, secrets};
use crate::sandbox::{Apart, Env, Mount, Original, Redactor, Sandbox, Scratch, Withheld};
use crate::toolchain::Caches;
use crate::ui::Console;
use crate::workspace::Project;

/// Tries a manifest's checks on its fixtures, with no lock. The inner error is the exit code of a signal that ended it.
pub async fn validate_checks(
    manifest: &Manifest,
    settings: &Settings,
    host: &Host,
    console: &Console,
) -> Result<Result<Report, u8>> {
    validation::hashes(manifest)?;
    let work = async |environment: &Environment| {
        validate::install(environment, settings, host, console).await?;
        try_fixtures(manifest, &*environment.sandbox, environment.mounts(), &secrets::redactor(settings, host), host)
            .await
    };
    let report =
        Environment::visit(EnvironmentSpec::new(settings, []), host, console, &Halt::listen(console)?, work, Err).await;
    report.map_or_else(|cause| Ok(Err(cause.exit_code())), |report| report.map(Ok))
}

/// Does the same before a spec's loop, and records the result. An error says why the checks are not validated.
pub(super) async fn in_loop(
    manifest: &Result<Manifest>,
    spec: &SpecSettings,
    run: &Run<'_>,
    host: &Host,
) -> Result<()> {
    let manifest = manifest.as_ref().map_err(Error::duplicate)?;
    let unmapped = validation::unmapped(manifest, &spec.evaluators)?;
    let hashes = validation::hashes(manifest)?;
    let (sandbox, mounts): (&dyn Sandbox, _) = if spec.evaluators_on_host {
        (&*run.context.host_sandbox, Vec::new())
    } else {
        (&*run.context.environment.sandbox, run.context.environment.mounts())
    };
    let report = try_fixtures(manifest, sandbox, mounts, &run.context.recorder.redactor, host).await?;
    if !unmapped.is_empty() {
        run.context
            .recorder
            .caveat(format!("No validated check stands for these evaluators: {}", unmapped.join(", ")))?;
    }
    run.context.recorder.record(Event::Spec(spec::Event::ChecksValidated {
        report: serde_json::to_value(&report).context(|| "cannot record the validation")?,
        inputs: serde_json::json!({"manifest": manifest.file.to_string_lossy(), "hashes": hashes}),
        unmapped,
    }))?;
    if report.outcome == Status::Validated {
        return Ok(());
    }
    Err(Error::failed(report.faults().join("\n")).hint("Strengthen the checks until `wgm validate-checks` passes."))
}

/// A copy stands at the project's path, with no network, and with the project's dependencies read-only.
async fn try_fixtures(
    manifest: &Manifest,
    sandbox: &dyn Sandbox,
    mut mounts: Vec<Mount>,
    redactor: &Redactor,
    host: &Host,
) -> Result<Report> {
    let mut env = Caches::for_scenario(&[]).1;
    env.insert("GOCACHE".into(), "/tmp/go-build".into());
    // Cargo would take the project's build for the fixture's.
    mounts.retain(|mount| {
        !mount.target.starts_with(&host.cwd) || mount.source.is_dir() && !mount.target.ends_with("target")
    });
    let scratch = Scratch::new(host)?;
    let copies = Cell::new(0);
    let run = async |fixture: &Path, check: &ManifestCheck| {
        // One is never reused, since the last check's container may still be there.
        let replica = scratch.replica(&copies.replace(copies.get() + 1).to_string())?;
        let copy = replica.folder();
        let withheld = Withheld::new(&Project::open(fixture)?, None, None);
        replica.renew(&Original::new(fixture.into(), withheld, Vec::new(), None)).await?;
        let mut seen = vec![Mount::writable(copy, &host.cwd)];
        for Mount { source, target, .. } in &mounts {
            let point = target.strip_prefix(&host.cwd).ok().map(|inside| copy.join(inside));
            if point.is_none_or(|point| !point.exists() && std::fs::create_dir_all(point).is_ok()) {
                seen.push(Mount::read_only(source, target));
            }
        }
        let session = sandbox.open_apart(Apart::Copy { image: None, mounts: seen, env: env.clone() }, true).await?;
        let outcome = run_script(&session, &check.script, Env::new(), redactor, |_| {}).await;
        // Whatever is left goes with `scratch`.
        let _ = std::fs::remove_dir_all(copy);
        outcome
    };
    validation::validate(manifest, sandbox.width(), run).await
}
