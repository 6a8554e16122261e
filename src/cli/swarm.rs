//! `wgm swarm`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde_json::json;

use crate::config::{Count, Flags, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Cost, Mode, Store, Transcript};
use crate::runner::Agents;
use crate::runner::lanes::MAX_LANES;
use crate::runner::lanes::swarm::{Row, Status, Summary, Swarm, SwarmRequest, Work};
use crate::ui::{Console, Tone, spent};
use crate::workspace::worktree::WORKTREES;

#[derive(clap::Args)]
#[group(id = "work", args = ["tasks", "count"], required = true, multiple = false)]
pub struct Args {
    /// One lane for each line of this file that is not blank or a # comment
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// This many identical lanes
    #[arg(short = 'n', long, value_name = "N", value_parser = lanes, allow_negative_numbers = true)]
    count: Option<NonZeroUsize>,
    /// The most lanes at once
    #[arg(short, long, value_name = "N", value_parser = lanes, allow_negative_numbers = true, default_value = "32")]
    jobs: NonZeroUsize,
    /// The most iterations of each lane; 0 is unlimited [default: 0]
    #[arg(id = "lane_iterations", long = "max-iterations", value_name = "N", allow_negative_numbers = true)]
    max_iterations: Option<Count>,
    /// Lane N works on the branch PREFIX/N
    #[arg(long, default_value = "wgm/swarm")]
    prefix: String,
    /// The folder for the lanes' worktrees
    #[arg(long, value_name = "DIR", default_value = WORKTREES)]
    worktree_dir: PathBuf,
    /// Afterwards, merge each finished lane whose result passes the gates and lowers no holdout score
    #[arg(long)]
    merge: bool,
    /// Afterwards, remove each worktree that has no uncommitted work; its branch, notes and ignored output stay
    #[arg(long)]
    cleanup: bool,
    /// Print the summary as JSON, and the progress on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn lanes(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_LANES);
    count.ok_or_else(|| format!("expected a positive integer up to {MAX_LANES}"))
}

/// JSON has standard output to itself.
pub(super) fn progress(json: bool, console: &Console) -> Console {
    if json && !console.is_unattended { Console::to(std::io::stderr) } else { console.clone() }
}

impl Args {
    /// What the swarm is to do, and the flags of each lane.
    fn into_order(self) -> (SwarmRequest, Flags) {
        let Self { tasks, count, jobs, max_iterations, prefix, worktree_dir, merge, cleanup, mut flags, .. } = self;
        flags.iterations = max_iterations.or(flags.iterations);
        flags.run.commit = true;
        let work = tasks.map_or(Work::Count(count.map_or(1, NonZeroUsize::get)), Work::Tasks);
        (SwarmRequest { work, jobs, prefix, worktree_dir, merge, cleanup }, flags)
    }
}

/// Checks the swarm's own arguments without taking the project's lock, and returns the flags of each lane.
pub(super) fn check(args: Args, host: &Host, console: &Console) -> Result<Flags> {
    let (request, flags) = args.into_order();
    Swarm::open(&request, true, host, console)?;
    Ok(flags)
}

pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let json = args.json;
    let (request, flags) = args.into_order();
    let console = &for_logs(&flags, host, console);
    let progress = &progress(json, console);

    let swarm = Swarm::open(&request, flags.run.dry_run, host, progress)?;
    let settings = super::load(Mode::Build, &flags, host, console)?;
    let agents = Agents::resolve(&settings, host);
    if settings.dry_run {
        show(&swarm, &request, &settings, json, console)?;
        return super::run::show(&settings, agents, host, progress).await.map(|()| 0);
    }
    let agents = agents?;
    super::run::get_ready(&agents, &settings, &flags, host, progress).await?;
    let summary = swarm.run(&settings, &agents).await?;
    if json {
        console.json(&json!(summary));
    } else {
        print(&summary, console);
    }
    Ok(summary.exit_code)
}

