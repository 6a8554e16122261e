//! Values that one step captures and later steps use as `{{name}}`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::{Miss, MissKind};

/// For one scenario. A step that repeats what the last one captured multiplies it.
const MAX_FILLED: usize = 64 << 20;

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
        let (start, name) = (before.strip_suffix("{{")?.len(), text[before.len()..end].trim());
        is_name(name).then_some((start..end + 2, name))
    })
}

pub fn named_in(text: &str) -> impl Iterator<Item = String> + use<> {
    Vec::from_iter(placeholders(text).map(|(_, name)| name.to_owned())).into_iter()
}

/// With a letter for each placeholder, so that the rest can be checked before there are values.
pub fn blanked(text: &str) -> String {
    let (mut blanked, mut from) = (String::new(), 0);
    for (place, _) in placeholders(text) {
        blanked.extend([&text[from..place.start], "x"]);
        from = place.end;
    }
    blanked + &text[from..]
}

/// `$.items[0].id` as a JSON pointer.
pub fn pointer(name: &str, path: &str) -> Result<String, String> {
    let rest = path.trim().strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    let rest = rest.filter(|rest| is_name(name) && !rest.contains(['*', '?', '"', '\'', ':']) && !rest.contains(".."));
    let rest = rest.ok_or_else(|| format!("cannot capture `{name}: {path}`; write it like `id: $.items[0].id`"))?;
    let parts = rest.split(['.', '[', ']']).filter(|part| !part.is_empty());
    Ok(parts.map(|part| format!("/{}", part.replace('~', "~0").replace('/', "~1"))).collect())
}

impl Vars {
    /// Text that is not JSON can be captured whole. With no `answer`, the names are left without values.
    pub fn capture(&mut self, wanted: &BTreeMap<String, String>, answer: Option<&str>) -> Result<(), Miss> {
        let whole = answer.filter(|_| !wanted.is_empty());
        // A version such as `1.10`, or an id such as `12e67`, must not be respelled as a number.
        let whole = whole.map(str::trim).map(|text| match serde_json::from_str::<Value>(text) {
            Ok(value) if value.as_number().is_none_or(|number| number.to_string() == text) => value,
            _ => text.into(),
        });
        let found = |pointer: &str| whole.as_ref().and_then(|whole| whole.pointer(pointer)).cloned();
        self.values.extend(wanted.iter().map(|(name, pointer)| (name.clone(), found(pointer))));
        let missing = wanted.iter().find(|(_, pointer)| found(pointer).is_none());
        missing.map_or(Ok(()), |(name, pointer)| {
            Err(Miss::new(MissKind::Body, format!("a value for {name} at {pointer}"), answer.unwrap_or_default()))
        })
    }

    pub fn fill(&self, text: &str) -> Result<String, Miss> {
        self.fill_with(text, |_, value| value.to_owned())
    }

    /// `escape` gets the text before the placeholder, and the value.
    pub fn fill_with(&self, text: &str, escape: impl Fn(&str, &str) -> String) -> Result<String, Miss> {
        let (mut filled, mut from) = (String::new(), 0);
        for (place, name) in placeholders(text) {
            let Some(value) = self.get(name)? else { continue };
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            filled += &text[from..place.start];
            filled += &escape(&text[..place.start], &value);
            from = place.end;
        }
        Ok(filled + &text[from..])
    }

    /// A string that is only a placeholder becomes the value itself, whatever its type.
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

    /// The values come from the software under test, so the shell must take them as text.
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
            open_quote(before).map_or_else(|| word.clone(), |quote| format!("{quote}{word}{quote}"))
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

fn open_quote(command: &str) -> Option<char> {
    // Quoting starts anew inside `$(`, and goes on as it was after the `)`.
    let (mut open, mut outer, mut letters) = (None, Vec::new(), command.chars());
    while let Some(letter) = letters.next() {
        match (letter, open) {
            ('\\', None | Some('"')) => drop(letters.next()),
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
