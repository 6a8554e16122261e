//! Lists in messages.

use std::fmt::Display;

const MAX_NAMED: usize = 40;

/// The first few, and how many more there are.
pub fn named(items: &[impl Display], separator: &str) -> String {
    first_of(items, MAX_NAMED, separator)
}

pub fn first_of(items: &[impl Display], limit: usize, separator: &str) -> String {
    let more = (items.len() > limit).then(|| format!("and {} more", items.len() - limit));
    items.iter().take(limit).map(ToString::to_string).chain(more).collect::<Vec<_>>().join(separator)
}
