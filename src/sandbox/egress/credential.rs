//! A key that stays on the host, and what the container is given in its place.

use url::Url;

use super::{GATEWAY_PORT, HostRule};
use crate::error::{Error, Result};
use crate::sandbox::Secret;

/// Holds an API key and the provider that it is for. The container gets a placeholder and a gateway URL instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    key: Secret,
    /// This is the provider's base URL, the only place that the key is sent to.
    pub(super) upstream: Url,
    key_vars: Vec<String>,
    url_vars: Vec<String>,
    prefix: String,
}

impl Credential {
    /// Checks a key and its provider's URL. `upstream` is the base URL that the agent would use on the host, with its
    /// path: [`Self::url`] stands for all of it. `key_var` is the variable that the agent reads its key from.
    pub fn new(key: Secret, upstream: &str, key_var: &str) -> Result<Self> {
        let key = Secret::new(key.expose().trim());
        if key.expose().is_empty() || !key.expose().bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return Err(Error::config(format!("the key for {key_var} is empty or is not one line of plain text"))
                .hint("Set it to the key alone."));
        }
        // The URL is not repeated, since it may hold a password.
        let bad = |why: &str| {
            Error::config(format!("the base URL for {key_var} {why}"))
                .hint("Write it like https://api.example.com or http://localhost:4000/v1.")
        };
        let upstream = Url::parse(upstream.trim())
            .ok()
            .filter(|url| HostRule::for_url(url.as_str()).is_ok())
            .ok_or_else(|| bad("must start with http:// or https:// and name a host"))?;
        if !upstream.username().is_empty() || upstream.password().is_some() || upstream.query().is_some() {
            return Err(bad("cannot hold a user name, a password or a query"));
        }
        Ok(Self { key, upstream, key_vars: vec![key_var.to_owned()], url_vars: Vec::new(), prefix: String::new() })
    }

    /// Adds a variable that is set to [`Self::url`] in the container.
    pub fn url_var(mut self, name: &str) -> Self {
        self.url_vars.push(name.to_owned());
        self
    }

    /// Starts the placeholder with this, for a CLI that tells kinds of token apart by their prefix.
    pub fn placeholder_prefix(mut self, prefix: &str) -> Self {
        prefix.clone_into(&mut self.prefix);
        self
    }

    /// Returns the real key, which must never enter the container.
    pub fn key(&self) -> &Secret {
        &self.key
    }

    /// Returns the text that the container uses as its key. It is worth nothing anywhere else, and is not derived from
    /// the key.
    pub fn placeholder(&self) -> String {
        format!("{}wgm-placeholder-{}", self.prefix, crate::digest::short(self.key_vars.join(" ")))
    }

    /// Returns the base URL to use inside the container, which leads to the gateway. It has no trailing slash.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{GATEWAY_PORT}/{}", self.route())
    }

    /// Returns the variables that the container gets for this credential.
    pub fn env(&self) -> impl Iterator<Item = (String, String)> {
        let keys = self.key_vars.iter().map(|name| (name.clone(), self.placeholder()));
        keys.chain(self.url_vars.iter().map(|name| (name.clone(), self.url())))
    }

    /// Returns the first path segment of this provider at the gateway. Keys for the same provider share it.
    pub(super) fn route(&self) -> String {
        crate::digest::short(self.base())
    }

    /// Returns the provider's base URL, with no trailing slash.
    pub(super) fn base(&self) -> &str {
        self.upstream[..url::Position::AfterPath].trim_end_matches('/')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_container_is_told_nothing_of_the_key() {
        let credential = |key| Credential::new(Secret::new(key), "https://api.example.com/v1/", "KEY").unwrap();
        let first = credential("first-real-key\r\n").url_var("URL").placeholder_prefix("sk-");
        assert_eq!(first.key().expose(), "first-real-key");
        assert_eq!(first.placeholder(), format!("sk-{}", credential("other").placeholder()));
        assert_eq!(first.env().collect::<Vec<_>>(), [("KEY".into(), first.placeholder()), ("URL".into(), first.url())]);
        assert!(!format!("{first:?}").contains("real-key"));
    }

    #[test]
    fn a_bad_key_or_url_is_refused_without_being_repeated() {
        for (key, url) in [
            (" ", "https://a.example"),
            ("hunter2\nmore", "https://a.example"),
            ("key", "localhost:4000"),
            ("key", "https://me:hunter2@a.example"),
            ("key", "https://a.example/?key=hunter2"),
        ] {
            let error = Credential::new(Secret::new(key), url, "KEY").unwrap_err();
            assert!(!format!("{error:?}").contains("hunter2"));
        }
    }
}
