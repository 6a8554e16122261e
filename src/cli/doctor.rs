//! `wgm doctor`.

use serde_json::json;

use crate::config::{AgentFlags, Flags, SandboxFlags, TrustFlags};
use crate::error::Result;
use crate::host::Host;
use crate::runner::doctor::{self, Finding, Health};
use crate::ui::{Console, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Check the set-up for a run with no sandbox
    #[arg(long)]
    no_devcontainer: bool,
    /// Also give the agent two short turns in a scratch project, which may cost money [default: only with --agent]
    #[arg(long, overrides_with = "no_trial")]
    trial: bool,
    /// Call no model, even with --agent
    #[arg(long)]
    no_trial: bool,
    /// The agent's command, as you would give it to a run
    #[arg(last = true, value_name = "AGENT ARGV")]
    argv: Vec<String>,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

/// Examines the set-up and prints each finding with its fixes. Returns 1 if any finding is a fault.
pub async fn run(
    Args { json, no_devcontainer, trial, no_trial, argv, agent, sandbox, trust }: Args,
    host: &Host,
    console: &Console,
) -> Result<u8> {
    let with_trial = trial || agent.agent.is_some() && !no_trial;
    let mut flags = Flags { argv, agent, sandbox, trust, ..Flags::default() };
    flags.run.no_devcontainer = no_devcontainer;
    let findings = doctor::examine(&flags, with_trial, host, console).await;
    if json {
        console.json(&json!({ "checks": findings }));
    } else {
        for Finding { subject, health, detail, fixes } in &findings {
            let (tone, mark) = match health {
                Health::Ok => (Tone::Good, "ok"),
                Health::Note => (Tone::Warning, "note"),
                Health::Fault => (Tone::Bad, "FAULT"),
            };
            console.say(tone, &format!("{mark:<6}{subject:<8}{}", detail.replace('\n', "\n              ")));
            for fix in fixes {
                console.line(&format!("              fix: {fix}"));
            }
        }
    }
    Ok(findings.iter().any(|finding| finding.health == Health::Fault).into())
}
