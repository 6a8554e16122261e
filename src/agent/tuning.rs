//! What a user sets on an adapter besides its model.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::Tier;
use super::adapters::Adapter;
use crate::error::{Error, Result};

/// Holds the options that a user sets on an adapter, besides its model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// Limits the calls of the model in one turn. An agent that reaches it has not failed: its work is judged as it
    /// stands.
    pub max_turns: Option<NonZeroU32>,
    /// Names the permission mode that Claude Code uses, in place of skipping permissions.
    pub permission_mode: Option<String>,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub reasoning_effort: Option<String>,
    /// Selects one of the CLI's own named agents.
    pub agent: Option<String>,
    /// Holds the value of opencode's `--variant`.
    pub variant: Option<String>,
    /// Runs opencode with no plugins.
    pub pure: bool,
    /// Leaves out the flag that approves every tool, if it is `Some(false)`.
    pub approve_all: Option<bool>,
    /// Holds more variables for the CLI. wgm's own, such as a login's, beat these.
    pub env: BTreeMap<String, String>,
    pub extra_args: Vec<String>,
    /// Makes each iteration continue the conversation of the one before.
    pub resume: bool,
    /// Caps what the agent may do, whatever its turn asks for.
    pub tier: Option<Tier>,
}

/// Names an option of [`Tuning`] that becomes one flag of the CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CliOption {
    MaxTurns,
    PermissionMode,
    AllowedTools,
    DisallowedTools,
    ReasoningEffort,
    Agent,
    Variant,
    Pure,
}

impl CliOption {
    fn name(self) -> &'static str {
        match self {
            Self::MaxTurns => "maxTurns",
            Self::PermissionMode => "permissionMode",
            Self::AllowedTools => "allowedTools",
            Self::DisallowedTools => "disallowedTools",
            Self::ReasoningEffort => "reasoningEffort",
            Self::Agent => "agent",
            Self::Variant => "variant",
            Self::Pure => "pure",
        }
    }
}

/// Returns whether a CLI has a flag for the option of this name.
pub fn has_option(adapter: &str, option: &str) -> bool {
    super::adapters::named(adapter)
        .is_ok_and(|adapter| adapter.flags.iter().any(|(cli_option, _)| cli_option.name() == option))
}

impl Tuning {
    /// Returns whether there are options that, with the sandbox off, can make the CLI do anything on this machine.
    pub fn is_unbounded(&self) -> bool {
        !self.env.is_empty() || !self.extra_args.is_empty()
    }

    /// Returns whether the CLI is to get its flag that approves every tool.
    pub(super) fn approves_all(&self) -> bool {
        self.approve_all != Some(false) && self.own_permission_mode().is_none()
    }

    fn own_permission_mode(&self) -> Option<&String> {
        self.permission_mode.as_ref().filter(|mode| *mode != "bypassPermissions")
    }

    fn cli_options(&self) -> impl Iterator<Item = (CliOption, String)> {
        let list = |items: &[String]| (!items.is_empty()).then(|| items.join(","));
        let all = [
            (CliOption::MaxTurns, self.max_turns.map(|turns| turns.to_string())),
            (CliOption::PermissionMode, self.own_permission_mode().cloned()),
            (CliOption::AllowedTools, list(&self.allowed_tools)),
            (CliOption::DisallowedTools, list(&self.disallowed_tools)),
            (CliOption::ReasoningEffort, self.reasoning_effort.clone()),
            (CliOption::Agent, self.agent.clone()),
            (CliOption::Variant, self.variant.clone()),
            (CliOption::Pure, self.pure.then(String::new)),
        ];
        all.into_iter().filter_map(|(cli_option, value)| Some((cli_option, value?)))
    }

    /// Fails on an option that the CLI lacks, since a limit that was passed over in silence would not hold. It also
    /// refuses NUL characters.
    pub(super) fn check(&self, adapter: &Adapter) -> Result<()> {
        if let Some((cli_option, _)) = self.cli_options().find(|(cli_option, _)| adapter.flag(*cli_option).is_none()) {
            let known: Vec<_> =
                adapter.flags.iter().map(|(cli_option, _)| cli_option.name()).chain(["env", "extraArgs"]).collect();
            return Err(Error::config(format!("{} has no option `{}`", adapter.name, cli_option.name()))
                .hint(format!("Remove it. This agent takes {}.", known.join(", "))));
        }
        if self.words(adapter, Tier::Full).iter().chain(self.env.values()).any(|word| word.contains('\0')) {
            return Err(Error::config("the agent's options cannot hold a NUL character"));
        }
        Ok(())
    }

    /// Turns the options into the CLI's arguments. A value is joined to its flag, so that it cannot read as another.
    pub(super) fn words(&self, adapter: &Adapter, tier: Tier) -> Vec<String> {
        let cli_options =
            self.cli_options().filter(|(cli_option, _)| *cli_option != CliOption::PermissionMode || tier == Tier::Full);
        let flags = cli_options.filter_map(|(cli_option, value)| Some(format!("{}{value}", adapter.flag(cli_option)?)));
        flags.chain(self.extra_args.iter().cloned()).collect()
    }

    /// Takes the settings out of `id,key=value,…`, and returns the model as the CLI names it.
    pub(super) fn take_from_model(&mut self, text: &str, adapter: &Adapter) -> Result<String> {
        let bad = |why: String| {
            Error::config(format!("bad model {text:?}: {why}"))
                .hint("Write it as in --model sonnet, or --model opus,effort=high. The keys are effort, maxTurns, agent and variant.")
        };
        let (id, pairs) = text.split_once(',').filter(|(id, _)| !id.contains('[')).unwrap_or((text, ""));
        let id = id.trim();
        let pairs = Vec::from_iter(pairs.split(',').map(str::trim).filter(|pair| !pair.is_empty()));
        // It goes on a command line, where it must not read as a flag.
        if id.is_empty() || id.starts_with('-') || text.trim().contains(char::is_control) {
            return Err(bad("that is not a model's name".to_owned()));
        }
        for pair in &pairs {
            let parts = pair.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
            let (key, value) =
                parts.filter(|(_, value)| !value.is_empty()).ok_or_else(|| bad(format!("`{pair}` has no value")))?;
            match key.to_lowercase().replace(['-', '_'], "").as_str() {
                _ if adapter.model_takes_parameters => {}
                "effort" | "reasoning" | "reasoningeffort" | "thinking" => self.reasoning_effort = Some(value.into()),
                "maxturns" => {
                    self.max_turns = Some(value.parse().map_err(|_| bad(format!("`{key}` is a number above 0")))?);
                }
                "agent" => self.agent = Some(value.into()),
                "variant" => self.variant = Some(value.into()),
                _ => return Err(bad(format!("wgm does not know the key `{key}`"))),
            }
        }
        let in_brackets = adapter.model_takes_parameters && !pairs.is_empty();
        Ok(if in_brackets { format!("{id}[{}]", pairs.join(",")) } else { id.to_owned() })
    }
}
