//! JSON that people edit: read field by field, so that every fault is found and has its line.

use std::cell::RefCell;
use std::fmt::Display;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::text::first_of;

const MAX_FAULTS: usize = 200;
const MAX_COUNTED: usize = 10_000;
const MAX_OBJECTS: usize = 200_000;
const MAX_SHOWN: usize = 60;
/// Deeper levels stay on one line, or a small file could grow past what wgm reads.
const MAX_INDENT: usize = 8;

/// A JSON document that collects the faults found in it. Every [`RawValue`] that it hands out is a slice of its text,
/// which is how a fault finds its line.
pub struct Json<'a> {
    name: &'a str,
    text: &'a str,
    faults: RefCell<Vec<(usize, String)>>,
}

/// An object of a [`Json`] document. A field that is read and has a wrong value is noted as a fault there.
pub struct Object<'a> {
    json: &'a Json<'a>,
    /// The text of the whole object.
    pub raw: &'a RawValue,
    /// The text that goes before a key's name in a fault, as in `gates.test.`.
    pub label: String,
    pub fields: IndexMap<String, &'a RawValue>,
}

impl<'a> Json<'a> {
    /// Wraps a text without parsing it yet. `name` is the file's name in errors, and a byte order mark is skipped.
    pub fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text: text.trim_start_matches('\u{feff}'), faults: RefCell::default() }
    }

    /// Returns the top value of any type, or an error if the text is not JSON.
    pub fn root(&self) -> Result<&'a RawValue> {
        if self.text.contains('\0') {
            return Err(Error::not_text(self.name));
        }
        serde_json::from_str(self.text).map_err(|cause| {
            Error::config(format!("{}:{}: this is not JSON: {cause}", self.name, cause.line().max(1)))
                .hint("JSON has double quotes, no comments, and no comma before a closing bracket.")
        })
    }

    /// Returns the top value, which must be an object.
    pub fn top(&'a self) -> Result<Object<'a>> {
        let top = self.object(self.root()?, "the file", String::new());
        top.ok_or_else(|| Error::config(format!("{}:1: the file must be a JSON object", self.name)))
    }

    /// Reads `raw` as an object. If it is none, a fault is noted that calls it `what`.
    pub fn object(&'a self, raw: &'a RawValue, what: &str, label: String) -> Option<Object<'a>> {
        let Ok(fields) = serde_json::from_str(raw.get()) else {
            self.mismatch(raw, what, "an object");
            return None;
        };
        Some(Object { json: self, raw, label, fields })
    }

    /// Makes an object that has `raw` under this one key, as if the file had been written so.
    pub fn wrap(&'a self, key: &str, raw: &'a RawValue) -> Object<'a> {
        Object { json: self, raw, label: String::new(), fields: [(key.to_owned(), raw)].into() }
    }

    fn mismatch(&self, raw: &RawValue, what: impl Display, expected: &str) {
        let words = raw.get().split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let found: String = words.filter(|letter| !letter.is_control()).take(MAX_SHOWN).collect();
        self.fault(raw, format!("{what} must be {expected}, not {}", found.trim_end()));
    }

    /// Notes a fault at the line of `at`, which must be a value of this document.
    pub fn fault(&self, at: &RawValue, message: String) {
        let mut faults = self.faults.borrow_mut();
        if faults.len() < MAX_COUNTED {
            faults.push((at.get().as_ptr().addr() - self.text.as_ptr().addr(), message));
        }
    }

    /// Returns an error that lists the faults in the file's order, if any were noted.
    pub fn finish(&self) -> Result<()> {
        let mut faults = self.faults.take();
        faults.sort_by_key(|(offset, _)| *offset);
        let mut line = 1;
        let mut counted = 0;
        let place = |(offset, message): (usize, String)| {
            line += self.text[counted..offset].matches('\n').count();
            counted = offset;
            format!("{}:{line}: {message}", self.name)
        };
        match &faults.into_iter().map(place).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [only] => Err(Error::config(only)),
            all => Err(Error::config(format!(
                "{} has {}{} faults:\n  {}",
                self.name,
                if all.len() == MAX_COUNTED { "at least " } else { "" },
                all.len(),
                first_of(all, MAX_FAULTS, "\n  ")
            ))),
        }
    }
}

