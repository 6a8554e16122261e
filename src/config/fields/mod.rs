//! Reads a file field by field, so that every fault is found, each with its line.

mod keys;
mod node;

use std::cell::RefCell;
use std::str::FromStr;

pub use keys::Keys;
pub use node::Node;
use node::Shape;
use serde_saphyr::Spanned;

use crate::config::Document;
use crate::config::scalar::Switch;
use crate::error::{Error, Result};
use crate::text::named;

/// Each message with the number of its line.
type Findings = RefCell<Vec<(u64, String)>>;

struct Reader<'a> {
    document: &'a Document<'a>,
    faults: Findings,
    warnings: Findings,
}

impl Node {
    /// Reads the tree with `read`, and returns its value and the warnings, or else an error that lists the faults.
    /// After a fault, `read` goes on with any stand-in value, which is then thrown away.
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

/// Points to a value of the file, which may be missing. Its readers return `None` for a missing value, and also record
/// a fault for a wrong one.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    reader: &'a Reader<'a>,
    name: &'a str,
    /// The value, or else the mapping that lacks it.
    at: &'a Node,
    is_given: bool,
    /// What holds it is itself missing or wrong, so one fault has said all there is to say.
    is_muted: bool,
}

impl<'a> Field<'a> {
    /// Returns whether the file has this key, even with an empty value.
    pub fn is_given(self) -> bool {
        self.is_given
    }

    /// Returns the value, or else the mapping that lacks it.
    pub fn node(self) -> &'a Node {
        self.at
    }

    /// Returns the line of [`Self::node`].
    pub fn line(self) -> u64 {
        self.at.0.referenced.line()
    }

    /// Records an error at this field's line. Reading goes on.
    pub fn fault(self, message: impl AsRef<str>) {
        self.note(&self.reader.faults, &self.at.0, message.as_ref());
    }

    /// Records a warning at this field's line.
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

    /// Records a fault if the field is missing.
    pub fn required(self) -> Self {
        if !self.is_given {
            self.fault(format!("{} is missing", self.label()));
        }
        self
    }

    /// Reads a scalar as it was written. A key that is left empty is a fault: an unset variable in a template must not
    /// switch a ceiling off.
    pub fn text(self) -> Option<String> {
        match self.shape()? {
            Shape::Text(text) if text.contains('\0') => self.expected("text without a NUL character"),
            Shape::Text(text) => Some(text.clone()),
            Shape::Typed(text) => Some(self.reader.document.as_written(&self.at.0).unwrap_or(text).to_owned()),
            Shape::Null => self.expected("a value"),
            Shape::List(_) | Shape::Map(_) => self.expected("a single value; put it in quotes if that is what it is"),
        }
    }

    /// Reads a text that must not be blank.
    pub fn non_blank_text(self) -> Option<String> {
        self.check("some text", |text| (!text.trim().is_empty()).then(|| text.to_owned()))
    }

    /// Reads a text with `parse`, and records a fault if that gives `None`. `what` completes "expected …".
    pub fn check<T>(self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        parse(&self.text()?).or_else(|| self.expected(what))
    }

    /// Reads a text with `FromStr`, whose error becomes the fault.
    pub fn parse<T: FromStr<Err = String>>(self) -> Option<T> {
        match self.text()?.parse() {
            Ok(value) => Some(value),
            Err(why) => {
                self.fault(format!("{}: {why}", self.label()));
                None
            }
        }
    }

    /// Reads a boolean, in any spelling that [`Switch`] takes.
    pub fn switch(self) -> Option<bool> {
        self.parse::<Switch>().map(|switch| switch.0)
    }

    /// Reads a finite number.
    pub fn number(self) -> Option<f64> {
        self.check("a number", |text| text.parse().ok().filter(|number: &f64| number.is_finite()))
    }

    /// Reads a whole number from 1 to `u32::MAX`.
    pub fn positive(self) -> Option<std::num::NonZeroU64> {
        self.check("a whole number from 1 to 4294967295", |text| text.parse::<std::num::NonZeroU32>().ok())
            .map(Into::into)
    }

    /// Reads a positive number of milliseconds.
    pub fn milliseconds(self) -> Option<std::time::Duration> {
        self.positive().map(|count| std::time::Duration::from_millis(count.get()))
    }

    /// Reads one of these names, ignoring case, and returns the value beside it.
    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        let chosen = |text: &str| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        self.check(&format!("one of {names}"), |text| chosen(text).map(|(_, choice)| *choice))
    }

    /// Reads a list. One that is missing or null has no items.
    pub fn items(self) -> Vec<Self> {
        match self.shape() {
            Some(Shape::List(items)) => items.iter().map(|at| Self { at, ..self }).collect(),
            Some(Shape::Null) | None => Vec::new(),
            Some(_) => self.expected("a list").unwrap_or_default(),
        }
    }

    /// Reads a list that must be there and have at least one item.
    pub fn non_empty_items(self) -> Vec<Self> {
        let items = self.required().items();
        if items.is_empty() && matches!(self.shape(), Some(Shape::List(_) | Shape::Null)) {
            self.expected::<()>("at least one item");
        }
        items
    }

    /// Reads a list of texts, none of which may be blank.
    pub fn texts(self) -> Vec<String> {
        self.items().into_iter().filter_map(Self::non_blank_text).collect()
    }
}
