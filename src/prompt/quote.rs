//! Keeps what agents and gates printed as bounded, inert text.

pub(super) use crate::text::fenced;

/// About the first `head` and the last `tail` bytes, as plain text.
pub(super) fn excerpt(text: &str, head: usize, tail: usize) -> String {
    if text.len() <= head + tail {
        return plain(text);
    }
    let (end, start) = (text.floor_char_boundary(head), text.ceil_char_boundary(text.len() - tail));
    format!("{}\n[... {} bytes left out ...]\n{}", plain(&text[..end]), start - end, plain(&text[start..]))
}

/// Drops colour codes and control characters: no argument can hold a NUL, and a dry run prints the prompt.
pub(super) fn plain(text: &str) -> String {
    let mut pieces = text.split("\u{1b}[");
    let first = pieces.next();
    let rest = pieces.map(|piece| {
        let after_parameters = piece.trim_start_matches(|c| matches!(c, '0'..='?'));
        after_parameters.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(after_parameters)
    });
    let mut text: String = first.into_iter().chain(rest).collect();
    text.retain(|c| !c.is_control() || matches!(c, '\n' | '\t'));
    text
}
