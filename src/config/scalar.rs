//! Values that are written as one piece of text. Flags, variables and files share these parsers, and
//! a file's value is read from its text, so YAML's own idea of `08` or `no` never matters.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::EnvVar;
use crate::error::Error;
use crate::journal::Cost;
use crate::sandbox::egress::HostRule;

type Parsed<T> = Result<T, String>;

/// Declares a checked value: its type, its JSON Schema and its parser.
macro_rules! scalar {
    ($(#[$doc:meta])* $name:ident($inner:ty), $schema:tt, $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, PartialOrd)]
        pub struct $name(pub $inner);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Parsed<Self> {
                let parse: fn(&str) -> Parsed<$inner> = $parse;
                parse(text).map(Self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(super::yaml::Parse(std::marker::PhantomData))
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

scalar! {
    /// Holds a whole number from 0.
    Count(u64), {"type": "integer", "minimum": 0}, count
}
scalar! {
    /// Holds a whole number from 0 to 100.
    Percent(u8), {"type": "integer", "minimum": 0, "maximum": 100}, |text| {
        u8::try_from(count(text)?).ok().filter(|n| *n <= 100).ok_or_else(|| expected("a non-negative integer up to 100"))
    }
}
scalar! {
    /// Holds a duration, written as seconds or with units, as in `1h30m`.
    Span(Duration), {"type": ["integer", "string"], "minimum": 0, "pattern": "^([0-9]+ ?[smhd]? ?)+$"}, span
}
scalar! {
    /// Holds a size, written with its unit, as in `512m`.
    Bytes(NonZeroU64), {"type": "string", "pattern": "^[0-9.]+ ?[kKmMgGtT]i?[bB]?$"}, bytes
}
scalar! {
    /// Holds an amount of money that is not negative.
    Money(Cost), {"type": ["number", "string"], "minimum": 0}, |text| {
        text.parse().map_err(|_| expected("a non-negative number"))
    }
}
scalar! {
    /// Holds a number of CPUs, which may be a fraction. 0 is no limit.
    Cpus(f64), {"type": "number", "minimum": 0}, |text| {
        let usable = |n: &f64| *n == 0.0 || (0.01..=4096.0).contains(n);
        text.parse().ok().filter(usable).ok_or_else(|| expected("a number of CPUs from 0.01 to 4096, or 0 for no limit"))
    }
}
scalar! {
    /// Holds a boolean, written as true, yes, on or 1, or their opposites.
    Switch(bool), {"type": "boolean"}, |text| match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(expected("true or false (or 1 or 0)")),
    }
}
scalar! {
    /// Holds a bash command that is more than comments, and fits in one argument.
    Command(String), {"type": ["string", "boolean", "number"]}, |text| {
        // bash gets it as one argument, and Linux takes no longer one.
        if text.len() >= 128 << 10 {
            return Err(expected("a command of less than 128 KiB; put a longer one in a script"));
        }
        let runs = text.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'));
        checked(text, runs && !text.contains('\0'), "a command")
    }
}
scalar! {
    /// Holds a model's name, which cannot be taken for a flag.
    Model(String), {"type": "string"}, |text| {
        checked(text, is_name(text, |c| c.is_ascii_graphic()), "a model's name, such as sonnet or ollama/qwen3")
    }
}
scalar! {
    /// Holds an image reference, such as `postgres:17`.
    Image(String), {"type": "string"}, |text| {
        let valid = is_name(text, |c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
        checked(text, valid, "an image reference, such as postgres:17")
    }
}
scalar! {
    /// Holds a Debian package's name.
    Package(String), {"type": "string", "pattern": "^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$"}, |text| {
        // apt reads a trailing `-` as "remove this package".
        let valid = is_name(text, |c| matches!(c, 'a'..='z' | '0'..='9' | '+' | '.' | '-')) && !text.ends_with(['-', '.']);
        checked(text, valid && text.len() > 1, "a Debian package's name, such as libpq-dev")
    }
}
scalar! {
    /// Holds a name made of letters, digits, `.`, `_` and `-`.
    Name(String), {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_.-]*$"}, |text| {
        checked(text, is_name(text, |c| c.is_ascii_alphanumeric() || "._-".contains(c)), "letters, digits, `.`, `_` and `-`")
    }
}
scalar! {
    /// Holds the name of an environment variable.
    VarName(String), {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}, |text| {
        let valid = text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        checked(text, valid, "a variable's name: letters, digits and `_`")
    }
}
scalar! {
    /// Holds a valid glob that stays inside the project.
    Glob(String), {"type": "string"}, |text| {
        let glob = text.trim_start_matches("./");
        globset::Glob::new(glob).map_err(|error| error.kind().to_string())?;
        let inside = !glob.is_empty() && !glob.starts_with('/') && glob.split('/').all(|part| part != "..");
        checked(glob, inside, "a pattern relative to the project, such as tests/**")
    }
}
scalar! {
    /// Holds a host that the sandbox may connect to, written as `HOST[:PORT]`.
    Allowed(HostRule), {"type": "string"}, |text| text.parse().map_err(|error| with_hints(&error))
}
scalar! {
    /// Holds `NAME`, which passes on the host's variable, or `NAME=VALUE`.
    Variable((String, Option<String>)), {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*(=|$)"}, |text| {
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.to_owned())));
        Ok((name.parse::<VarName>()?.0, value))
    }
}

impl From<Variable> for EnvVar {
    fn from(Variable((name, value)): Variable) -> Self {
        Self { name, value }
    }
}

/// Puts an error and its hints in one text, for a parser whose errors are strings.
pub(super) fn with_hints(error: &Error) -> String {
    format!("{error}. {}", error.hints().join(" "))
}

fn expected(what: &str) -> String {
    format!("expected {what}")
}

fn checked(text: &str, valid: bool, what: &str) -> Parsed<String> {
    if valid { Ok(text.to_owned()) } else { Err(expected(what)) }
}

/// Cannot be taken for an option by the program that it is passed to.
fn is_name(text: &str, allowed: fn(char) -> bool) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(allowed)
}

