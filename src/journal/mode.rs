//! What a run asks of the agent.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of work that a run asks of the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// List the questions to settle before planning, each with a proposed answer
    Grill,
    /// Write findings and specs from the code and the requirements
    Analyze,
    /// Write the specs, the plan and the holdout scenarios
    Plan,
    /// Score from 0 to 100 how ready the plan is to be built
    Preflight,
    /// Work through the plan, one task in each iteration
    #[default]
    #[value(alias = "loop")]
    Build,
    /// Review the current diff against the plan's acceptance criteria
    Review,
    /// Write down the reusable patterns of this project, or of the one in --source
    Extract,
}

impl Mode {
    /// All the modes, in the order in which they are declared.
    #[cfg(test)]
    pub const ALL: [Self; 7] =
        [Self::Grill, Self::Analyze, Self::Plan, Self::Preflight, Self::Build, Self::Review, Self::Extract];

    /// Returns the mode's name as it is typed and stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Grill => "grill",
            Self::Analyze => "analyze",
            Self::Plan => "plan",
            Self::Preflight => "preflight",
            Self::Build => "build",
            Self::Review => "review",
            Self::Extract => "extract",
        }
    }

    /// Returns whether the mode can only work from an existing plan.
    pub fn needs_plan(self) -> bool {
        matches!(self, Self::Build | Self::Review | Self::Preflight)
    }

    /// Returns whether the agent must leave the project as it is.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Review | Self::Preflight)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
