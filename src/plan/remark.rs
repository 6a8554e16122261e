//! Decides whether what stands beside a "done" qualifies it. No list could hold every way to say "not quite",
//! so the lists here hold what is harmless, and anything else is a qualification.

use super::status::after_change;
use super::{Status, is_among, words};

/// Words that say when, where or how well the work was finished.
const HARMLESS_WORDS: &str = "all fully and on in at as of via the with see notes note below above commit commits pr \
    iteration turn version verified tested validated reviewed approved committed deployed test tests checks gates \
    validation ci pass passes passed passing green ok today yesterday am pm utc jan january feb february mar march \
    apr april may jun june jul july aug august sep sept september oct october nov november dec december";

const HARMLESS_SYMBOLS: &str = "🟢🎉✨👍🚀💯—–→·•\u{fe0f}";

/// Whether a status that says "done" also says anything but a date, a reference, a tick or that its checks pass.
pub(super) fn qualifies(value: &str) -> bool {
    let value = value.replace(" of ", "/").replace(" / ", "/").replace(" %", "%");
    let has_open_box = value.contains("[ ]") || value.contains("[]");
    let has_doubtful_symbol = value.chars().any(|c| !is_harmless_character(c));
    let mut tokens =
        value.split(['(', ')']).map(after_change).flat_map(|part| part.split([' ', '\t', ',', ';', '[', ']']));
    has_open_box || has_doubtful_symbol || is_bare_count(&value) || !tokens.all(is_harmless_token)
}

fn is_harmless_character(c: char) -> bool {
    let is_tick = Status::from_symbol(c) == Some(Status::Done);
    (c.is_ascii() && !"?~<".contains(c))
        || c.is_alphanumeric()
        || c.is_whitespace()
        || is_tick
        || HARMLESS_SYMBOLS.contains(c)
}

/// `3 done` counts what is done, so something else is not.
fn is_bare_count(value: &str) -> bool {
    let mut tokens = value.split_whitespace();
    let opens_with_number = tokens.next().is_some_and(|token| token.parse::<u8>().is_ok());
    opens_with_number && tokens.next().is_some_and(|token| words(token).any(|word| is_done_word(&word)))
}

fn is_harmless_token(token: &str) -> bool {
    let token = token.trim_matches(|c: char| !c.is_alphanumeric() && !"%@".contains(c));
    if let Some(percentage) = token.strip_suffix('%') {
        return percentage == "100";
    }
    if let Some((part, whole)) = token.split_once('/')
        && let (Ok(part), Ok(whole)) = (part.parse::<u32>(), whole.parse::<u32>())
    {
        return part == whole && part > 0;
    }
    let is_reference = token.starts_with(['@']) || token.starts_with("http") || token.ends_with(".md");
    is_reference || (token != "0" && words(token).all(|word| is_harmless_word(&word)))
}

/// A word with a digit in it is part of a date, a commit hash or a version.
fn is_harmless_word(word: &str) -> bool {
    let is_hash = word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit());
    word == "x" || word.contains(char::is_numeric) || is_hash || is_done_word(word) || is_among(word, HARMLESS_WORDS)
}

fn is_done_word(word: &str) -> bool {
    matches!(Status::from_clear_phrase(&[word.to_owned()]), Some((Status::Done, _)))
}
