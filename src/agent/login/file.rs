//! The one file in which a CLI keeps a subscription's login.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base64::Engine;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::{Mount, Secret};

const MAX_TOKEN: usize = 16 * 1024;
const MAX_LIFETIME: SignedDuration = SignedDuration::from_hours(2 * 366 * 24);
/// Claude Code and Codex refresh a token this long before it expires.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// Describes where a CLI's login file is, and how it is laid out. The file holds grants: objects with an access token
/// and the means to refresh it.
pub(in crate::agent) struct LoginFile {
    /// Names the variable that replaces `dir` on the host.
    pub dir_var: &'static str,
    /// Names the file's usual folder, under the home directory.
    pub dir: &'static str,
    /// Holds the file's path in that folder.
    pub name: &'static str,
    pub layout: Layout,
    /// Lists JSON pointers to the tokens in a grant, with the access token first.
    pub tokens: &'static [&'static str],
    /// Points to a time that each refresh moves forward: an expiry in milliseconds, or the moment of the refresh as
    /// text.
    pub stamp: &'static str,
    /// Points to where a grant may hold a plain API key.
    pub api_key: Option<&'static str>,
}

/// Says where the grants are in a login file.
pub(in crate::agent) enum Layout {
    /// The file is one grant.
    Whole,
    /// The grant is under this key. The file has other secrets beside it, which stay on the host.
    Under(&'static str),
    /// The file has one grant under each provider's name.
    ByProvider,
}

impl LoginFile {
    /// Returns the path of the user's own file, which `dir_var` may move.
    pub(super) fn host_path(&self, host: &Host) -> PathBuf {
        host.var(self.dir_var).map_or_else(|| host.home.join(self.dir), |dir| host.cwd.join(dir)).join(self.name)
    }

    /// Returns the path of the copy under the sandbox's home.
    pub(super) fn sandbox_path(&self) -> PathBuf {
        Path::new(Mount::HOME).join(self.dir).join(self.name)
    }

    /// Returns the names of the grants that have an access token. A grant that is the whole file has the empty name.
    pub(super) fn grants(&self, file: &Value, provider: Option<&str>) -> Vec<String> {
        let names = match (&self.layout, provider) {
            (Layout::Whole, _) => vec![""],
            (Layout::Under(name), _) => vec![*name],
            (Layout::ByProvider, Some(provider)) => vec![provider],
            (Layout::ByProvider, None) => {
                file.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect()
            }
        };
        names.into_iter().filter(|name| self.access_token(grant(file, name)).is_some()).map(str::to_owned).collect()
    }

    /// Returns this provider's plain API key, if its grant has one and is no subscription.
    pub(super) fn key(&self, file: &Value, provider: &str) -> Option<Secret> {
        let grant = grant(file, if matches!(self.layout, Layout::ByProvider) { provider } else { "" });
        let key = grant.pointer(self.api_key?)?.as_str().filter(|key| !key.is_empty())?;
        if self.access_token(grant).is_some() {
            return None;
        }
        Some(Secret::new(key))
    }

    /// Builds the sandbox's copy of the file, which has only these grants, without their API keys.
    pub(super) fn excerpt(&self, file: &Value, names: &[String]) -> Value {
        let mut excerpt = json!({});
        for name in names {
            let mut copy = grant(file, name).clone();
            if let Some(key) = self.api_key.and_then(|pointer| copy.pointer_mut(pointer)) {
                *key = Value::Null;
            }
            *grant_mut(&mut excerpt, name) = copy;
        }
        excerpt
    }

    /// Returns a grant's value for each pointer in `tokens`.
    pub(super) fn tokens<'a>(&self, grant: &'a Value) -> Vec<Option<&'a str>> {
        self.tokens.iter().map(|pointer| grant.pointer(pointer)?.as_str()).collect()
    }

    fn access_token<'a>(&self, grant: &'a Value) -> Option<&'a str> {
        grant.pointer(self.tokens.first()?)?.as_str().filter(|token| !token.is_empty())
    }

    fn stamp(&self, grant: &Value) -> Option<Timestamp> {
        match grant.pointer(self.stamp)? {
            Value::String(text) if text.len() < 64 => text.parse().ok(),
            number => Timestamp::from_millisecond(number.as_f64()? as i64).ok(),
        }
    }

    /// Returns whether the CLI will refresh this grant before it uses it.
    pub(super) fn is_due(&self, grant: &Value) -> bool {
        let states_expiry = grant.pointer(self.stamp).is_some_and(|stamp| stamp.as_f64() > Some(0.0));
        let stated = if states_expiry { self.stamp(grant) } else { None };
        let expiry = stated.or_else(|| jwt_expiry(self.access_token(grant)?));
        expiry.is_some_and(|expiry| Timestamp::now().duration_until(expiry) < REFRESH_MARGIN)
    }

    /// Returns `old` with the tokens and the stamp of `new`, if `new` looks like a refresh of it. The agent could have
    /// written anything, so nothing else is taken.
    pub(super) fn refreshed(&self, old: &Value, new: &Value) -> Option<Value> {
        let stamp = self.stamp(new)?;
        let is_later =
            self.stamp(old).is_none_or(|old| stamp > old) && Timestamp::now().duration_until(stamp) < MAX_LIFETIME;
        if !is_later || self.tokens(old) == self.tokens(new) {
            return None;
        }
        let mut merged = old.clone();
        for pointer in self.tokens {
            if let Some(slot) = merged.pointer_mut(pointer).filter(|slot| slot.is_string()) {
                *slot = new.pointer(pointer)?.as_str().filter(|token| is_token(token))?.into();
            }
        }
        if let Some(slot) = merged.pointer_mut(self.stamp) {
            *slot = new
                .pointer(self.stamp)
                .filter(|stamp| slot.is_null() || stamp.is_string() == slot.is_string())?
                .clone();
        }
        Some(merged)
    }
}

/// Returns whether a text has the length and the characters of a token.
pub(super) fn is_token(text: &str) -> bool {
    (16..=MAX_TOKEN).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Returns the grant of this name. The empty name is the whole file.
pub(super) fn grant<'a>(file: &'a Value, name: &str) -> &'a Value {
    if name.is_empty() { file } else { &file[name] }
}

/// Returns the grant of this name for writing, and adds it if it is missing. `file` must be an object.
pub(super) fn grant_mut<'a>(file: &'a mut Value, name: &str) -> &'a mut Value {
    if name.is_empty() { file } else { &mut file[name] }
}

/// Reads a login file as JSON. A missing file reads as null.
pub(super) fn read(path: &Path) -> Result<Value> {
    let bad =
        || Error::config(format!("cannot read the login in {}", path.display())).hint("Log in to the agent again.");
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
        Err(error) => Err(bad().caused_by(error)),
        Ok(text) => serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| bad().caused_by(error)),
    }
}

fn jwt_expiry(token: &str) -> Option<Timestamp> {
    let claims = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?).ok()
}