fn count(text: &str) -> Parsed<u64> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(expected("a non-negative integer"));
    }
    text.parse().map_err(|_| expected("a non-negative integer below 2^64"))
}

impl Span {
    /// Parses a flag's value, which is a whole number of seconds with no unit.
    pub(super) fn seconds(text: &str) -> Parsed<Self> {
        count(text).and_then(duration).map(Self)
    }
}

/// Bounded, so that adding it to a clock cannot overflow.
fn duration(seconds: u64) -> Parsed<Duration> {
    let bounded = u32::try_from(seconds).map_err(|_| expected("a non-negative integer of seconds below 2^32"))?;
    Ok(Duration::from_secs(bounded.into()))
}

fn span(text: &str) -> Parsed<Duration> {
    let part = |part: &str| {
        let (number, unit) = part.split_at_checked(part.len().checked_sub(1)?)?;
        let (_, seconds) =
            [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)].into_iter().find(|(name, _)| *name == unit)?;
        Some(count(number.trim()).ok()?.saturating_mul(seconds))
    };
    let with_units =
        || text.split_inclusive(char::is_alphabetic).map(part).reduce(|a, b| Some(a?.saturating_add(b?)))?;
    let seconds = count(text).ok().or_else(with_units);
    duration(seconds.ok_or_else(|| expected("a non-negative integer of seconds, or a duration such as 10m or 1h30m"))?)
}

fn bytes(text: &str) -> Parsed<NonZeroU64> {
    let size = || {
        let text = text.to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        let unit = unit.trim_end_matches('b').trim_end_matches('i');
        let power = ["k", "m", "g", "t"].into_iter().position(|name| name == unit)?;
        let bytes = number.trim().parse::<f64>().ok()? * (1024_u64 << (10 * power)) as f64;
        NonZeroU64::new(bytes as u64).filter(|bytes| (1 << 20..=1 << 50).contains(&bytes.get()))
    };
    size().ok_or_else(|| expected("a size from 1m to 1024t with its unit, such as 512m or 8g"))
}
