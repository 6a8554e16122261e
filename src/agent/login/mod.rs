//! Finds an agent's login, and decides how it reaches the agent.

mod file;
mod key_command;
pub(super) mod keys;
mod staged;
mod token;
mod turn;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

pub(super) use file::{Layout, LoginFile};
pub use key_command::KeyCommands;
pub(super) use keys::Key;
pub use staged::Renewal;
pub use token::TokenSetup;
pub(super) use turn::TurnLogin;

use super::local::PREFIX_HINT;
use super::{Agent, Place};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::sandbox::Secret;
use crate::sandbox::egress::{Credential, HostRule};

/// Describes a provider that the agent reaches through wgm's gateway, so that its key stays on the host.
pub(super) struct Gateway {
    pub provider: &'static str,
    pub credential: Credential,
    /// Holds the base URL in the container, for a client that expects the API's version in it.
    pub versioned_url: String,
}

/// Holds the login that was found for a turn, in the forms in which it reaches the agent.
#[derive(Default)]
pub(super) struct Login {
    pub env: BTreeMap<String, String>,
    pub gateways: Vec<Gateway>,
    /// Lists the hosts that the agent must reach without the gateway.
    pub hosts: Vec<HostRule>,
    /// Lists the keys and tokens to redact.
    pub secrets: Vec<Secret>,
    /// Holds the part that the turn's reader keeps.
    pub turn: TurnLogin,
    /// The login file, and the grants in it that the sandbox gets.
    subscription: Option<(&'static LoginFile, Vec<String>)>,
}

impl Agent {
    /// Returns how to give the sandbox a login, where it has none and the CLI can make a long-lived token. That is the
    /// case on macOS, where Claude Code keeps its login in the keychain.
    pub async fn token_setup(&self, place: Place) -> Result<Option<TokenSetup>> {
        let is_missing = self.find_login(place).await?.require(self, place).is_err();
        if is_missing
            && let Some(adapter) = self.adapter()
            && self.host.which(adapter.program).is_some()
        {
            return Ok(TokenSetup::of(adapter, &self.host));
        }
        Ok(None)
    }

    /// Looks for the agent's login in the variables, the key commands, its login file and wgm's stored token. To find
    /// none is no error here: see [`Login::require`].
    pub(super) async fn find_login(&self, place: Place) -> Result<Login> {
        let adapter = self.adapter();
        let sandboxed = place != Place::Host;
        let mut login = Login::default();
        login.turn.hint = adapter.map_or("", |adapter| adapter.login_hint);
        login.turn.commands = self.options.key_commands.clone();
        if self.local.is_some() || self.is_mock() {
            return Ok(login);
        }
        let takes_all = adapter.is_none_or(|adapter| adapter.any_provider);
        let provider = match self.model().and_then(|model| model.split_once('/')) {
            Some((prefix, _)) if takes_all => Some(prefix),
            _ => None,
        };
        let keys = adapter.map_or(keys::WELL_KNOWN, |adapter| adapter.keys);
        let keys: Vec<_> = keys.iter().filter(|key| provider.is_none_or(|provider| key.serves(provider))).collect();
        let is_among = |names: &[String], var: &str| sandboxed && names.iter().any(|name| name == var);

        // A variable that no gateway knows goes only where the user has sent it.
        for var in self.options.key_commands.names() {
            let is_well_known = keys::WELL_KNOWN.iter().any(|key| key.var == var);
            let is_wanted = is_among(&self.options.passed_env, var) || !sandboxed && takes_all && !is_well_known;
            if is_wanted && let Some(secret) = login.variable(self, var).await? {
                login.env.insert(var.to_owned(), secret.expose().to_owned());
            }
        }

        let format = adapter.and_then(|adapter| adapter.login_file.as_ref());
        let saved = format.map_or(Ok(Value::Null), |format| file::read(&format.host_path(&self.host)));
        let content = saved.as_ref().unwrap_or(&Value::Null);
        let mut grants = format.map(|format| format.grants(content, provider)).unwrap_or_default();
        let mut has_login = false;
        for key in &keys {
            if has_login && !takes_all {
                break;
            }
            if is_among(&self.options.sandbox_env, key.var) {
                has_login = true;
            } else if let Some(secret) = login.key(self, key, sandboxed, content, !grants.is_empty()).await? {
                login.add(key, secret, &self.host, sandboxed)?;
                grants.retain(|name| name != key.provider);
                has_login = true;
            }
        }
        if !sandboxed {
            return Ok(login);
        }
        if !has_login {
            saved?;
        }
        if !grants.is_empty() && (takes_all || !has_login) {
            login.subscription = format.map(|format| (format, grants));
        }
        login.allow_hosts(self, &keys, takes_all)?;
        Ok(login)
    }
}

impl Login {
    /// Fails if an adapter's CLI would have no login in the sandbox. On the host the CLI may have a login that wgm
    /// cannot see, and says so itself if it has none.
    pub fn require(&self, agent: &Agent, place: Place) -> Result<()> {
        let Some(adapter) = agent.adapter() else { return Ok(()) };
        if place == Place::Host || agent.local.is_some() {
            return Ok(());
        }
        let is_login = |name: &String| {
            adapter.keys.iter().any(|key| key.var == name)
                || adapter.other_logins.iter().any(|start| name.starts_with(start))
                || adapter.any_provider && name.ends_with("_API_KEY")
        };
        let is_found = !self.turn.key_fixes.is_empty() || self.subscription.is_some();
        if is_found || agent.options.sandbox_env.iter().any(is_login) {
            return Ok(());
        }
        let error =
            Error::config(format!("{} has no login that the sandbox can use", adapter.name)).hint(adapter.login_hint);
        Err(if adapter.any_provider { error.hint(PREFIX_HINT) } else { error })
    }

