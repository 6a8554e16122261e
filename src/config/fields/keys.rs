//! Mappings, and the keys in them that nothing has asked for.

use std::cell::RefCell;

use super::Field;
use super::node::{Entry, Node, Shape};
use crate::config::limit_names::{is_comment, names_a_limit};
use crate::config::yaml::nearest_key;

impl<'a> Field<'a> {
    fn mapping(self) -> Option<&'a [Entry]> {
        match self.shape()? {
            Shape::Map(entries) => Some(entries),
            Shape::Null => Some(&[]),
            _ => self.expected("`key: value` pairs"),
        }
    }

    /// Lists the entries of a mapping whose keys are the user's own.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entry = move |(key, at): &'a Entry| (&*key.value, Self { name: &key.value, at, ..self });
        self.mapping().unwrap_or_default().iter().map(entry)
    }

    /// Reads a mapping with `read`. A key that `read` does not ask for is a fault.
    pub fn keys<T>(self, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        self.with_keys(false, read)
    }

    /// Reads a mapping like [`Self::keys`], but passes over other keys, with a warning if they look like a slip. One
    /// that is meant as a limit is still a fault, unless it only holds an anchor for use elsewhere.
    pub fn open_keys<T>(self, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        self.with_keys(true, read)
    }

    fn with_keys<T>(self, is_open: bool, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        let entries = self.mapping();
        let owner = Self { is_muted: self.is_muted || entries.is_none(), ..self };
        let keys = Keys { owner, entries: entries.unwrap_or_default(), asked: RefCell::default() };
        let value = read(&keys);
        let asked = keys.asked.into_inner();
        for (key, node) in keys.entries.iter().filter(|(key, _)| !asked.contains(&&*key.value)) {
            let meant = nearest_key(&key.value, &asked).map(|meant| format!("did you mean `{meant}`?"));
            let is_lost_limit =
                is_open && is_limit(&key.value, node) && !self.reader.document.has_anchor_on(key.referenced.line());
            match (is_open, meant) {
                (_, meant) if is_lost_limit => {
                    let help =
                        meant.unwrap_or_else(|| "limits go under a spec's `limits` or a batch's `defaults`".into());
                    self.note(&self.reader.faults, key, &format!("`{}` would set no limit here; {help}", key.value));
                }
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

/// Whether the key, or one beneath it, is meant as a limit.
fn is_limit(key: &str, node: &Node) -> bool {
    let children = match &node.0.value {
        Shape::Map(entries) => &entries[..],
        _ => &[],
    };
    !is_comment(key) && (names_a_limit(key) || children.iter().any(|(key, node)| is_limit(&key.value, node)))
}

/// Gives out the fields of a mapping, and remembers which were asked for, so that the rest can be reported.
pub struct Keys<'a> {
    owner: Field<'a>,
    entries: &'a [Entry],
    asked: RefCell<Vec<&'a str>>,
}

impl<'a> Keys<'a> {
    /// Returns the field of this name, which may be missing, and marks the key as known.
    pub fn get(&self, name: &'a str) -> Field<'a> {
        self.asked.borrow_mut().push(name);
        match self.entries.iter().find(|(key, _)| key.value == name) {
            Some((_, at)) => Field { name, at, is_given: true, ..self.owner },
            None => Field { name, is_given: false, ..self.owner },
        }
    }

    /// Reads a nested mapping. One that is left out is read as empty, so that what it requires is still asked for.
    pub fn section<T>(&self, name: &'a str, read: impl FnOnce(&Keys<'a>) -> T) -> T {
        let field = self.get(name);
        if field.is_given {
            field.keys(read)
        } else {
            read(&Self { owner: field, entries: &[], asked: RefCell::default() })
        }
    }

    /// Marks every key as known. It is for when a fault has left it unknown which keys belong here.
    pub fn accept_all(&self) {
        self.asked.borrow_mut().extend(self.entries.iter().map(|(key, _)| &*key.value));
    }
}
