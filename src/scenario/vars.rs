//! Values that one step captures and later steps use as `{{name}}`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::{Miss, MissKind};

/// The most bytes that one scenario may fill in. A step that repeats what the last one captured multiplies it.
const MAX_FILLED: usize = 64 << 20;

/// The values that a scenario's steps have captured so far, by name.
#[derive(Default)]
pub struct Vars {
    /// A name with no value is one whose capture failed.
    values: BTreeMap<String, Option<Value>>,
    filled: AtomicUsize,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices("}}").filter_map(|(end, _)| {
        let before = text[..end].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_- ".contains(c));
        let start = before.strip_suffix("{{")?.len();
        let name = text[before.len()..end].trim();
        if is_name(name) { Some((start..end + 2, name)) } else { None }
    })
}

/// Returns the name of each `{{name}}` placeholder in the text.
pub fn named_in(text: &str) -> impl Iterator<Item = String> + use<> {
    Vec::from_iter(placeholders(text).map(|(_, name)| name.to_owned())).into_iter()
}

/// Replaces each placeholder with a letter, so that the rest can be checked before there are values.
pub fn blanked(text: &str) -> String {
    let mut blanked = String::new();
    let mut from = 0;
    for (place, _) in placeholders(text) {
        blanked.extend([&text[from..place.start], "x"]);
        from = place.end;
    }
    blanked + &text[from..]
}

/// Converts a path such as `$.items[0].id` to a JSON pointer. It refuses a bad `name`, wildcards and filters.
pub fn pointer(name: &str, path: &str) -> Result<String, String> {
    let invalid = || format!("cannot capture `{name}: {path}`; write it like `id: $.items[0].id`");
    let rest = path.trim().strip_prefix('$').ok_or_else(invalid)?;
    let starts_well = rest.is_empty() || rest.starts_with(['.', '[']);
    let is_plain = !rest.contains(['*', '?', '"', '\'', ':']) && !rest.contains("..");
    if !starts_well || !is_plain || !is_name(name) {
        return Err(invalid());
    }
    let parts = rest.split(['.', '[', ']']).filter(|part| !part.is_empty());
    Ok(parts.map(|part| format!("/{}", part.replace('~', "~0").replace('/', "~1"))).collect())
}

impl Vars {
    /// Stores the value at each wanted JSON pointer of `answer` under its name. One that is not there is a miss. Text
    /// that is not JSON can be captured whole. With no `answer`, the names are left without values.
    pub fn capture(&mut self, wanted: &BTreeMap<String, String>, answer: Option<&str>) -> Result<(), Miss> {
        if wanted.is_empty() {
            return Ok(());
        }
        // A version such as `1.10`, or an id such as `12e67`, must not be respelled as a number.
        let whole = answer.map(str::trim).map(|text| match serde_json::from_str::<Value>(text) {
            Ok(value) if value.as_number().is_none_or(|number| number.to_string() == text) => value,
            _ => text.into(),
        });
        let found = |pointer: &str| whole.as_ref().and_then(|whole| whole.pointer(pointer)).cloned();
        self.values.extend(wanted.iter().map(|(name, pointer)| (name.clone(), found(pointer))));
        let missing = wanted.iter().find(|(_, pointer)| found(pointer).is_none());
        let Some((name, pointer)) = missing else { return Ok(()) };
        Err(Miss::new(MissKind::Body, format!("a value for {name} at {pointer}"), answer.unwrap_or_default()))
    }

    /// Replaces each placeholder with its value. An unknown name stays as it is, and one whose capture failed is a
    /// miss.
    pub fn fill(&self, text: &str) -> Result<String, Miss> {
        self.fill_with(text, |_, value| value.to_owned())
    }

    /// Fills in the placeholders as [`Self::fill`] does, but escapes each value. `escape` gets the text before the
    /// placeholder, and the value.
    pub fn fill_with(&self, text: &str, escape: impl Fn(&str, &str) -> String) -> Result<String, Miss> {
        let mut filled = String::new();
        let mut from = 0;
        for (place, name) in placeholders(text) {
            let Some(value) = self.get(name)? else { continue };
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            filled += &text[from..place.start];
            filled += &escape(&text[..place.start], &value);
            from = place.end;
        }
        Ok(filled + &text[from..])
    }

    /// Fills in the placeholders in every key and string of a JSON value. A string that is only a placeholder becomes
    /// the value itself, whatever its type.
    pub fn fill_json(&self, json: &Value) -> Result<Value, Miss> {
        Ok(match json {
            Value::String(text) => match placeholders(text).find(|(place, _)| place.len() == text.len()) {
                Some((_, name)) => self.get(name)?.unwrap_or(json).clone(),
                None => self.fill(text)?.into(),
            },
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect::<Result<_, _>>()?,
            Value::Object(fields) => fields
                .iter()
                .map(|(key, item)| Ok((self.fill(key)?, self.fill_json(item)?)))
                .collect::<Result<_, _>>()?,
            other => other.clone(),
        })
    }

    /// Fills in the placeholders of a shell command, and quotes each value. The values come from the software under
    /// test, so the shell must take them as text.
    pub fn fill_command(&self, command: &str) -> Result<String, Miss> {
        self.fill_with(command, |before, value| {
            // Quotes would be taken for a part of it in a here-document.
            if before.contains("<<")
                && !value.is_empty()
                && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@".contains(c))
            {
                return value.to_owned();
            }
            let word = format!("'{}'", value.replace('\'', r"'\''"));
            match open_quote(before) {
                Some(quote) => format!("{quote}{word}{quote}"),
                None => word,
            }
        })
    }

    fn get(&self, name: &str) -> Result<Option<&Value>, Miss> {
        let lacking = || Miss::new(MissKind::Skipped, format!("a value for {name}"), "an earlier step captured none");
        let value = self.values.get(name).map(|value| value.as_ref().ok_or_else(lacking)).transpose()?;
        let size = value.map_or(0, |value| value.as_str().map_or_else(|| value.to_string().len(), str::len));
        if self.filled.fetch_add(size, Ordering::Relaxed) + size > MAX_FILLED {
            let expected = format!("at most {} MiB of captured values", MAX_FILLED >> 20);
            return Err(Miss::new(MissKind::Body, expected, format!("{name} has {size} bytes")));
        }
        Ok(value)
    }
}

/// Returns the quote character that is still open at the end of `command`, if any.
fn open_quote(command: &str) -> Option<char> {
    // Quoting starts anew inside `$(`, and goes on as it was after the `)`.
    let mut open = None;
    let mut outer = Vec::new();
    let mut letters = command.chars();
    while let Some(letter) = letters.next() {
        match (letter, open) {
            ('\\', None | Some('"')) => {
                letters.next();
            }
            ('$', None | Some('"')) if letters.as_str().starts_with('(') => {
                letters.next();
                outer.push(open.take());
            }
            ('(', None) => outer.push(None),
            (')', None) => open = outer.pop().flatten(),
            ('\'' | '"', None) => open = Some(letter),
            _ if open == Some(letter) => open = None,
            _ => {}
        }
    }
    open
}
