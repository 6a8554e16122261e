//! The settings of an open-ended goal, GOAL.md.

#[derive(Clone, Debug)]
pub struct GoalSettings {
    pub name: String,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Goal")]
pub struct GoalFlags {}
