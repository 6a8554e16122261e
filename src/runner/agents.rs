//! The agents of a run.

use std::collections::BTreeMap;

use super::policy::Builders;
use crate::agent::{Agent, KeyCommands, Options, Place};
use crate::config::{Roles, Settings};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Mode, Role};
use crate::sandbox::egress::Network;
use crate::workspace::ProjectPath;

/// Holds the agent for each role of a run.
pub struct Agents {
    /// This agent takes every role that no other agent has.
    main: Agent,
    others: BTreeMap<Role, Agent>,
    /// This says whether the main agent, the frugal one or both do the building.
    pub builders: Builders,
}

/// Returns where agents will run, as far as can be told before there is an engine.
pub fn place(settings: &Settings) -> Place {
    if settings.sandbox.enabled { Place::Sandbox { root: false } } else { Place::Host }
}

impl Agents {
    /// Chooses an agent for each role that the settings call for. It runs nothing.
    pub fn resolve(settings: &Settings, host: &Host) -> Result<Self> {
        let passed = settings.sandbox.env.iter().filter(|variable| variable.value.is_none());
        let options = Options {
            model: None,
            prompt_stdin: settings.prompt_stdin,
            prices: settings.prices.clone(),
            key_commands: KeyCommands::new(settings.key_commands.clone()),
            sandbox_env: settings.sandbox.env.iter().map(|variable| variable.name.clone()).collect(),
            passed_env: passed.map(|variable| variable.name.clone()).collect(),
        };
        let resolve = |spec| Agent::resolve(Some(spec), options.clone(), host);
        let main = || {
            Agent::resolve(settings.agent.as_ref(), Options { model: settings.model.clone(), ..options.clone() }, host)
        };
        let is_planning = matches!(settings.mode, Mode::Grill | Mode::Analyze | Mode::Plan);
        let planner = if is_planning { settings.roles.planner.as_ref() } else { None };
        let has_holdouts = settings.scored_holdouts().is_some();
        let has_upkeep_roles = settings.mode == Mode::Build && settings.plan_config.rules().has_upkeep_roles;
        let Roles { judge, verifier, replanner, gardener, .. } = &settings.roles;
        let wanted = [
            (Role::Judge, judge, has_holdouts),
            (Role::Verifier, verifier, settings.verify),
            (Role::Replanner, replanner, has_upkeep_roles),
            (Role::Gardener, gardener, has_upkeep_roles),
        ];
        let mut others = BTreeMap::new();
        for (role, spec, is_due) in wanted {
            if is_due && let Some(spec) = spec {
                others.insert(role, resolve(spec)?);
            }
        }
        let (main, frugal, builders) = match (planner, &settings.roles.frugal) {
            (Some(planner), _) => (resolve(planner)?, None, Builders::MainOnly),
            (None, None) => (main()?, None, Builders::MainOnly),
            (None, Some(frugal)) if settings.agent.is_none() && settings.model.is_none() => {
                (resolve(frugal)?, None, Builders::FrugalOnly)
            }
            (None, Some(frugal)) => (main()?, Some(resolve(frugal)?), Builders::Both),
        };
        if let Some(agent) = frugal {
            others.insert(Role::Frugal, agent);
        }
        Ok(Self { main, others, builders })
    }

    /// Resolves the agents for a scoring outside a run, and keeps only the one that judges.
    pub fn of_judge(settings: &Settings, host: &Host) -> Result<Self> {
        let mut settings = settings.clone();
        if let Some(judge) = settings.roles.judge.take() {
            settings.agent = Some(judge);
            settings.model = None;
        }
        let agents = Self::resolve(&settings, host)?;
        Ok(Self { others: BTreeMap::new(), ..agents })
    }

    /// Returns the agent that judges the holdouts.
    pub fn judge(&self) -> &Agent {
        self.agent(Role::Judge)
    }

    /// Returns the agent for `role`, which is the main agent unless the role has its own.
    pub fn agent(&self, role: Role) -> &Agent {
        self.others.get(&role).unwrap_or(&self.main)
    }

    /// Returns every agent, with the main one last.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.others.values().chain([&self.main])
    }

    /// Names the agents that build, as in `codex (frugal), claude sonnet`.
    pub fn describe(&self) -> String {
        let name =
            |agent: &Agent| [Some(agent.name()), agent.model()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        let frugal = self.others.get(&Role::Frugal).map(|agent| format!("{} (frugal), ", name(agent)));
        format!("{}{}", frugal.unwrap_or_default(), name(&self.main))
    }

    /// Returns the paths that the agents keep in the project for themselves.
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

    /// Refuses `--max-cost` or `--max-tokens` when an agent's use would go unreported, since the ceiling would never be
    /// reached.
    pub fn check_ceilings(agents: Option<&Self>, settings: &Settings) -> Result<()> {
        let all = |reports: fn(&Agent) -> bool| agents.is_some_and(|agents| agents.agents().all(reports));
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
