//! Lists and quotations in messages.

mod plain;

use std::fmt::Display;

pub use plain::{Plain, plain};

const MAX_NAMED: usize = 40;

/// Joins the first 40 items, and says how many more there are.
pub fn named(items: &[impl Display], separator: &str) -> String {
    first_of(items, MAX_NAMED, separator)
}

/// Joins the first `limit` items, and says how many more there are.
pub fn first_of(items: &[impl Display], limit: usize, separator: &str) -> String {
    let mut shown: Vec<_> = items.iter().take(limit).map(ToString::to_string).collect();
    if items.len() > limit {
        shown.push(format!("and {} more", items.len() - limit));
    }
    shown.join(separator)
}

/// Cuts a text to at most `limit` characters, the last of which is an ellipsis if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_some() {
        text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
    } else {
        text.to_owned()
    }
}

/// Makes anybody's text safe and short enough for a title, a table's cell or a commit's subject.
pub fn one_line(text: &str, limit: usize) -> String {
    clip(&plain(text).split_whitespace().take(limit).collect::<Vec<_>>().join(" "), limit)
}

/// Wraps text in a code fence longer than any that it holds, so that it cannot close the block.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_takes_one_line_and_drives_nothing() {
        assert_eq!(one_line("a\x1b]0;title\x07\r\n  b\u{9b}2J\t", 20), "a b2J");
        assert_eq!(one_line("é é é", 5), "é é é");
        assert_eq!(one_line("é é é é", 5), "é é …");
    }
}