fn show(swarm: &Swarm, request: &SwarmRequest, settings: &Settings, json: bool, console: &Console) -> Result<()> {
    let (SwarmRequest { jobs, merge, cleanup, .. }, obstacles) = (request, swarm.obstacles(settings)?);
    let lanes = swarm.streams.iter().zip(obstacles);
    if json {
        let lanes = lanes.map(|(stream, obstacle)| {
            let mut lane = json!(stream);
            lane["skipped_because"] = json!(obstacle);
            lane
        });
        console.json(&json!({"lanes": Vec::from_iter(lanes), "jobs": jobs, "merge": merge, "cleanup": cleanup}));
        return Ok(());
    }
    let [merge, cleanup] = [*merge, *cleanup].map(u8::from);
    console.line(&format!("streams={} jobs={jobs} merge={merge} cleanup={cleanup}", swarm.streams.len()));
    for (stream, obstacle) in lanes {
        let request = stream.task.as_ref().map(|task| format!(" request={task}")).unwrap_or_default();
        let (number, folder) = (stream.number, stream.worktree.display());
        console.line(&format!("stream={number} branch={} worktree={folder}{request}", stream.branch));
        obstacle.inspect(|why| console.warn(&format!("a real run skips stream {number}: {why}")));
    }
    Ok(())
}

fn print(summary: &Summary, console: &Console) {
    let width = summary.lanes.iter().map(|lane| lane.stream.branch.chars().count()).fold("branch".len(), usize::max);
    console.say(Tone::Heading, &format!("\nstream  {:width$}  status   commits  outcome", "branch"));
    for Row { stream, status, commits, outcome, merged, .. } in &summary.lanes {
        let (status, outcome) = (status.to_string(), outcome.map_or("-".to_owned(), |outcome| outcome.to_string()));
        let merged = merged.map_or("", |merged| if merged { ", merged" } else { ", not merged" });
        console.line(&format!(
            "{:<6}  {:width$}  {status:7}  {commits:<7}  {outcome}{merged}",
            stream.number, stream.branch
        ));
    }
    console.line("");
    for Row { stream, status, reason, not_merged_because, .. } in &summary.lanes {
        match (status, not_merged_because) {
            (_, Some(why)) => console.say(Tone::Bad, &format!("{} is left on its branch: {why}", stream.branch)),
            (Status::Fail, _) => console.say(Tone::Bad, &format!("{} failed: {reason}", stream.branch)),
            (Status::Skipped, _) => console.say(Tone::Warning, &format!("{} was skipped: {reason}", stream.branch)),
            (Status::Ok, None) => {}
        }
    }
    let [wall, lanes, agents] = [summary.wall_ms, summary.lane_ms, summary.agent_ms].map(|time| time as f64 / 1000.0);
    let peak = summary.peak_concurrency;
    console.line(&format!(
        "wall time {wall:.1}s, lane time {lanes:.1}s, agent time {agents:.1}s, peak concurrency {peak}"
    ));
    if !summary.usage.is_nothing() {
        console.line(&format!("Spent by the agents: {}", spent(summary.usage)));
    }
    if summary.cost != summary.usage.cost.unwrap_or(Cost::ZERO) {
        console.line(&format!("Counted toward the ceiling: {}", summary.cost));
    }
    let count = |status| summary.lanes.iter().filter(|lane| lane.status == status).count();
    let [ok, failed, skipped] = [Status::Ok, Status::Fail, Status::Skipped].map(count);
    let tone = if summary.exit_code == 0 { Tone::Good } else { Tone::Bad };
    console.say(tone, &format!("lanes: {ok} ok, {failed} failed, {skipped} skipped"));
}

/// What the lanes say together is what `wgm logs` shows in the folder of the command.
pub(super) fn for_logs(flags: &Flags, host: &Host, console: &Console) -> Console {
    if flags.run.dry_run { console.clone() } else { console.keeping(Transcript::of(&Store::of(host))) }
}
