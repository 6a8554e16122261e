//! Reads a file field by field, so that every fault is found, each with its line.

use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::config::Document;
use crate::error::{Error, Result};
use crate::text::named;

/// Any YAML value, as it was written.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Node(Spanned<Shape>);

type Entry = (Spanned<String>, Node);

#[derive(Clone, Debug)]
enum Shape {
    Null,
    Text(String),
    /// A boolean or a number, respelt.
    Typed(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! visit_as {
    ($shape:ident: $($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::$shape(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit_as!(Text: visit_str(&str));
    visit_as!(Typed: visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Shape::Map)
    }
}

/// Each message with the number of its line.
type Findings = RefCell<Vec<(u64, String)>>;

struct Reader<'a> {
    document: &'a Document<'a>,
    faults: Findings,
    warnings: Findings,
}

impl Node {
    /// Also returns the warnings. After a fault `read` goes on with any stand-in, which is then thrown away.
    pub(in crate::config) fn read<T>(
        &self,
        document: &Document,
        read: impl FnOnce(Field) -> T,
    ) -> Result<(T, Vec<String>)> {
        let reader = Reader { document, faults: Findings::default(), warnings: Findings::default() };
        let value = read(Field { reader: &reader, name: "the file", at: self, is_given: true, is_muted: false });
        let [faults, warnings] = [reader.faults, reader.warnings].map(|findings| {
            let mut findings = findings.into_inner();
            findings.sort_by_key(|(line, _)| *line);
            Vec::from_iter(findings.into_iter().map(|(_, message)| message))
        });
        if faults.is_empty() {
            return Ok((value, warnings));
        }
        Err(Error::config(named(&faults, "\n")).hint("docs/specs.md describes every field."))
    }
}

/// A value that may be missing.
#[derive(Clone, Copy)]
pub(in crate::config) struct Field<'a> {
    reader: &'a Reader<'a>,
    name: &'a str,
    /// The value, or else the mapping that lacks it.
    at: &'a Node,
    is_given: bool,
    /// What holds it is itself missing or wrong, so one fault has said all there is to say.
    is_muted: bool,
}

impl<'a> Field<'a> {
    pub fn is_given(self) -> bool {
        self.is_given
    }

    pub fn node(self) -> &'a Node {
        self.at
    }

    pub fn line(self) -> u64 {
        self.at.0.referenced.line()
    }

    pub fn fault(self, message: impl AsRef<str>) {
        self.note(&self.reader.faults, &self.at.0, message.as_ref());
    }

    pub fn warn(self, message: impl AsRef<str>) {
        self.note(&self.reader.warnings, &self.at.0, message.as_ref());
    }

    fn note<T>(self, findings: &Findings, at: &Spanned<T>, message: &str) {
        if !self.is_muted {
            findings.borrow_mut().push((at.referenced.line(), self.reader.document.error_at(at, message).to_string()));
        }
    }

    fn expected<T>(self, what: &str) -> Option<T> {
        self.fault(format!("{}: expected {what}", self.label()));
        None
    }

    fn label(self) -> String {
        if self.name.contains(' ') { self.name.to_owned() } else { format!("`{}`", self.name) }
    }

    fn shape(self) -> Option<&'a Shape> {
        self.is_given.then_some(&self.at.0.value)
    }

    pub fn required(self) -> Self {
        if !self.is_given {
            self.fault(format!("{} is missing", self.label()));
        }
        self
    }

    /// A key that is left empty is a fault: an unset variable in a template must not switch a ceiling off.
    pub fn text(self) -> Option<String> {
        match self.shape()? {
            Shape::Text(text) if text.contains('\0') => self.expected("text without a NUL character"),
            Shape::Text(text) => Some(text.clone()),
            Shape::Typed(text) => Some(self.reader.document.as_written(&self.at.0).unwrap_or(text).to_owned()),
            Shape::Null => self.expected("a value"),
            Shape::List(_) | Shape::Map(_) => self.expected("a single value; put it in quotes if that is what it is"),
        }
    }

    pub fn filled(self) -> Option<String> {
        self.check("some text", |text| (!text.trim().is_empty()).then(|| text.to_owned()))
    }

    /// `what` completes "expected …".
    pub fn check<T>(self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        parse(&self.text()?).or_else(|| self.expected(what))
    }

    pub fn parse<T: FromStr<Err = String>>(self) -> Option<T> {
        self.text()?.parse().map_err(|why| self.fault(format!("{}: {why}", self.label()))).ok()
    }

