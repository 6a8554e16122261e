//! The agents of a run.

use super::policy::Seats;
use crate::agent::{Agent, KeyCommands, Options, Place};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Mode, Seat};
use crate::sandbox::egress::Network;
use crate::workspace::ProjectPath;

pub struct Crew {
    /// Takes every turn that `frugal` does not.
    main: Agent,
    frugal: Option<Agent>,
    pub seats: Seats,
}

/// Where agents will run, as far as can be told before there is an engine.
pub fn place(settings: &Settings) -> Place {
    if settings.sandbox.enabled { Place::Sandbox { root: false } } else { Place::Host }
}

impl Crew {
    /// Runs nothing.
    pub fn resolve(settings: &Settings, host: &Host) -> Result<Self> {
        let options = Options {
            model: None,
            prompt_stdin: settings.prompt_stdin,
            prices: settings.prices.clone(),
            key_commands: KeyCommands::new(settings.key_commands.clone()),
            sandbox_env: settings.sandbox.env.iter().map(|variable| variable.name.clone()).collect(),
        };
        let role = |spec| Agent::resolve(Some(spec), options.clone(), host);
        let main = || {
            Agent::resolve(settings.agent.as_ref(), Options { model: settings.model.clone(), ..options.clone() }, host)
        };
        let planner = settings
            .roles
            .planner
            .as_ref()
            .filter(|_| matches!(settings.mode, Mode::Grill | Mode::Analyze | Mode::Plan));
        Ok(match (planner, &settings.roles.frugal) {
            (Some(planner), _) => Self { main: role(planner)?, frugal: None, seats: Seats::MainOnly },
            (None, None) => Self { main: main()?, frugal: None, seats: Seats::MainOnly },
            (None, Some(frugal)) if settings.agent.is_none() && settings.model.is_none() => {
                Self { main: role(frugal)?, frugal: None, seats: Seats::FrugalOnly }
            }
            (None, Some(frugal)) => Self { main: main()?, frugal: Some(role(frugal)?), seats: Seats::Both },
        })
    }

    pub fn agent(&self, seat: Seat) -> &Agent {
        self.frugal.as_ref().filter(|_| seat == Seat::Frugal).unwrap_or(&self.main)
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.frugal.iter().chain([&self.main])
    }

    /// Such as `codex (frugal), claude sonnet`.
    pub fn describe(&self) -> String {
        let name =
            |agent: &Agent| [Some(agent.name()), agent.model()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        let frugal = self.frugal.as_ref().map(|agent| format!("{} (frugal), ", name(agent)));
        format!("{}{}", frugal.unwrap_or_default(), name(&self.main))
    }

    /// What the agents keep in the project for themselves.
    pub fn litter(&self) -> impl Iterator<Item = ProjectPath> {
        self.agents().flat_map(Agent::litter).copied().map(ProjectPath::fixed)
    }

    /// Reports what would stop the first turn, such as a missing login.
    pub async fn check(&self, settings: &Settings) -> Result<()> {
        for agent in self.agents() {
            if settings.sandbox.enabled && settings.sandbox.network == Network::None && agent.needs_network() {
                return Err(Error::config(format!("{} cannot reach its model with --network none", agent.name())).hint(
                    "Use the default, --network allowlist, which reaches only the model and the package registries.",
                ));
            }
            agent.check(place(settings)).await?;
        }
        Ok(())
    }

    /// A ceiling that nothing reports against would never be reached.
    pub fn check_ceilings(crew: Option<&Self>, settings: &Settings) -> Result<()> {
        let all = |reports: fn(&Agent) -> bool| crew.is_some_and(|crew| crew.agents().all(reports));
        if settings.limits.max_cost.is_some() && settings.cost_cmd.is_none() && !all(Agent::reports_cost) {
            return Err(Error::config("--max-cost is set but --cost-cmd is not, and the agent reports no cost")
                .hint("Pass --cost-cmd, or use an agent that reports its cost, or name its --model and give that a price under `prices:`."));
        }
        if settings.limits.max_tokens.is_some() && !all(Agent::reports_tokens) {
            return Err(Error::config("--max-tokens is set, but the agent reports no tokens")
                .hint("Name an adapter, as in --agent claude, or use another limit."));
        }
        Ok(())
    }
}
