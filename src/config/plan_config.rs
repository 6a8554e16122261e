//! The four kinds of plan, each with the settings that only it has.

use super::goal::GoalSettings;
use super::graph::{DevServer, GraphSettings};
use super::spec::SpecSettings;
use crate::journal::PlanKind;

/// Says which kind of plan a run follows, and holds the settings that only that kind has.
#[derive(Clone, Debug, Default)]
pub enum PlanConfig {
    #[default]
    Markdown,
    Graph(Box<GraphSettings>),
    Spec(Box<SpecSettings>),
    Goal(Box<GoalSettings>),
}

/// The ways in which one kind of plan differs from another in the loop's common steps.
#[derive(Clone, Copy, Debug)]
pub struct PlanRules {
    /// A failed iteration is taken back. Each task then has only a few attempts.
    pub reverts_failures: bool,
    /// A commit takes every change, and not only those that the agent lists as its own.
    pub commits_whole: bool,
    /// The plan can have a replanner and a gardener.
    pub has_upkeep_roles: bool,
    /// No check completes the plan. Its agent's conversation goes on from turn to turn and from run to run.
    pub is_endless: bool,
    /// Cached tokens count toward the token limit. A spec's `maxTokens` is defined without them.
    pub counts_cached_tokens: bool,
}

impl PlanConfig {
    /// Returns the kind alone, as the journal stores it.
    pub fn kind(&self) -> PlanKind {
        match self {
            Self::Markdown => PlanKind::Markdown,
            Self::Graph(_) => PlanKind::Graph,
            Self::Spec(_) => PlanKind::Spec,
            Self::Goal(_) => PlanKind::Goal,
        }
    }

    /// Returns the dev server's settings. Only a graph can have one.
    pub fn dev_server(&self) -> Option<&DevServer> {
        if let Self::Graph(graph) = self { graph.dev_server.as_ref() } else { None }
    }

    /// Returns how this kind of plan has the loop's common steps behave.
    pub fn rules(&self) -> PlanRules {
        let usual = PlanRules {
            reverts_failures: false,
            commits_whole: false,
            has_upkeep_roles: false,
            is_endless: false,
            counts_cached_tokens: true,
        };
        match self {
            Self::Markdown => usual,
            Self::Graph(_) => {
                PlanRules { reverts_failures: true, commits_whole: true, has_upkeep_roles: true, ..usual }
            }
            Self::Spec(_) => PlanRules { counts_cached_tokens: false, ..usual },
            Self::Goal(_) => PlanRules { commits_whole: true, is_endless: true, ..usual },
        }
    }

    /// Lists, for each command that the plan itself runs after the gates, whether that runs on the host.
    pub fn checks_on_host(&self) -> Vec<bool> {
        if let Self::Spec(spec) = self { vec![spec.evaluators_on_host; spec.scripts().count()] } else { Vec::new() }
    }

    /// Returns the name of a spec or a goal. The other kinds have none.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Markdown | Self::Graph(_) => None,
            Self::Spec(spec) => Some(&spec.name),
            Self::Goal(goal) => Some(&goal.name),
        }
    }
}
