//! The four kinds of plan, each with the settings that only it has.

use super::goal::GoalSettings;
use super::graph::{DevServer, GraphSettings};
use super::spec::SpecSettings;
use crate::journal::PlanKind;

#[derive(Clone, Debug, Default)]
pub enum Feed {
    #[default]
    Markdown,
    Graph(Box<GraphSettings>),
    Spec(Box<SpecSettings>),
    Goal(Box<GoalSettings>),
}

impl Feed {
    pub fn kind(&self) -> PlanKind {
        match self {
            Self::Markdown => PlanKind::Markdown,
            Self::Graph(_) => PlanKind::Graph,
            Self::Spec(_) => PlanKind::Spec,
            Self::Goal(_) => PlanKind::Goal,
        }
    }

    pub fn dev_server(&self) -> Option<&DevServer> {
        if let Self::Graph(graph) = self { graph.dev_server.as_ref() } else { None }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Markdown | Self::Graph(_) => None,
            Self::Spec(spec) => Some(&spec.name),
            Self::Goal(goal) => Some(&goal.name),
        }
    }
}
