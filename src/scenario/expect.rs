//! What an exact step expects, and how that is compared with what happened.

use std::collections::BTreeMap;

use hyper::HeaderMap;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::vars::{self, Vars};
use super::{Miss, MissKind};
use crate::sandbox::{Exit, Status, describe};

/// The `expect` keys of an exact step. Every key that is given must hold.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    status: Option<u16>,
    headers: Option<BTreeMap<String, String>>,
    exit: Option<u8>,
    stdout: Option<String>,
    screen: Option<String>,
    json: Option<Value>,
    contains: Option<String>,
    matches: Option<String>,
}

/// What the software did in answer to a step.
pub enum Observation {
    /// The service answered a request.
    Response { status: u16, headers: HeaderMap, body: String },
    /// A command ran to its end.
    Exited { exit: Exit, stdout: String, stderr: String },
    /// A terminal program shows this text. `exit` is `None` while it runs.
    Screen { exit: Option<Exit>, text: String },
}

impl Observation {
    /// Returns the text that `json` and `capture` read: the body, the standard output or the screen.
    pub fn answer(&self) -> &str {
        match self {
            Self::Response { body: text, .. } | Self::Exited { stdout: text, .. } | Self::Screen { text, .. } => text,
        }
    }
}

impl Expect {
    /// Returns the names of the keys that are given.
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        let Self { status, headers, exit, stdout, screen, json, contains, matches } = self;
        let given = [
            ("status", status.is_some()),
            ("headers", headers.is_some()),
            ("exit", exit.is_some()),
            ("stdout", stdout.is_some()),
            ("screen", screen.is_some()),
            ("json", json.is_some()),
            ("contains", contains.is_some()),
            ("matches", matches.is_some()),
        ];
        given.into_iter().filter(|(_, is_given)| *is_given).map(|(key, _)| key)
    }

    /// Checks that `matches` is a valid regular expression, before its placeholders have values.
    pub fn check(&self) -> Result<(), String> {
        let Some(pattern) = &self.matches else { return Ok(()) };
        if let Err(error) = regex(&vars::blanked(pattern)) {
            let error = error.to_string();
            return Err(format!("`matches` is no regular expression: {}", error.lines().last().unwrap_or_default()));
        }
        Ok(())
    }

    /// Returns the first way in which `seen` falls short as an error. A step that expects nothing must simply succeed.
    pub fn verify(&self, seen: &Observation, vars: &Vars) -> Result<(), Miss> {
        let bare = self.keys().next().is_none();
        let (kind, text) = match seen {
            Observation::Response { status, headers, body } => {
                if self.status.map_or(bare && *status >= 400, |wanted| wanted != *status) {
                    let wanted = self.status.map_or("a status under 400".to_owned(), |status| status.to_string());
                    return Err(Miss::new(MissKind::Status, wanted, format!("{status}\n{body}")));
                }
                self.verify_headers(headers, vars)?;
                (MissKind::Body, body.clone())
            }
            Observation::Exited { exit, stdout, stderr } => {
                let text = format!("{stdout}{stderr}");
                let wanted_exit = if bare { Some(0) } else { self.exit };
                verify_exit(wanted_exit, Some(*exit), &text)?;
                if let Some(wanted) = self.stdout.as_deref().map(|text| vars.fill(text)).transpose()?
                    && wanted != *stdout
                {
                    return Err(Miss::new(MissKind::Output, format!("{wanted:?}"), format!("{stdout:?}\n{stderr}")));
                }
                (MissKind::Output, text)
            }
            Observation::Screen { exit, text } => {
                verify_exit(self.exit, *exit, text)?;
                (MissKind::Screen, text.clone())
            }
        };
        let require =
            |holds: bool, expected: String| if holds { Ok(()) } else { Err(Miss::new(kind, expected, &text)) };
        for part in self.screen.iter().chain(&self.contains) {
            let part = vars.fill(part)?;
            require(text.contains(&part), format!("text that contains {part:?}"))?;
        }
        if let Some(pattern) = &self.matches {
            let pattern = vars.fill_with(pattern, |_, value| regex::escape(value))?;
            require(regex(&pattern).is_ok_and(|regex| regex.is_match(&text)), format!("text that matches {pattern}"))?;
        }
        if let Some(json) = &self.json {
            let wanted = vars.fill_json(json)?;
            let found = serde_json::from_str(seen.answer());
            require(found.is_ok_and(|found| is_subset(&wanted, &found)), format!("JSON that includes {wanted}"))?;
        }
        Ok(())
    }

    /// `application/json` also matches `application/json; charset=utf-8`.
    fn verify_headers(&self, headers: &HeaderMap, vars: &Vars) -> Result<(), Miss> {
        for (name, wanted) in self.headers.iter().flatten() {
            let wanted = vars.fill(wanted)?;
            let mut values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            if !values
                .any(|value| value.strip_prefix(&wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(';')))
            {
                return Err(Miss::new(MissKind::Headers, format!("{name}: {wanted}"), format!("{headers:?}")));
            }
        }
        Ok(())
    }
}

fn verify_exit(wanted: Option<u8>, exit: Option<Exit>, output: &str) -> Result<(), Miss> {
    let Some(code) = wanted else { return Ok(()) };
    if exit.is_some_and(|exit| exit.status == Status::Code(code)) {
        return Ok(());
    }
    let observed = exit.map_or("is still running".to_owned(), describe);
    Err(Miss::new(MissKind::ExitCode, format!("exit status {code}"), format!("it {observed}\n{output}")))
}

fn regex(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).multi_line(true).crlf(true).build()
}

/// An object may have further fields. A list must have the same length and order.
fn is_subset(wanted: &Value, found: &Value) -> bool {
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(found)) => {
            wanted.iter().all(|(key, wanted)| found.get(key).is_some_and(|found| is_subset(wanted, found)))
        }
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len() && wanted.iter().zip(found).all(|(wanted, found)| is_subset(wanted, found))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => wanted == found,
    }
}