impl<'a> Object<'a> {
    /// Returns a key's value, unparsed. `null` counts as missing. A key in other letter case counts, or `maxCostUSD`
    /// would set no ceiling.
    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        let similar = || self.fields.iter().find(|(other, _)| other.eq_ignore_ascii_case(key)).map(|(_, raw)| raw);
        self.fields.get(key).or_else(similar).copied().filter(|raw| raw.get() != "null")
    }

    /// Notes a fault for each of these keys that is missing.
    pub fn require(&self, keys: &[&str]) {
        for key in keys.iter().filter(|key| self.raw(key).is_none()) {
            self.json.fault(self.raw, format!("{}{key} is missing", self.label));
        }
    }

    /// Reads a key's value, if it has one. For one of the wrong type, the fault says that it must be `expected`.
    pub fn get<T: Deserialize<'a>>(&self, key: &str, expected: &str) -> Option<T> {
        self.map(key, expected, Some)
    }

    /// Reads a key's value as [`Self::get`] does, and converts it. `check` refuses a value by returning `None`.
    pub fn map<T: Deserialize<'a>, U>(
        &self,
        key: &str,
        expected: &str,
        check: impl FnOnce(T) -> Option<U>,
    ) -> Option<U> {
        let raw = self.raw(key)?;
        let value = serde_json::from_str(raw.get()).ok().and_then(check);
        if value.is_none() {
            self.json.mismatch(raw, format_args!("{}{key}", self.label), expected);
        }
        value
    }

    /// Reads a string that is not blank.
    pub fn text(&self, key: &str) -> Option<String> {
        self.map(key, "text that is not empty", |text: String| if text.trim().is_empty() { None } else { Some(text) })
    }

    /// Reads an integer of at least `least`. As in JavaScript, `2.0` is one too.
    pub fn integer<T: TryFrom<i64>>(&self, key: &str, expected: &str, least: i64) -> Option<T> {
        let is_whole = |number: &f64| number.fract() == 0.0 && *number >= least as f64 && number.abs() <= 2f64.powi(53);
        self.map(key, expected, |number: f64| if is_whole(&number) { T::try_from(number as i64).ok() } else { None })
    }

    /// Reads one of these words, in any letter case, and returns the value that goes with it.
    pub fn word<T: Copy>(&self, key: &str, words: &[(&str, T)]) -> Option<T> {
        let raw = self.raw(key)?;
        let written: String = serde_json::from_str(raw.get()).unwrap_or_default();
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(written.trim()));
        if found.is_none() {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            self.json.mismatch(raw, format_args!("{}{key}", self.label), &format!("one of {}", words.join(", ")));
        }
        found.map(|(_, value)| *value)
    }

    /// Reads the object under a key, if there is one.
    pub fn child(&self, key: &str) -> Option<Self> {
        let what = format!("{}{key}", self.label);
        self.json.object(self.raw(key)?, &what, format!("{what}."))
    }

    /// Reads the object under a key, or returns an empty one when it is missing.
    pub fn section(&self, key: &str) -> Self {
        self.child(key).unwrap_or_else(|| Self { label: String::new(), fields: IndexMap::new(), ..*self })
    }

    /// Reads the objects in the list under a key. Any other item is noted as a fault.
    pub fn children(&self, key: &str) -> Vec<Self> {
        let items: Vec<&RawValue> = self.get(key, "a list").unwrap_or_default();
        if items.len() > MAX_OBJECTS {
            self.fault(key, format_args!("has more than {MAX_OBJECTS} entries"));
            return Vec::new();
        }
        let child = |(at, raw)| {
            let what = format!("{}{key}[{at}]", self.label);
            self.json.object(raw, &what, format!("{what}."))
        };
        items.into_iter().enumerate().filter_map(child).collect()
    }

    /// Notes a fault about a key, at the line of its value, or else at that of the object.
    pub fn fault(&self, key: &str, message: impl Display) {
        self.json.fault(self.raw(key).unwrap_or(self.raw), format!("{}{key} {message}", self.label));
    }
}

/// Lays valid JSON out with two spaces a level, starting at `depth`. Unlike a round trip through a value, it keeps
/// the order of keys and the spelling of numbers.
pub fn indented(json: &str, mut depth: usize) -> String {
    let mut out = String::with_capacity(json.len());
    let mut in_text = false;
    let mut escaped = false;
    let mut just_opened = false;
    let new_line = |out: &mut String, depth: usize| {
        if depth <= MAX_INDENT {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        }
    };
    for letter in json.chars() {
        if in_text {
            in_text = escaped || letter != '"';
            escaped = !escaped && letter == '\\';
            out.push(letter);
        } else if !letter.is_ascii_whitespace() {
            let closes = matches!(letter, '}' | ']');
            depth -= usize::from(closes);
            if closes != just_opened {
                new_line(&mut out, depth);
            }
            out.push(letter);
            in_text = letter == '"';
            just_opened = matches!(letter, '{' | '[');
            depth += usize::from(just_opened);
            match letter {
                ',' => new_line(&mut out, depth),
                ':' => out.push(' '),
                _ => {}
            }
        }
    }
    out
}
