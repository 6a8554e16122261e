//! An agent with no model, which follows a script. It is for trying out gates and settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::digest::{Encode, record};
use crate::error::{Error, Result};
use crate::workspace::ProjectPath;

const PROGRAM: &str = include_str!("mock.sh");
const SUMMARY: &str = "The mock agent has applied its step.";

/// What the mock agent does in one iteration: it writes, then deletes, then runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(!default)]
pub struct MockStep {
    /// By path in the project, the content to write.
    pub files: BTreeMap<String, String>,
    /// Files or folders of the project to remove.
    #[serde(alias = "delete_files")]
    pub delete_files: Vec<String>,
    /// A bash command. If it fails, so does the attempt.
    pub run: Option<String>,
    /// The agent's answer.
    pub summary: Option<String>,
}

/// Holds the script of an agent that has no model. Iteration N applies step N, or else the last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mock {
    steps: Vec<MockStep>,
    default_summary: Option<String>,
}

impl Encode for MockStep {
    fn encode(&self) -> String {
        let Self { files, delete_files, run, summary } = self;
        record("MockStep", &[("files", files), ("delete_files", delete_files), ("run", run), ("summary", summary)])
    }
}

impl Encode for Mock {
    fn encode(&self) -> String {
        let Self { steps, default_summary } = self;
        record("Mock", &[("steps", steps), ("default_summary", default_summary)])
    }
}

impl Mock {
    /// Selects the mock when it is given as an agent's name.
    pub const NAME: &str = "mock";

    /// Returns whether a text names the mock, ignoring case and surrounding space.
    pub fn is_named(text: &str) -> bool {
        text.trim().eq_ignore_ascii_case(Self::NAME)
    }

    /// Checks the steps. It fails on a path outside the project, and on a NUL character.
    pub fn new(steps: Vec<MockStep>, default_summary: Option<String>) -> Result<Self> {
        let mut paths = steps.iter().flat_map(|step| step.files.keys().chain(&step.delete_files));
        if let Some(path) = paths.find(|path| ProjectPath::new(path).is_none()) {
            return Err(Error::config(format!("the mock agent's path {path:?} is not a relative one in the project")));
        }
        let mock = Self { steps, default_summary };
        if mock.actions().iter().any(|(_, fields)| fields.iter().any(|field| field.contains('\0'))) {
            return Err(Error::config("the mock agent's steps cannot hold a NUL character"));
        }
        Ok(mock)
    }

    /// Returns the bash command that applies a step.
    pub(super) fn argv(&self) -> Vec<String> {
        ["bash", "-c", PROGRAM, Self::NAME, &self.steps.len().max(1).to_string()].map(str::to_owned).into()
    }

    /// Encodes the steps for that command. The steps go in as data, so that no path or content is ever read as code.
    pub(super) fn stdin(&self) -> Vec<u8> {
        let record = |(step, fields): (usize, [&str; 3])| format!("{step}\0{}\0", fields.join("\0"));
        self.actions().into_iter().map(record).collect::<String>().into_bytes()
    }

    fn actions(&self) -> Vec<(usize, [&str; 3])> {
        let default_summary = self.default_summary.as_deref().unwrap_or(SUMMARY);
        let mut actions = Vec::new();
        if self.steps.is_empty() {
            actions.push((1, ["say", default_summary, ""]));
        }
        for (number, step) in (1..).zip(&self.steps) {
            let writes = step.files.iter().map(|(path, content)| ["write", path, content]);
            let deletes = step.delete_files.iter().map(|path| ["delete", path, ""]);
            let run = step.run.iter().map(|command| ["run", command, ""]);
            let say = ["say", step.summary.as_deref().unwrap_or(default_summary), ""];
            actions.extend(writes.chain(deletes).chain(run).chain([say]).map(|fields| (number, fields)));
        }
        actions
    }
}
