//! A YAML file read into types, with bounds, and with errors that show the line.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::marker::PhantomData;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::granit_parser::{Parser, ScalarStyle};
use serde_saphyr::{Error as YamlError, MessageFormatter, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use crate::error::{Error, Result};

const MAX_DEPTH: usize = 32;
const MAX_ALIASES: usize = 1000;
const MAX_VALUES: usize = 100_000;

/// Holds a YAML file's text and its name, so that errors can quote the line.
pub struct Document<'a> {
    name: &'a str,
    text: &'a str,
    /// Where each line starts. A file can have a fault on every one.
    starts: OnceLock<Vec<usize>>,
}

impl<'a> Document<'a> {
    /// Limits how much of a YAML file a caller should read.
    pub const MAX_BYTES: u64 = 1 << 20;

    /// Wraps a text, without its byte order mark. `name` is what errors call the file.
    pub fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text: text.trim_start_matches('\u{feff}'), starts: OnceLock::new() }
    }

    /// Reads the text of a file that is not opened through a project. It returns `None` when there is no such file.
    pub fn read(path: &Path, name: &str) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::config(format!("cannot read {name}")).caused_by(error)),
            Ok(size) if size as u64 > Self::MAX_BYTES => {
                Err(Error::config(format!("{name} is larger than {} bytes", Self::MAX_BYTES)).hint("Shorten it."))
            }
            Ok(_) => {
                String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).map(Some).ok_or(Error::not_text(name))
            }
        }
    }

    /// Deserializes the text, within limits on its depth, its aliases and its values.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.refuse_misreadings()?;
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_aliases: MAX_ALIASES, max_nodes: MAX_VALUES },
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_VALUES },
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            strict_booleans: true,
            with_snippet: false,
        };
        serde_saphyr::from_str_with_options(self.text, options).map_err(|error| self.explain(&error))
    }

    /// Valid YAML that would silently change a command: `! grep x` is a tag on `grep x`, and an item
    /// that is indented too far is more text of the item above.
    fn refuse_misreadings(&self) -> Result<()> {
        for (event, span) in Parser::new_from_str(self.text).map_while(Result::ok) {
            if let Some(tag) = span.tag_start() {
                let error = self.error_on_line(tag.line(), "YAML reads a leading `!` as a tag, and drops it");
                return Err(
                    error.hint(self.quoted_form(tag.line()).unwrap_or_else(|| "Put the value in quotes.".into()))
                );
            }
            if let Some((_, ScalarStyle::Plain { .. })) = event.scalar()
                && let Some(written) = span.byte_range().and_then(|range| self.text.get(range))
                && let Some(below) = written.lines().skip(1).position(|line| line.trim_start().starts_with("- "))
            {
                let error = self.error_on_line(span.start.line() + 1 + below, "YAML joins this item to the line above");
                return Err(error.hint("Indent every item of a list by the same amount."));
            }
        }
        Ok(())
    }

    /// Returns whether an anchor is set on this line, as in `common: &common`.
    pub(super) fn has_anchor_on(&self, line: u64) -> bool {
        self.line(line as usize)
            .is_some_and(|line| line.split_whitespace().nth(1).is_some_and(|it| it.starts_with('&')))
    }

    /// Returns a scalar as it stands in the file: `1.0`, where YAML read the number 1.
    pub(super) fn as_written<T>(&self, value: &Spanned<T>) -> Option<&'a str> {
        let span = value.defined.span();
        let start = usize::try_from(span.byte_offset()?).ok()?;
        self.text.get(start..)?.get(..usize::try_from(span.byte_len()?).ok()?)
    }

    /// Makes an error that names the file, and quotes the line of `value`.
    pub fn error_at<T>(&self, value: &Spanned<T>, message: &str) -> Error {
        self.error_on_line(value.referenced.line() as usize, message)
    }

    fn error_on_line(&self, number: usize, message: &str) -> Error {
        let name = self.name;
        let message = printable(message);
        Error::config(match self.line(number) {
            Some(line) => format!("{name}:{number}: {message}\n  {number} | {}", printable(line)),
            None => format!("{name}: {message}"),
        })
    }

    fn line(&self, number: usize) -> Option<&'a str> {
        let find = || [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let starts = self.starts.get_or_init(find);
        let line = &self.text[*starts.get(number.checked_sub(1)?)?..*starts.get(number).unwrap_or(&self.text.len())];
        (!line.is_empty()).then(|| line.trim_end_matches(['\r', '\n']))
    }

    fn explain(&self, error: &YamlError) -> Error {
        let line = error.location().map_or(0, |location| location.line() as usize);
        let (message, hint) = match error.original_error() {
            YamlError::SerdeUnknownField { field, expected, .. } => {
                let quoted = || self.quoted_form(line).or_else(|| field.contains(' ').then(|| QUOTE_COLONS.into()));
                let hint = suggest(field, expected).or_else(quoted);
                (
                    format!("unknown key `{field}`"),
                    hint.or_else(|| Some(format!("The keys here are {}.", expected.join(", ")))),
                )
            }
            YamlError::SerdeUnknownVariant { variant, expected, .. } => {
                (format!("`{variant}` is not one of {}", expected.join(", ")), suggest(variant, expected))
            }
            YamlError::NullIntoString { .. } => {
                ("the value is missing".to_owned(), Some("Give it one, or delete the line.".into()))
            }
            YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => (
                "the file is too complex".to_owned(),
                Some(format!("The limits are {MAX_DEPTH} levels, {MAX_ALIASES} aliases and {MAX_VALUES} values.")),
            ),
            YamlError::Unexpected { expected, .. } if expected.contains("sequence") => {
                ("expected a list".to_owned(), Some("Write [a, b], or one `- item` on each line.".into()))
            }
            YamlError::Unexpected { expected, .. } if expected.contains("mapping") => {
                ("expected `key: value` pairs".to_owned(), None)
            }
            other => {
                let indented_by_tab =
                    self.line(line).is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
                let hint = if indented_by_tab {
                    Some("Indent with spaces: YAML allows no tab there.".into())
                } else {
                    self.quoted_form(line)
                };
                (UserMessageFormatter.format_message(other).into_owned(), hint)
            }
        };
        let error = self.error_on_line(line, &message);
        match hint {
            Some(hint) => error.hint(hint),
            None => error,
        }
    }

    /// How to write this line if it is a command that YAML takes for something else.
    fn quoted_form(&self, number: usize) -> Option<String> {
        let line = self.line(number)?.trim();
        let command = line.strip_prefix("- ").map_or(line, str::trim_start);
        let keyed =
            ["run: ", "notify: ", "cost_cmd: ", "setup: "].into_iter().find_map(|key| command.strip_prefix(key));
        let command = keyed.map_or(command, str::trim_start);
        let has_colon = command.split_once(": ").map(|(key, _)| key).or_else(|| command.strip_suffix(':'));
        let misread = has_colon.is_some_and(|key| keyed.is_some() || key.contains([' ', '/']))
            || command.starts_with(['[', '!', '*', '@', '%', '`'])
            || (command.starts_with('"') && !command.ends_with('"'));
        let lead =
            line.strip_suffix(command).filter(|lead| !lead.is_empty() && misread && !command.starts_with('{'))?;
        Some(format!("If that is a command, quote it: {lead}'{}'", printable(&command.replace('\'', "''"))))
    }
}

