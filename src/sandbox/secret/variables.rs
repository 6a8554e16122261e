//! Secrets that are told by the name of the variable that holds them.

use super::{Redactor, Secret};
use crate::host::Host;

const TELLING_WORDS: [&str; 8] = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PAT", "CREDENTIALS"];

impl Redactor {
    pub fn of_host(host: &Host) -> Self {
        let redactor = Self::default();
        let variables = host.vars.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        variables.for_each(|(name, value)| redactor.add_variable(name, value));
        redactor
    }

    /// Covers its value if it is named like a secret, and otherwise a password in a URL.
    pub fn add_variable(&self, name: &str, value: &str) {
        secret_in(name, value).into_iter().for_each(|secret| self.add(&Secret::new(secret)));
    }
}

fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_uppercase();
    let telling = name.rsplit('_').next().is_some_and(|last| TELLING_WORDS.contains(&last)) || name.contains("SECRET_");
    let in_url = || value.split_once("://")?.1.split_once('@')?.0.split_once(':').map(|(_, password)| password);
    // A path to a key, or a plain word such as `postgres`, would only garble the output.
    let secret = if telling && !value.starts_with('/') { Some(value) } else { in_url() };
    secret.filter(|secret| secret.len() > 12 || !secret.bytes().all(|byte| byte.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_told_by_name_or_by_their_place_in_a_url() {
        for (name, value, expected) in [
            ("gh_token", "ghp_123456789", Some("ghp_123456789")),
            ("AWS_SECRET_ACCESS_KEY", "abc/DEF+123", Some("abc/DEF+123")),
            ("HTTPS_PROXY", "http://me:Pa55word!@proxy:80", Some("Pa55word!")),
            ("POSTGRES_PASSWORD", "postgres", None),
            ("SSH_KEY", "/home/me/key", None),
            ("KEYBOARD", "en_GB.12345", None),
            ("PATH", "/usr/bin", None),
        ] {
            assert_eq!(super::secret_in(name, value), expected, "{name}");
        }
    }
}
