//! The keys that name agents.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::{AgentSpec, Mock, MockStep};
use crate::config::Short;
use crate::config::scalar::{Command, Model, Name};

/// Holds an agent as a settings file names it, with a scalar or with a mapping.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Short<AgentKeys>")]
pub struct Agent(pub AgentSpec);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentKeys {
    /// An adapter's name.
    uses: Option<Name>,
    /// The adapter's model.
    model: Option<Model>,
    /// A bash command that takes the prompt as its last argument.
    command: Option<Command>,
    /// For `uses: mock`, what each iteration does. The last step repeats.
    steps: Option<Vec<MockStep>>,
    /// For `uses: mock`, the answer of a step that has no `summary`.
    #[serde(rename = "defaultSummary", alias = "default_summary")]
    default_summary: Option<String>,
}

impl TryFrom<Short<AgentKeys>> for Agent {
    type Error = String;

    fn try_from(written: Short<AgentKeys>) -> Result<Self, String> {
        Ok(Self(match written {
            Short::Text(text) | Short::Typed(text) => AgentSpec::Text(text.parse::<Command>()?.0),
            Short::Full(AgentKeys { uses: Some(name), command: None, steps, default_summary, .. })
                if Mock::is_named(&name.0) =>
            {
                AgentSpec::Mock(
                    Mock::new(steps.unwrap_or_default(), default_summary).map_err(|error| error.to_string())?,
                )
            }
            Short::Full(keys) if keys.steps.is_some() || keys.default_summary.is_some() => {
                return Err("`steps` and `defaultSummary` are only for `uses: mock`".into());
            }
            Short::Full(AgentKeys { uses: Some(name), model, command: None, .. }) => {
                AgentSpec::adapter(name.0, model.map(|model| model.0))
            }
            Short::Full(AgentKeys { uses: None, model: None, command: Some(command), .. }) => {
                AgentSpec::Text(command.0)
            }
            Short::Full(_) => return Err("an agent has either `uses`, with an optional `model`, or `command`".into()),
        }))
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleKeys {
    /// A cheap agent that works until progress stops.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub frugal: Option<Agent>,
    /// The agent that writes the plan.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub planner: Option<Agent>,
    /// The agent that scores the prose steps of scenarios.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub judge: Option<Agent>,
    /// The read-only agent that checks finished work.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub verifier: Option<Agent>,
    /// The read-only agent that reorders a feature graph.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub replanner: Option<Agent>,
    /// The agent that tidies the code of a feature graph.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub gardener: Option<Agent>,
}
