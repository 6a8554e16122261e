//! `wgm validate`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use crate::config::{AgentFlags, Flags, Location, Percent};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Mode, Scoring, Usage};
use crate::report::Outlet;
use crate::runner::validate;
use crate::scenario::{Played, Suite, Tally, junit};
use crate::ui::{Console, Tone, spent};

#[derive(clap::Args)]
pub struct Args {
    /// The holdout scenarios [default: scenarios/, else .wgm/scenarios/]
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    /// The score from 0 to 100 that they must reach [default: 95]
    #[arg(long, value_name = "N")]
    threshold: Option<Percent>,
    /// Admit a tier of scenarios only once the lower tiers pass
    #[arg(long)]
    stratified: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also write the result to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The command of the agent that judges prose steps, unless `roles.judge` names one
    #[arg(last = true, value_name = "AGENT ARGV")]
    argv: Vec<String>,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    place: super::validate_checks::PlaceFlags,
}

/// Plays the holdout scenarios once and prints their scores. Returns 1 if they fall short of the threshold.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let mut flags = Flags { argv: args.argv, agent: args.agent, ..args.place.into() };
    flags.run.scenarios = args.scenarios;
    flags.run.threshold = args.threshold;
    flags.run.stratified = args.stratified;
    let settings = super::load(Mode::Build, &flags, host, console)?;
    let folder = settings.scenarios.as_ref().ok_or_else(|| {
        Error::config("there are no scenarios in scenarios/ or .wgm/scenarios/")
            .hint("Name their folder with --scenarios, or have `wgm plan` write some.")
    })?;
    let suite = Suite::load(&host.cwd, folder)?;
    let (tally, usage) = match validate(&suite, &settings, host, console).await {
        Ok(scored) => scored,
        Err(ending) => {
            console.fault(&ending.reason, &ending.hints);
            return Ok(ending.exit_code);
        }
    };
    let scoring = tally.scoring(0, &BTreeMap::new());
    if args.json {
        console.json(&as_json(&tally, &scoring, usage))
    } else {
        show(&tally, &scoring, usage, console)
    }
    if let Some(path) = args.junit {
        let xml = junit(&tally, settings.threshold)?;
        Outlet::open(&Location::new(&host.cwd, &path), "the JUnit file", "", host)?.write(xml.as_bytes())?;
    }
    Ok(u8::from(!scoring.converged()))
}

fn show(tally: &Tally<'_>, scoring: &Scoring, usage: Usage, console: &Console) {
    for played in &tally.played {
        let scenario = played.scenario;
        let score = played.score();
        let (tone, mark) = if score >= scoring.threshold { (Tone::Good, "ok  ") } else { (Tone::Bad, "MISS") };
        console.say(tone, &format!("{mark} {score:>5}  {} (tier {})", scenario.name, scenario.tier));
        if played.misses().next().is_some() {
            for line in played.explanation().lines() {
                console.line(&format!("    {line}"));
            }
        }
    }
    for scenario in tally.not_played() {
        console.say(Tone::Quiet, &format!("wait        {} (tier {})", scenario.name, scenario.tier));
    }
    if !usage.is_nothing() {
        console.line(&format!("Spent by the judge: {}", spent(usage)));
    }
    console.say(if scoring.converged() { Tone::Good } else { Tone::Bad }, &format!("score: {}", scoring.summary()));
}

fn as_json(tally: &Tally<'_>, scoring: &Scoring, usage: Usage) -> serde_json::Value {
    let scenario = |played: &Played| {
        let Played { scenario, fault, steps, log, duration } = played;
        json!({
            "name": scenario.name, "tier": scenario.tier, "score": played.score(), "file": scenario.file,
            "component": scenario.component, "fault": fault, "steps": steps, "log": log,
            "duration_ms": duration.as_millis() as u64,
        })
    };
    json!({
        "score": scoring.score,
        "threshold": scoring.threshold,
        "converged": scoring.converged(),
        "tiers": tally.tiers(),
        "scenarios": Vec::from_iter(tally.played.iter().map(scenario)),
        "not_played": Vec::from_iter(tally.not_played().map(|scenario| &scenario.name)),
        "judge": usage,
    })
}
