//! What a run says of itself when it starts: its agents, its ceilings and its guards.

use crate::config::{Gate, Limits, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, Mode, Terms};
use crate::runner::recorder::Recorder;
use crate::runner::strategy::PlanStrategy;
use crate::runner::{Agents, Environment};
use crate::text::named;

/// Records the run's agents, sandbox, ceilings and guards.
pub fn declare(
    settings: &Settings,
    strategy: &dyn PlanStrategy,
    agents: &Agents,
    environment: &Environment,
    host: &Host,
    recorder: &Recorder,
) -> Result<()> {
    let description = format!("Agent: {}. Sandbox: {}.", agents.describe(), environment.description);
    recorder.record(Event::SandboxReady { description })?;
    let Limits { max_iterations, max_runtime, max_cost, max_tokens, .. } = settings.limits;
    recorder.record(Event::Armed(Terms {
        project: host.cwd.display().to_string(),
        sandboxed: settings.sandbox.enabled,
        max_iterations,
        max_runtime_ms: max_runtime.map(|limit| limit.as_millis() as u64),
        max_cost,
        own_cost_unit: settings.cost_cmd.is_some(),
        max_tokens,
        guards: [guards(settings), strategy.guards()].concat(),
        holdouts: settings.holdout_folders(&host.cwd),
    }))?;
    if settings.scored_holdouts().is_some() && !settings.sandbox.enabled {
        recorder
            .caveat("With the sandbox off the holdouts cannot be hidden from the agent, so their score proves less")?;
    }
    Ok(())
}

fn guards(settings: &Settings) -> Vec<String> {
    let Settings { sandbox, limits, .. } = settings;
    let protected: Vec<_> =
        settings.config_files.iter().map(ToString::to_string).chain(settings.protect.clone()).collect();
    let gates = if settings.mode == Mode::Build { &settings.gates[..] } else { &[] };
    let others = [
        sandbox.enabled.then(|| format!("Sandbox, with network {}", sandbox.network)),
        Some(format!("Protected paths: {}", named(&protected, ", "))),
        limits.max_changed_files.map(|limit| format!("At most {limit} files changed in an iteration")),
        limits.max_changed_lines.map(|limit| format!("At most {limit} lines changed in an iteration")),
        settings.verify.then(|| "A read-only verifier".to_owned()),
        settings
            .scored_holdouts()
            .is_some()
            .then(|| format!("Holdout scenarios, which must score {}", settings.threshold)),
    ];
    others.into_iter().flatten().chain(gates.iter().map(gate)).collect()
}

fn gate(gate: &Gate) -> String {
    let relative = if gate.relative { ", against its baseline" } else { "" };
    format!("Gate `{}`{relative}{}", gate.name, if gate.on_host { ", on the host" } else { "" })
}
