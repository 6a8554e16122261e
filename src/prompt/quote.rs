//! Keeps what agents and gates printed as bounded, inert text.

use crate::text::plain;

/// Returns about the first `head` and the last `tail` bytes. They are made plain text, since no argument can hold a
/// NUL, and a dry run prints the prompt.
pub(super) fn excerpt(text: &str, head: usize, tail: usize) -> String {
    if text.len() <= head + tail {
        return plain(text);
    }
    let end = text.floor_char_boundary(head);
    let start = text.ceil_char_boundary(text.len() - tail);
    format!("{}\n[... {} bytes left out ...]\n{}", plain(&text[..end]), start - end, plain(&text[start..]))
}
