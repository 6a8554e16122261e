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
    #[arg(short = 'n', long, value_name = "N", value_parser = parse_lane_count, allow_negative_numbers = true)]
    count: Option<NonZeroUsize>,
    /// The most lanes at once
    #[arg(short, long, value_name = "N", default_value = "32")]
    #[arg(value_parser = parse_lane_count, allow_negative_numbers = true)]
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

/// Parses a number of lanes, from 1 to [`MAX_LANES`].
pub(super) fn parse_lane_count(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_LANES);
    count.ok_or_else(|| format!("expected a positive integer up to {MAX_LANES}"))
}

/// Returns the console for progress lines. With `--json` they go to standard error, so that the JSON has standard
/// output to itself.
pub(super) fn progress_console(json: bool, console: &Console) -> Console {
    if json && !console.is_unattended { Console::to(std::io::stderr) } else { console.clone() }
}

impl Args {
    /// Splits the arguments into what the swarm is to do, and the flags of each lane.
    fn into_request(self) -> (SwarmRequest, Flags) {
        let Self { tasks, count, jobs, max_iterations, prefix, worktree_dir, merge, cleanup, mut flags, .. } = self;
        flags.iterations = max_iterations.or(flags.iterations);
        flags.run.commit = true;
        let work = tasks.map_or(Work::Count(count.map_or(1, NonZeroUsize::get)), Work::Tasks);
        (SwarmRequest { work, jobs, prefix, worktree_dir, merge, cleanup }, flags)
    }
}

/// Checks the swarm's own arguments without taking the project's lock, and returns the flags of each lane.
pub(super) fn check(args: Args, host: &Host, console: &Console) -> Result<Flags> {
    let (request, flags) = args.into_request();
    Swarm::open(&request, true, host, console)?;
    Ok(flags)
}

/// Runs the swarm's lanes and prints their summary. A dry run lists the lanes instead.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let json = args.json;
    let (request, flags) = args.into_request();
    let console = &with_transcript(&flags, host, console);
    let progress = &progress_console(json, console);

    let swarm = Swarm::open(&request, flags.run.dry_run, host, progress)?;
    let settings = super::load(Mode::Build, &flags, host, console)?;
    let agents = Agents::resolve(&settings, host);
    if settings.dry_run {
        show_dry_run(&swarm, &request, &settings, json, console)?;
        super::run::show_dry_run(&settings, agents, host, progress).await?;
        return Ok(0);
    }
    let agents = agents?;
    super::run::get_ready(&agents, &settings, &flags, host, progress).await?;
    let summary = swarm.run(&settings, &agents).await?;
    if json {
        console.json(&json!(summary));
    } else {
        print_summary(&summary, console);
    }
    Ok(summary.exit_code)
}

fn show_dry_run(
    swarm: &Swarm,
    request: &SwarmRequest,
    settings: &Settings,
    json: bool,
    console: &Console,
) -> Result<()> {
    let SwarmRequest { jobs, merge, cleanup, .. } = request;
    let obstacles = swarm.obstacles(settings)?;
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
    let merge = u8::from(*merge);
    let cleanup = u8::from(*cleanup);
    console.line(&format!("streams={} jobs={jobs} merge={merge} cleanup={cleanup}", swarm.streams.len()));
    for (stream, obstacle) in lanes {
        let request = stream.task.as_ref().map(|task| format!(" request={task}")).unwrap_or_default();
        let number = stream.number;
        let folder = stream.worktree.display();
        console.line(&format!("stream={number} branch={} worktree={folder}{request}", stream.branch));
        if let Some(why) = obstacle {
            console.warn(&format!("a real run skips stream {number}: {why}"));
        }
    }
    Ok(())
}

fn print_summary(summary: &Summary, console: &Console) {
    let width = summary.lanes.iter().map(|lane| lane.stream.branch.chars().count()).fold("branch".len(), usize::max);
    console.say(Tone::Heading, &format!("\nstream  {:width$}  status   commits  outcome", "branch"));
    for Row { stream, status, commits, outcome, merged, .. } in &summary.lanes {
        let status = status.to_string();
        let outcome = outcome.map_or("-".to_owned(), |outcome| outcome.to_string());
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
    let wall = summary.wall_ms as f64 / 1000.0;
    let lanes = summary.lane_ms as f64 / 1000.0;
    let agents = summary.agent_ms as f64 / 1000.0;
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
    let ok = count(Status::Ok);
    let failed = count(Status::Fail);
    let skipped = count(Status::Skipped);
    let tone = if summary.exit_code == 0 { Tone::Good } else { Tone::Bad };
    console.say(tone, &format!("lanes: {ok} ok, {failed} failed, {skipped} skipped"));
}

/// Returns a console that also writes to this folder's transcript, so that `wgm logs` shows what the lanes printed. A
/// dry run writes no transcript.
pub(super) fn with_transcript(flags: &Flags, host: &Host, console: &Console) -> Console {
    if flags.run.dry_run { console.clone() } else { console.keeping(Transcript::of(&Store::of(host))) }
}
