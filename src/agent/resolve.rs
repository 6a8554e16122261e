//! From an agent as the user named it to one that can be launched.

use std::collections::BTreeMap;

use super::adapters::{self, Adapter, Reports};
use super::command::UserCommand;
use super::local::LocalModel;
use super::login::KeyCommands;
use super::price::{Price, Pricing};
use super::{AgentSpec, Mock, Place, Tier, Tuning};
use crate::error::{Error, Result};
use crate::host::Host;

/// Holds the run's settings that affect an agent, apart from its [`AgentSpec`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Holds the value of `--model`, which beats the spec's own.
    pub model: Option<String>,
    /// Is true if a command that was given in full gets its prompt on stdin.
    pub prompt_stdin: bool,
    /// Maps models' names to the user's prices.
    pub prices: BTreeMap<String, Price>,
    pub key_commands: KeyCommands,
    /// Names the variables that the user passes into the sandbox. wgm leaves a login among them alone.
    pub sandbox_env: Vec<String>,
    /// Names those of `sandbox_env` that take their value from this machine. A project needs no approval to set the
    /// others.
    pub passed_env: Vec<String>,
}

/// Holds an agent that is ready to launch: its command, its model and its options.
#[derive(Clone)]
pub struct Agent {
    pub(super) kind: Kind,
    pub(super) model: Option<String>,
    pub(super) tuning: Tuning,
    /// Is set if a local server provides the model.
    pub(super) local: Option<LocalModel>,
    pub(super) options: Options,
    pub(super) host: Host,
}

