//! The command of a background run, as it is kept on disk.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::Redactor;

/// They stand for flags, so a run that is started again from another shell, or at boot, would differ without them.
const KEPT: [&str; 8] = [
    "WGM_AGENT",
    "WGM_FRUGAL_AGENT",
    "WGM_PLAN",
    "WGM_PROMPT_STDIN",
    "WGM_DEVCONTAINER",
    "WGM_DEVCONTAINER_IMAGE",
    "WGM_BUILD_NETWORK",
    "WGM_PARENT_TASK",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// Without `--fresh`, which holds for one start only.
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

impl Launch {
    /// Adds the variables that are set now, which beat those of an earlier start.
    pub fn under(mut self, host: &Host) -> Result<Self> {
        self.variables.extend(KEPT.into_iter().filter_map(|name| Some((name.to_owned(), host.var(name)?.to_owned()))));
        let secrets = Redactor::of_host(host);
        self.passed_in().for_each(|(name, value)| secrets.add_variable(name, value));
        if self.arguments.iter().chain(self.variables.values()).any(|text| secrets.redact(text) != *text) {
            return Err(Error::config("the command holds a key or a password, and would be saved with it")
                .hint("Export the variable and give only its name: `--env NAME`, or `$NAME` inside single quotes."));
        }
        Ok(self)
    }

    /// The names and values that the arguments give to the sandbox.
    fn passed_in(&self) -> impl Iterator<Item = (&str, &str)> {
        let apart = self.arguments.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        let joined = self.arguments.iter().filter_map(|argument| argument.split_once('='));
        let given = apart.chain(joined).filter(|(flag, _)| matches!(*flag, "--env" | "--devcontainer-env"));
        given.filter_map(|(_, variable)| variable.split_once('='))
    }
}

/// As it would be typed.
impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text| shlex::try_quote(text).unwrap_or_default();
        self.variables.iter().try_for_each(|(name, value)| write!(f, "{name}={} ", quoted(value)))?;
        f.write_str("wgm")?;
        self.arguments.iter().try_for_each(|argument| write!(f, " {}", quoted(argument)))
    }
}
