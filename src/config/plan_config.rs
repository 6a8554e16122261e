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

    /// Returns whether a failed iteration is taken back. Each task then has only a few attempts.
    pub fn reverts_failures(&self) -> bool {
        matches!(self, Self::Graph(_))
    }

    /// Returns whether a commit takes every change, and not only those that the agent lists as its own.
    pub fn commits_whole(&self) -> bool {
        matches!(self, Self::Graph(_) | Self::Goal(_))
    }

    /// Returns whether the plan can have a replanner and a gardener.
    pub fn is_tended(&self) -> bool {
        matches!(self, Self::Graph(_))
    }

    /// Returns whether no check completes the plan. Its agent's conversation then goes on from turn to turn and from
    /// run to run.
    pub fn is_endless(&self) -> bool {
        matches!(self, Self::Goal(_))
    }

    /// Returns whether cached tokens count towards the token limit. A spec's `maxTokens` is defined without the cache's
    /// tokens, which are many times as many.
    pub fn counts_cached_tokens(&self) -> bool {
        !matches!(self, Self::Spec(_))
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