    pub fn number(self) -> Option<f64> {
        self.check("a number", |text| text.parse().ok().filter(|number: &f64| number.is_finite()))
    }

    pub fn positive(self) -> Option<std::num::NonZeroU64> {
        self.check("a whole number from 1 to 4294967295", |text| text.parse::<std::num::NonZeroU32>().ok())
            .map(Into::into)
    }

    pub fn milliseconds(self) -> Option<std::time::Duration> {
        self.positive().map(|count| std::time::Duration::from_millis(count.get()))
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        let chosen = |text: &str| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        self.check(&format!("one of {names}"), |text| chosen(text).map(|(_, choice)| *choice))
    }

    pub fn items(self) -> Vec<Self> {
        match self.shape() {
            Some(Shape::List(items)) => items.iter().map(|at| Self { at, ..self }).collect(),
            Some(Shape::Null) | None => Vec::new(),
            Some(_) => self.expected("a list").unwrap_or_default(),
        }
    }

    pub fn some_items(self) -> Vec<Self> {
        let items = self.required().items();
        if items.is_empty() && matches!(self.shape(), Some(Shape::List(_) | Shape::Null)) {
            self.expected::<()>("at least one item");
        }
        items
    }

    pub fn texts(self) -> Vec<String> {
        self.items().into_iter().filter_map(Self::filled).collect()
    }

    fn mapping(self) -> Option<&'a [Entry]> {
        match self.shape()? {
            Shape::Map(entries) => Some(entries),
            Shape::Null => Some(&[]),
            _ => self.expected("`key: value` pairs"),
        }
    }

    /// A mapping whose keys are the user's own.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entry = move |(key, at): &'a Entry| (&*key.value, Self { name: &key.value, at, ..self });
        self.mapping().unwrap_or_default().iter().map(entry)
    }

    /// A mapping in which a key that `read` does not ask for is a fault.
    pub fn keys<T>(self, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        self.with_keys(false, read)
    }

    /// Like [`Self::keys`], but other keys are passed over, with a warning if they look like a slip.
    pub fn open_keys<T>(self, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        self.with_keys(true, read)
    }

    fn with_keys<T>(self, is_open: bool, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        let entries = self.mapping();
        let owner = Self { is_muted: self.is_muted || entries.is_none(), ..self };
        let keys = Keys { owner, entries: entries.unwrap_or_default(), asked: RefCell::default() };
        let value = read(&keys);
        let asked = keys.asked.into_inner();
        for (key, _) in keys.entries.iter().filter(|(key, _)| !asked.contains(&&*key.value)) {
            let meant = nearest(&key.value, &asked).map(|meant| format!("did you mean `{meant}`?"));
            match (is_open, meant) {
                (true, None) => {}
                (true, Some(meant)) => {
                    self.note(&self.reader.warnings, key, &format!("`{}` is not read; {meant}", key.value));
                }
                (false, meant) => {
                    let help = meant.unwrap_or_else(|| format!("the keys here are {}", asked.join(", ")));
                    self.note(&self.reader.faults, key, &format!("unknown key `{}`; {help}", key.value));
                }
            }
        }
        value
    }
}

pub(in crate::config) struct Keys<'a> {
    owner: Field<'a>,
    entries: &'a [Entry],
    asked: RefCell<Vec<&'a str>>,
}

impl<'a> Keys<'a> {
    pub fn get(&self, name: &'a str) -> Field<'a> {
        self.asked.borrow_mut().push(name);
        match self.entries.iter().find(|(key, _)| key.value == name) {
            Some((_, at)) => Field { name, at, is_given: true, ..self.owner },
            None => Field { name, is_given: false, ..self.owner },
        }
    }

    /// A mapping that is read as empty when it is left out, so that what it requires is still asked for.
    pub fn section<T>(&self, name: &'a str, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        let field = self.get(name);
        if field.is_given {
            field.keys(read)
        } else {
            read(&Self { owner: field, entries: &[], asked: RefCell::default() })
        }
    }

    /// For when a fault has left it unknown which keys belong here.
    pub fn accept_all(&self) {
        self.asked.borrow_mut().extend(self.entries.iter().map(|(key, _)| &*key.value));
    }
}

fn nearest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |key: &str| key.chars().filter(char::is_ascii_alphanumeric).take(64).collect::<String>().to_lowercase();
    let distances = known.iter().map(|key| (strsim::osa_distance(&plain(written), &plain(key)), *key));
    distances.filter(|(distance, key)| *distance <= (key.len() / 4).max(1)).min().map(|(_, key)| key)
}