    /// Returns the path and the content of the sandbox's login file, if the login is a subscription.
    pub async fn stage(&mut self, host: &Host) -> Result<Option<(PathBuf, Vec<u8>)>> {
        let Some((format, grants)) = self.subscription.take() else { return Ok(None) };
        let staged = self.turn.staged.insert(staged::StagedLogin::new(format, grants, host).await?);
        self.secrets.extend(staged.secrets());
        Ok(Some((staged.sandbox_path.clone(), staged.content())))
    }

    /// Returns a variable's value, from the environment or else from its `key_command`.
    async fn variable(&mut self, agent: &Agent, var: &str) -> Result<Option<Secret>> {
        if let Some(value) = agent.host.var(var).map(str::trim).filter(|value| !value.is_empty()) {
            return Ok(Some(self.record_key(Secret::new(value), format!("Check the key in {var}."))));
        }
        let Some(secret) = agent.options.key_commands.get(var, &agent.host).await? else { return Ok(None) };
        self.turn.fetched.push(var.to_owned());
        Ok(Some(self.record_key(secret, format!("Check the key that the key_command for {var} prints."))))
    }

    async fn key(
        &mut self,
        agent: &Agent,
        key: &Key,
        sandboxed: bool,
        saved: &Value,
        subscribed: bool,
    ) -> Result<Option<Secret>> {
        // It is for a provider that the user has not named, so the gateway could not keep it from the agent.
        if key.upstream.is_none() && !key.url_vars.is_empty() && base_url(key, &agent.host).is_none() {
            return Ok(None);
        }
        let adapter = agent.adapter();
        let in_file = adapter.and_then(|adapter| adapter.login_file.as_ref()?.key(saved, key.provider));
        // A key that was exported for other tools must not move a subscriber to paying by the token. On the host, a
        // subscription may be in a keychain, where wgm cannot see it.
        if key.stands_in_for.is_some() && (!sandboxed || subscribed || in_file.is_some()) {
            return Ok(None);
        }
        let secret = self.variable(agent, key.var).await?;
        if secret.is_some() || !sandboxed {
            return Ok(secret);
        }
        if let Some(secret) = in_file {
            return Ok(Some(self.record_key(secret, self.turn.hint.to_owned())));
        }
        let setup = adapter.and_then(|adapter| TokenSetup::of(adapter, &agent.host));
        let Some(setup) = setup.filter(|setup| setup.var == key.var) else { return Ok(None) };
        let fix = format!("Delete the stored token in {}, and run wgm again.", setup.path.display());
        Ok(setup.load()?.map(|secret| self.record_key(secret, fix)))
    }

    fn record_key(&mut self, secret: Secret, fix: String) -> Secret {
        self.secrets.push(secret.clone());
        self.turn.key_fixes.push(fix);
        secret
    }

    fn add(&mut self, key: &Key, secret: Secret, host: &Host, sandboxed: bool) -> Result<()> {
        let var = key.stands_in_for.unwrap_or(key.var);
        let upstream = base_url(key, host).map(|(_, url)| url).or(key.upstream);
        let upstream = match upstream {
            Some(upstream) if sandboxed => upstream,
            _ => {
                self.env.insert(var.to_owned(), secret.expose().to_owned());
                return Ok(());
            }
        };
        let credential = Credential::new(secret, upstream, var)?.placeholder_prefix(key.placeholder_prefix);
        let credential = key.url_vars.iter().fold(credential, |credential, var| credential.url_var(var));
        self.env.extend(credential.env());
        let version = if upstream.trim_end_matches('/').ends_with(key.version) { "" } else { key.version };
        self.gateways.push(Gateway { provider: key.provider, versioned_url: credential.url() + version, credential });
        Ok(())
    }

    /// Lists the hosts that the agent must reach directly. An adapter whose every request goes through the gateway
    /// needs no host at all.
    fn allow_hosts(&mut self, agent: &Agent, keys: &[&Key], takes_all: bool) -> Result<()> {
        let adapter = agent.adapter();
        let is_direct = self.gateways.is_empty() || self.subscription.is_some();
        if adapter.is_none() || takes_all && is_direct {
            self.hosts = HostRule::model_apis();
        }
        if is_direct && let Some(adapter) = adapter {
            for name in adapter.hosts {
                self.hosts.push(name.parse()?);
            }
        }
        // A base URL with no key of wgm's to go with it, such as a proxy that needs none.
        for (var, url) in keys.iter().filter_map(|key| base_url(key, &agent.host)) {
            if !self.env.contains_key(var) && (is_direct || adapter.is_none()) {
                // The check that a credential makes: the URL may hold no password, since the agent will see it.
                Credential::new(Secret::new("none"), url, var)?;
                self.hosts.push(HostRule::for_url(url).context(|| format!("bad {var}"))?);
                self.env.insert(var.to_owned(), url.to_owned());
            }
        }
        Ok(())
    }
}

fn base_url<'a>(key: &Key, host: &'a Host) -> Option<(&'static str, &'a str)> {
    key.url_vars.iter().find_map(|var| Some((*var, host.var(var)?.trim())))
}
