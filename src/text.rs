//! Lists and quotations in messages.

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

/// The first `limit` characters, with an ellipsis if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Wraps text in a code fence longer than any that it holds, so that it cannot close the block.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
