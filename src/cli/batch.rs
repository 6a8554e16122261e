//! `wgm run X.batch.yaml`.

use std::num::NonZeroUsize;

use serde_json::json;

use super::run_file::Args;
use crate::config::batch::{Batch, Item};
use crate::config::{Flags, Settings};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::runner::Agents;
use crate::runner::lanes::batch::{self, BatchLimits, Counts, ItemReport, Ready, Report, Status};
use crate::runner::lanes::named_for;
use crate::ui::{Console, Tone, spent};

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Batch")]
pub struct BatchFlags {
    /// The most items at once [default: the batch's `concurrency`]
    #[arg(short, long, visible_alias = "concurrency", value_name = "N", value_parser = super::swarm::parse_lane_count)]
    jobs: Option<NonZeroUsize>,
    /// Print the batch's report as JSON, and the progress on standard error
    #[arg(long)]
    json: bool,
}

/// Loads and checks every item of a batch, runs them, and prints the batch's report.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let mut batch = Batch::open(&args.file, host)?;
    batch.concurrency = args.batch.jobs.unwrap_or(batch.concurrency);
    for warning in &batch.warnings {
        console.warn(warning);
    }
    let mut loaded = Vec::new();
    for (number, item) in (1..).zip(&batch.items) {
        loaded.push(load(number, item, &args, host, console).context(|| format!("in the item {}", item.name))?);
    }
    if args.flags.run.dry_run {
        show_dry_run(&batch, &loaded, args.batch.json, console);
        return Ok(0);
    }
    let console = &super::swarm::with_transcript(&args.flags, host, console);
    let progress = &super::swarm::progress_console(args.batch.json, console);
    let mut ready = Vec::new();
    for (item, loaded) in batch.items.iter().zip(loaded) {
        ready.push(match loaded {
            Ok((host, settings)) => {
                let readied = get_ready(host, settings, &args.flags, progress).await;
                Ok(readied.context(|| format!("in the item {}", item.name))?)
            }
            Err(error) => Err(error),
        });
    }
    let report = batch::run(&batch, ready, &args.flags, host, progress).await?;
    if args.batch.json {
        console.json(&json!(report));
    } else {
        print_report(&report, console);
    }
    Ok(report.exit_code)
}

/// Loads the settings of the item with this number, counted from 1, and the host as its run sees it. The inner error is
/// that of a spec which cannot be read, and fails only its own item.
pub(super) fn load(
    number: usize,
    item: &Item,
    args: &Args,
    host: &Host,
    console: &Console,
) -> Result<Result<(Host, Settings)>> {
    let spec = match &item.spec {
        Ok(spec) => spec,
        Err(error) => {
            console.warn(&format!("the item {} cannot run: {error}", item.name));
            return Ok(Err(error.duplicate()));
        }
    };
    let mut flags = args.flags.clone();
    flags.run.report = None;
    let batch_limits = BatchLimits::take(&mut flags);
    for file in [&mut flags.run.trace, &mut flags.run.otlp.otlp_file].into_iter().flatten() {
        file.set_file_name(named_for(&number.to_string(), file));
    }
    let (host, mut settings) =
        super::run_spec::load(spec, &args.spec.clone().or(&item.overrides), &flags, host, console)?;
    batch_limits.cap(&mut settings.limits);
    Ok(Ok((host, settings)))
}

async fn get_ready(host: Host, settings: Settings, flags: &Flags, console: &Console) -> Result<Ready> {
    let agents = Agents::resolve(&settings, &host)?;
    Agents::check_ceilings(Some(&agents), &settings)?;
    super::run::get_ready(&agents, &settings, flags, &host, console).await?;
    Ok(Ready { host, settings, agents })
}

fn show_dry_run(batch: &Batch, loaded: &[Result<(Host, Settings)>], json: bool, console: &Console) {
    let Batch { name, concurrency, continue_on_error, .. } = batch;
    let items = batch.items.iter().zip(loaded).map(|(item, loaded)| {
        let needs: Vec<_> = item.needs.iter().map(|need| &*batch.items[*need].name).collect();
        let (workspace, limit) = match loaded {
            Ok((host, settings)) => (Some(host.cwd.display().to_string()), settings.limits.max_iterations),
            Err(_) => (None, None),
        };
        (&item.name, needs, workspace, limit.map_or(0, u64::from))
    });
    if json {
        let item = |(name, needs, workspace, limit)| json!({"name": name, "needs": needs, "workspace": workspace, "maxIterations": limit});
        let items: Vec<_> = items.map(item).collect();
        return console.json(
            &json!({"name": name, "concurrency": concurrency, "continueOnError": continue_on_error, "items": items}),
        );
    }
    console.line(&format!("concurrency={concurrency} continue_on_error={}", u8::from(*continue_on_error)));
    for (name, needs, workspace, limit) in items {
        let needs = needs.join(",");
        let workspace = workspace.unwrap_or_default();
        console.line(&format!("item={name} needs={needs} max_iterations={limit} workspace={workspace}"));
    }
}

fn print_report(report: &Report, console: &Console) {
    let width = report.items.iter().map(|item| item.name.chars().count()).fold("item".len(), usize::max).min(60);
    console.say(Tone::Heading, &format!("\n{:width$}  status      time  reason", "item"));
    for ItemReport { name, status, reason, duration_ms, .. } in &report.items {
        let tone = if *status == Status::Success { Tone::Normal } else { Tone::Bad };
        let status = status.to_string();
        let time = *duration_ms as f64 / 1000.0;
        let reason = reason.lines().next().unwrap_or_default();
        console.say(tone, &format!("{name:width$}  {status:7}  {time:>6.1}s  {reason}"));
    }
    if !report.total_usage.usage.is_nothing() {
        console.line(&format!("Spent by the agents: {}", spent(report.total_usage.usage)));
    }
    let Counts { success, failed, skipped, error, .. } = report.counts;
    console.line(&format!("items: {success} success, {failed} failed, {skipped} skipped, {error} error"));
    console.say(if report.success { Tone::Good } else { Tone::Bad }, &format!("outcome: {}", report.outcome));
}
