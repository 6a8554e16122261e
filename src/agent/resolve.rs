//! From an agent as the user named it to one that can be launched.

use std::collections::BTreeMap;

use super::adapters::{self, Adapter, Reports};
use super::command::Typed;
use super::local::Local;
use super::login::KeyCommands;
use super::price::{Price, Pricing};
use super::{AgentSpec, Mock, Place, Tier, Tuning};
use crate::error::{Error, Result};
use crate::host::Host;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--model`, which beats the spec's own.
    pub model: Option<String>,
    /// Pipe the prompt to a command that was given in full.
    pub prompt_stdin: bool,
    /// By the model's name.
    pub prices: BTreeMap<String, Price>,
    pub key_commands: KeyCommands,
    /// The names of the variables that the user passes into the sandbox. wgm leaves a login among them alone.
    pub sandbox_env: Vec<String>,
    /// Those among them that take their value from this machine. A project needs no approval to set the others.
    pub passed_env: Vec<String>,
}

#[derive(Clone)]
pub struct Agent {
    pub(super) kind: Kind,
    pub(super) model: Option<String>,
    pub(super) tuning: Tuning,
    pub(super) local: Option<Local>,
    pub(super) options: Options,
    pub(super) host: Host,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// wgm builds the command.
    Named(&'static Adapter),
    /// The adapter is the one whose program the command runs, if any.
    Typed(Typed, Option<&'static Adapter>),
    Mock(Mock),
}

impl Agent {
    /// With no spec, takes the first agent on `PATH`; [`Self::name`] says which. It runs and writes nothing.
    pub fn resolve(spec: Option<&AgentSpec>, options: Options, host: &Host) -> Result<Self> {
        let typed = |typed: Typed| Kind::Typed(typed.clone(), typed.adapter());
        let mut tuning = match spec {
            Some(AgentSpec::Adapter { tuning, .. }) => Tuning::clone(tuning),
            _ => Tuning::default(),
        };
        let (kind, spec_model) = match spec {
            None => (Kind::Named(adapters::find(host)?), None),
            Some(AgentSpec::Adapter { name, model, .. }) => (Kind::Named(adapters::named(name)?), model.as_deref()),
            Some(AgentSpec::Mock(mock)) => (Kind::Mock(mock.clone()), None),
            Some(AgentSpec::Text(text)) if Mock::is_named(text) => (Kind::Mock(Mock::default()), None),
            Some(AgentSpec::Argv(words)) => (typed(Typed::argv(words)?), None),
            Some(AgentSpec::Text(text)) => match adapters::named(text) {
                Ok(adapter) => (Kind::Named(adapter), None),
                Err(_) => (typed(Typed::script(text, options.prompt_stdin)?), None),
            },
        };
        let model = match &kind {
            Kind::Named(adapter) => {
                let named = options.model.as_deref().or(spec_model);
                let model = named.map(|text| tuning.take_from_model(text, adapter)).transpose()?;
                tuning.check(adapter).map(|()| model)?
            }
            Kind::Typed(..) if options.model.is_some() => {
                return Err(Error::config("--model cannot change a command that is given in full")
                    .hint("Put the model in the command, or name an adapter, as in --agent claude --model sonnet."));
            }
            Kind::Typed(typed, adapter) => adapter.and(typed.model()).map(str::to_owned),
            Kind::Mock(_) => None,
        };
        let mut agent = Self { kind, model, tuning, local: None, options, host: host.clone() };
        if let Some((adapter, model)) = agent.adapter().zip(agent.model.as_deref()) {
            let is_typed = matches!(agent.kind, Kind::Typed(..));
            agent.local = if is_typed && !adapter.any_provider { None } else { Local::parse(adapter, model, host)? };
        }
        Ok(agent)
    }

    /// The adapter's name, or a custom command's program.
    pub fn name(&self) -> &str {
        match &self.kind {
            Kind::Named(adapter) | Kind::Typed(_, Some(adapter)) => adapter.name,
            Kind::Typed(typed, None) => typed.program_name(),
            Kind::Mock(_) => Mock::NAME,
        }
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// What it may do in a turn that asks for `wanted`. In the sandbox, the caller's mounts must enforce that.
    pub fn tier(&self, wanted: Tier) -> Tier {
        self.tuning.tier.map_or(wanted, |most| most.min(wanted))
    }

    /// The adapter was written from the CLI's documentation, and has never been run against it.
    pub fn is_untested(&self) -> bool {
        self.adapter().is_some_and(|adapter| adapter.untested)
    }

    /// A custom command may have no model at all.
    pub fn needs_network(&self) -> bool {
        self.adapter().is_some()
    }

    /// Files and folders that the CLI keeps in the project for itself, which are not the agent's work.
    pub fn litter(&self) -> &'static [&'static str] {
        self.adapter().map_or(&[], |adapter| adapter.litter)
    }

    /// Whether it is a command that wgm knows nothing about.
    pub fn is_custom(&self) -> bool {
        self.adapter().is_none()
    }

    /// Whether an adapter writes its command line, as for `--agent claude`, so that it can take any role.
    pub fn is_adapter(&self) -> bool {
        matches!(self.kind, Kind::Named(_))
    }

    pub fn reports_tokens(&self) -> bool {
        self.is_mock() || self.parsed().is_some_and(|adapter| adapter.usage_file.is_none() || self.is_adapter())
    }

    pub fn reports_cost(&self) -> bool {
        self.parsed().is_some_and(|adapter| adapter.reports == Reports::Cost)
            || self.reports_tokens() && self.pricing().price(None).is_some()
    }

    /// Reports what would stop the first turn: a missing program or login, a failing `key_command`, or a local model
    /// that is not being served.
    pub async fn check(&self, place: Place) -> Result<()> {
        let program = match &self.kind {
            Kind::Named(adapter) => adapter.program,
            Kind::Typed(typed, _) => typed.program(),
            Kind::Mock(_) => "bash",
        };
        // Only a shell can tell what a script's first word means.
        let is_direct = !matches!(&self.kind, Kind::Typed(typed, _) if typed.is_script());
        if place == Place::Host && is_direct && self.host.which(program).is_none() {
            return Err(Error::config(format!("cannot find the agent's program `{program}`"))
                .hint("Install it, or add its folder to PATH."));
        }
        if let Some(local) = &self.local {
            local.check().await?;
        }
        self.find_login(place).await?.require(self, place)
    }

    pub(super) fn adapter(&self) -> Option<&'static Adapter> {
        match self.kind {
            Kind::Named(adapter) => Some(adapter),
            Kind::Typed(_, adapter) => adapter,
            Kind::Mock(_) => None,
        }
    }

    pub(super) fn is_mock(&self) -> bool {
        matches!(self.kind, Kind::Mock(_))
    }

    /// The adapter, where the output will be in its format.
    pub(super) fn parsed(&self) -> Option<&'static Adapter> {
        match &self.kind {
            Kind::Named(adapter) => Some(adapter),
            Kind::Typed(typed, adapter) => adapter.filter(|adapter| typed.streams(adapter)),
            Kind::Mock(_) => None,
        }
    }

    pub(super) fn pricing(&self) -> Pricing {
        if self.local.is_some() || self.is_mock() {
            return Pricing::Free;
        }
        Pricing::Listed { prices: self.options.prices.clone(), model: self.model.clone() }
    }
}