const QUOTE_COLONS: &str = "If that is a command, put it in quotes: YAML reads `: ` as the end of a key.";

fn suggest(written: &str, known: &[&str]) -> Option<String> {
    nearest_key(written, known).map(|key| format!("Did you mean `{key}`?"))
}

/// Finds the known key that `written` misspells, or adds something such as a unit to.
pub(super) fn nearest_key<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |key: &str| key.chars().filter(char::is_ascii_alphanumeric).take(64).collect::<String>().to_lowercase();
    let is_extended = |key: &str| !written.contains(' ') && written.replace('-', "_").starts_with(&format!("{key}_"));
    let distances = known.iter().map(|key| (strsim::osa_distance(&plain(written), &plain(key)), *key));
    distances
        .filter(|(distance, key)| *distance <= (key.len() / 3).max(1) || is_extended(key))
        .min()
        .map(|(_, key)| key)
}

/// One short line that cannot drive a terminal.
fn printable(text: &str) -> String {
    let safe = |c: char| if matches!(c, '"' | '\'' | '\\') { c.to_string() } else { c.escape_debug().to_string() };
    text.chars().take(500).map(safe).collect()
}

/// Parses a scalar while the deserializer still knows its line.
pub(super) struct Parse<T>(pub PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Holds a mapping, or a scalar that is short for one. An untagged enum would lose the mapping's errors.
#[derive(Clone, Debug)]
pub enum Short<T> {
    Text(String),
    /// YAML read a boolean, a number or null, which is respelt here. `Document::as_written` has its exact text.
    Typed(String),
    /// The value is written as the whole mapping.
    Full(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShortVisitor(PhantomData))
    }
}

struct ShortVisitor<T>(PhantomData<T>);

macro_rules! visit_typed {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Self::Value, E> {
            Ok(Short::Typed(value.to_string()))
        }
    )*};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ShortVisitor<T> {
    type Value = Short<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a command, or `key: value` pairs")
    }

    visit_typed!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Short::Typed(String::new()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Short::Text(text.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(map)).map(Short::Full)
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name().trim_end_matches("Keys").to_owned().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": ["string", "boolean", "number"]}, T::json_schema(generator)]})
    }
}