/// Says where an agent's command line comes from.
#[derive(Clone)]
pub(super) enum Kind {
    /// The user named an adapter, which builds the command.
    Named(&'static Adapter),
    /// The user gave the command in full. The adapter is the one whose program it runs, if any.
    Command(UserCommand, Option<&'static Adapter>),
    /// A script stands in for the agent.
    Mock(Mock),
}

impl Agent {
    /// Makes an agent from what the user named, and checks its model and options. With no spec, takes the first agent
    /// on `PATH`; [`Self::name`] says which. It runs and writes nothing.
    pub fn resolve(spec: Option<&AgentSpec>, options: Options, host: &Host) -> Result<Self> {
        let typed = |typed: UserCommand| Kind::Command(typed.clone(), typed.adapter());
        let mut tuning = match spec {
            Some(AgentSpec::Adapter { tuning, .. }) => Tuning::clone(tuning),
            _ => Tuning::default(),
        };
        let (kind, spec_model) = match spec {
            None => (Kind::Named(adapters::find(host)?), None),
            Some(AgentSpec::Adapter { name, model, .. }) => (Kind::Named(adapters::named(name)?), model.as_deref()),
            Some(AgentSpec::Mock(mock)) => (Kind::Mock(mock.clone()), None),
            Some(AgentSpec::Text(text)) if Mock::is_named(text) => (Kind::Mock(Mock::default()), None),
            Some(AgentSpec::Argv(words)) => (typed(UserCommand::argv(words)?), None),
            Some(AgentSpec::Text(text)) => match adapters::named(text) {
                Ok(adapter) => (Kind::Named(adapter), None),
                Err(_) => (typed(UserCommand::script(text, options.prompt_stdin)?), None),
            },
        };
        let model = match &kind {
            Kind::Named(adapter) => {
                let named = options.model.as_deref().or(spec_model);
                let model = match named {
                    Some(text) => Some(tuning.take_from_model(text, adapter)?),
                    None => None,
                };
                tuning.check(adapter)?;
                model
            }
            Kind::Command(..) if options.model.is_some() => {
                return Err(Error::config("--model cannot change a command that is given in full")
                    .hint("Put the model in the command, or name an adapter, as in --agent claude --model sonnet."));
            }
            Kind::Command(typed, Some(_)) => typed.model().map(str::to_owned),
            Kind::Command(_, None) | Kind::Mock(_) => None,
        };
        let mut agent = Self { kind, model, tuning, local: None, options, host: host.clone() };
        if let Some(adapter) = agent.adapter()
            && let Some(model) = agent.model.as_deref()
        {
            let is_typed = matches!(agent.kind, Kind::Command(..));
            agent.local =
                if is_typed && !adapter.any_provider { None } else { LocalModel::parse(adapter, model, host)? };
        }
        Ok(agent)
    }

    /// Returns the adapter's name, or a custom command's program.
    pub fn name(&self) -> &str {
        match &self.kind {
            Kind::Named(adapter) | Kind::Command(_, Some(adapter)) => adapter.name,
            Kind::Command(typed, None) => typed.program_name(),
            Kind::Mock(_) => Mock::NAME,
        }
    }

    /// Returns the model that was asked for. `None` leaves the choice to the CLI.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// Returns what the agent may do in a turn that asks for `wanted`. In the sandbox, the caller's mounts must enforce
    /// that.
    pub fn tier(&self, wanted: Tier) -> Tier {
        self.tuning.tier.map_or(wanted, |most| most.min(wanted))
    }

    /// Returns whether the adapter was written from the CLI's documentation, and has never been run against it.
    pub fn is_untested(&self) -> bool {
        self.adapter().is_some_and(|adapter| adapter.untested)
    }

    /// Returns whether the agent is known to call a model. A custom command may have no model at all.
    pub fn needs_network(&self) -> bool {
        self.adapter().is_some()
    }

    /// Lists the files and folders that the CLI keeps in the project for itself, which are not the agent's work.
    pub fn litter(&self) -> &'static [&'static str] {
        self.adapter().map_or(&[], |adapter| adapter.litter)
    }

    /// Returns whether no adapter knows the agent's program. That is true of the mock too.
    pub fn is_custom(&self) -> bool {
        self.adapter().is_none()
    }

    /// Returns whether an adapter writes the command line, as for `--agent claude`, so that the agent can take any
    /// role.
    pub fn is_adapter(&self) -> bool {
        matches!(self.kind, Kind::Named(_))
    }

    /// Returns whether wgm can learn how many tokens a turn used.
    pub fn reports_tokens(&self) -> bool {
        self.is_mock() || self.parsed().is_some_and(|adapter| adapter.usage_file.is_none() || self.is_adapter())
    }

    /// Returns whether wgm can learn a turn's cost, from the CLI or from its tokens and a price.
    pub fn reports_cost(&self) -> bool {
        self.parsed().is_some_and(|adapter| adapter.reports == Reports::Cost)
            || self.reports_tokens() && self.pricing().price(None).is_some()
    }

    /// Reports what would stop the first turn: a missing program or login, a failing `key_command`, or a local model
    /// that is not being served.
    pub async fn check(&self, place: Place) -> Result<()> {
        let program = match &self.kind {
            Kind::Named(adapter) => adapter.program,
            Kind::Command(typed, _) => typed.program(),
            Kind::Mock(_) => "bash",
        };
        // Only a shell can tell what a script's first word means.
        let is_direct = !matches!(&self.kind, Kind::Command(typed, _) if typed.is_script());
        if place == Place::Host && is_direct && self.host.which(program).is_none() {
            return Err(Error::config(format!("cannot find the agent's program `{program}`"))
                .hint("Install it, or add its folder to PATH."));
        }
        if let Some(local) = &self.local {
            local.check().await?;
        }
        self.find_login(place).await?.require(self, place)
    }

    /// Returns the adapter of the agent's program, even for a command given in full.
    pub(super) fn adapter(&self) -> Option<&'static Adapter> {
        match self.kind {
            Kind::Named(adapter) => Some(adapter),
            Kind::Command(_, adapter) => adapter,
            Kind::Mock(_) => None,
        }
    }

    /// Returns whether a script stands in for the agent.
    pub(super) fn is_mock(&self) -> bool {
        matches!(self.kind, Kind::Mock(_))
    }

    /// Returns the adapter, if the output will be in its format.
    pub(super) fn parsed(&self) -> Option<&'static Adapter> {
        match &self.kind {
            Kind::Named(adapter) => Some(adapter),
            Kind::Command(typed, adapter) => adapter.filter(|adapter| typed.streams(adapter)),
            Kind::Mock(_) => None,
        }
    }

    /// Returns the user's prices, or [`Pricing::Free`] for a local model and the mock.
    pub(super) fn pricing(&self) -> Pricing {
        if self.local.is_some() || self.is_mock() {
            return Pricing::Free;
        }
        Pricing::Listed { prices: self.options.prices.clone(), model: self.model.clone() }
    }
}
