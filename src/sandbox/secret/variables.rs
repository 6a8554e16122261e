//! Secrets that are told by the name of the variable that holds them.

use super::{Redactor, Secret};
use crate::host::Host;

const TELLING_ENDINGS: [&str; 6] = ["APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS"];
/// These end too many other words.
const TELLING_WORDS: [&str; 2] = ["KEY", "PAT"];
/// The length of a key of 128 bits in Base64.
const MIN_BASE64_KEY: usize = 22;

impl Redactor {
    /// Makes a redactor for the secrets in the host's variables.
    pub fn of_host(host: &Host) -> Self {
        let redactor = Self::default();
        let variables = host.vars.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        for (name, value) in variables {
            redactor.add_variable(name, value);
        }
        redactor
    }

    /// Masks a variable's value if it is named like a secret, and otherwise a password in a URL.
    pub fn add_variable(&self, name: &str, value: &str) {
        if let Some(secret) = secret_in(name, value) {
            self.add(&Secret::new(secret));
        }
    }
}

fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_uppercase();
    let telling = name.rsplit('_').next().is_some_and(|last| TELLING_WORDS.contains(&last))
        || name.contains("SECRET_")
        || TELLING_ENDINGS.iter().any(|word| name.ends_with(word));
    // A path to a key, or a plain word such as `postgres`, would only garble the output.
    let secret = if telling && !is_path(value) { Some(value) } else { password_in(value) };
    secret.filter(|secret| secret.len() > 12 || !secret.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// One key in 64 that is written in Base64, as AWS's are, starts with a slash too.
fn is_path(value: &str) -> bool {
    let is_base64 = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let is_key = is_base64 && value.len() >= MIN_BASE64_KEY && value.contains(char::is_uppercase);
    value.starts_with('/') && !is_key
}

/// People leave an `@` in a password unescaped, so it ends at the last `@` before the host.
fn password_in(url: &str) -> Option<&str> {
    let rest = url.split_once("://")?.1;
    let first = rest.find('@')?;
    let end = rest[first..].find(['/', '?', ',', ' ']).map_or(rest.len(), |length| first + length);
    Some(rest[..end].rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_told_by_name_or_by_their_place_in_a_url() {
        for (name, value, expected) in [
            ("gh_token", "ghp_123456789", Some("ghp_123456789")),
            ("AWS_SECRET_ACCESS_KEY", "abc/DEF+123", Some("abc/DEF+123")),
            ("HTTPS_PROXY", "http://me:Pa55word!@proxy:80", Some("Pa55word!")),
            ("DATABASE_URL", "postgres://me:P@55word!@db/app?user=a@b", Some("P@55word!")),
            ("AWS_SECRET_ACCESS_KEY", "/Ab3dEf6hIj9lMn2pQr5/Uv8", Some("/Ab3dEf6hIj9lMn2pQr5/Uv8")),
            ("SSH_KEY", "/Users/Me/.ssh/id_ed25519", None),
            ("POSTGRES_PASSWORD", "postgres", None),
            ("SSH_KEY", "/home/me/key", None),
            ("PGPASSWORD", "Pa55word!", Some("Pa55word!")),
            ("npm_config__authToken", "npm_123456789", Some("npm_123456789")),
            ("KEYBOARD", "en_GB.12345", None),
            ("PATH", "/usr/bin", None),
        ] {
            assert_eq!(super::secret_in(name, value), expected, "{name}");
        }
    }
}
