//! What a user sets on an adapter besides its model.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::Tier;
use super::adapters::Adapter;
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// An agent that reaches it has not failed: its work is judged as it stands.
    pub max_turns: Option<NonZeroU32>,
    /// Claude Code's, in place of skipping permissions.
    pub permission_mode: Option<String>,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub reasoning_effort: Option<String>,
    /// One of the CLI's own named agents.
    pub agent: Option<String>,
    pub variant: Option<String>,
    /// opencode with no plugins.
    pub pure: bool,
    /// `false` leaves out the flag that approves every tool.
    pub approve_all: Option<bool>,
    /// wgm's own variables, such as a login's, come before these.
    pub env: BTreeMap<String, String>,
    pub extra_args: Vec<String>,
    /// Each iteration goes on with the conversation of the one before.
    pub resume: bool,
    /// The most that the agent may do, whatever its turn asks for.
    pub tier: Option<Tier>,
}

/// A setting that becomes one flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knob {
    MaxTurns,
    PermissionMode,
    AllowedTools,
    DisallowedTools,
    ReasoningEffort,
    Agent,
    Variant,
    Pure,
}

impl Knob {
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

/// Whether a CLI has a flag for the option of this name.
pub fn has_option(adapter: &str, option: &str) -> bool {
    super::adapters::named(adapter).is_ok_and(|adapter| adapter.flags.iter().any(|(knob, _)| knob.name() == option))
}

impl Tuning {
    /// Whether it has settings that, with the sandbox off, can make the CLI do anything on this machine.
    pub fn is_unbounded(&self) -> bool {
        !self.env.is_empty() || !self.extra_args.is_empty()
    }

    pub(super) fn approves_all(&self) -> bool {
        self.approve_all != Some(false) && self.own_permission_mode().is_none()
    }

    fn own_permission_mode(&self) -> Option<&String> {
        self.permission_mode.as_ref().filter(|mode| *mode != "bypassPermissions")
    }

    fn knobs(&self) -> impl Iterator<Item = (Knob, String)> {
        let list = |items: &[String]| (!items.is_empty()).then(|| items.join(","));
        let all = [
            (Knob::MaxTurns, self.max_turns.map(|turns| turns.to_string())),
            (Knob::PermissionMode, self.own_permission_mode().cloned()),
            (Knob::AllowedTools, list(&self.allowed_tools)),
            (Knob::DisallowedTools, list(&self.disallowed_tools)),
            (Knob::ReasoningEffort, self.reasoning_effort.clone()),
            (Knob::Agent, self.agent.clone()),
            (Knob::Variant, self.variant.clone()),
            (Knob::Pure, self.pure.then(String::new)),
        ];
        all.into_iter().filter_map(|(knob, value)| Some((knob, value?)))
    }

    /// A limit that was passed over in silence would not hold.
    pub(super) fn check(&self, adapter: &Adapter) -> Result<()> {
        if let Some((knob, _)) = self.knobs().find(|(knob, _)| adapter.flag(*knob).is_none()) {
            let known: Vec<_> = adapter.flags.iter().map(|(knob, _)| knob.name()).chain(["env", "extraArgs"]).collect();
            return Err(Error::config(format!("{} has no option `{}`", adapter.name, knob.name()))
                .hint(format!("Remove it. This agent takes {}.", known.join(", "))));
        }
        if self.words(adapter, Tier::Full).iter().chain(self.env.values()).any(|word| word.contains('\0')) {
            return Err(Error::config("the agent's options cannot hold a NUL character"));
        }
        Ok(())
    }

    /// A value is joined to its flag, so that it cannot read as another.
    pub(super) fn words(&self, adapter: &Adapter, tier: Tier) -> Vec<String> {
        let knobs = self.knobs().filter(|(knob, _)| *knob != Knob::PermissionMode || tier == Tier::Full);
        let flags = knobs.filter_map(|(knob, value)| Some(format!("{}{value}", adapter.flag(knob)?)));
        flags.chain(self.extra_args.iter().cloned()).collect()
    }

    /// Takes the settings out of `id,key=value,…`, and returns the model as the CLI names it.
    pub(super) fn take_from_model(&mut self, text: &str, adapter: &Adapter) -> Result<String> {
        let bad = |why: String| {
            Error::config(format!("bad model {text:?}: {why}"))
                .hint("Write it as in --model sonnet, or --model opus,effort=high. The keys are effort, maxTurns, agent and variant.")
        };
        let (id, pairs) = text.split_once(',').filter(|(id, _)| !id.contains('[')).unwrap_or((text, ""));
        let (id, pairs) = (id.trim(), Vec::from_iter(pairs.split(',').map(str::trim).filter(|pair| !pair.is_empty())));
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
