//! The command of a background run, as it is kept on disk.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::Redactor;

/// The variables that are saved with the command. They stand for flags, so a run that is started again from another
/// shell, or at boot, would differ without them.
const SAVED_VARIABLES: [&str; 8] = [
    "WGM_AGENT",
    "WGM_FRUGAL_AGENT",
    "WGM_PLAN",
    "WGM_PROMPT_STDIN",
    "WGM_DEVCONTAINER",
    "WGM_DEVCONTAINER_IMAGE",
    "WGM_BUILD_NETWORK",
    "WGM_PARENT_TASK",
];

/// The command of a background run, which is saved so that the run can be started again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The arguments after `wgm`, without `--fresh`, which holds for one start only.
    pub arguments: Vec<String>,
    /// The `WGM_` variables that stand for flags, with the values that they had at the start.
    pub variables: BTreeMap<String, String>,
}

impl Launch {
    /// Adds the variables that are set now, which beat those of an earlier start. Fails if the command holds a secret,
    /// since it is saved to disk.
    pub fn with_current_variables(mut self, host: &Host) -> Result<Self> {
        self.variables
            .extend(SAVED_VARIABLES.into_iter().filter_map(|name| Some((name.to_owned(), host.var(name)?.to_owned()))));
        let secrets = Redactor::of_host(host);
        for (name, value) in self.sandbox_variables() {
            secrets.add_variable(name, value);
        }
        if self.arguments.iter().chain(self.variables.values()).any(|text| secrets.redact(text) != *text) {
            return Err(Error::config("the command holds a key or a password, and would be saved with it")
                .hint("Export the variable and give only its name: `--env NAME`, or `$NAME` inside single quotes."));
        }
        Ok(self)
    }

    /// Returns the names and values of the variables that the arguments give to the sandbox.
    fn sandbox_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let apart = self.arguments.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        let joined = self.arguments.iter().filter_map(|argument| argument.split_once('='));
        let given = apart.chain(joined).filter(|(flag, _)| matches!(*flag, "--env" | "--devcontainer-env"));
        given.filter_map(|(_, variable)| variable.split_once('='))
    }
}

/// Shows the command as it would be typed.
impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text| shlex::try_quote(text).unwrap_or_default();
        for (name, value) in &self.variables {
            write!(f, "{name}={} ", quoted(value))?;
        }
        f.write_str("wgm")?;
        for argument in &self.arguments {
            write!(f, " {}", quoted(argument))?;
        }
        Ok(())
    }
}
