//! A task's status, as people and models write it.

use serde::{Deserialize, Serialize};

use super::{remark, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    InProgress,
    Blocked,
    Done,
}

/// The phrases that mean a status wherever they stand alone, even at the end of a title.
const CLEAR_PHRASES: &[(Status, &str)] = &[
    (Status::Done, "done, complete, completed, finished, closed, resolved, implemented, fixed, shipped, merged"),
    (Status::InProgress, "in progress, inprogress, in review, wip, doing, started, partial, partially, partly"),
    (Status::Blocked, "blocked, stuck"),
    (
        Status::Pending,
        "pending, todo, to do, not started, not done, not implemented, not yet, incomplete, reopened, planned",
    ),
];

/// The phrases that mean a status only where one is expected: in a `status:` field or a Status column.
const FIELD_PHRASES: &[(Status, &str)] = &[
    (Status::InProgress, "in, active, ongoing, underway"),
    (Status::Pending, "open, not, next, ready, queued, backlog, missing, waiting, on hold, deferred, skipped"),
];

const SYMBOLS: &[(Status, &str)] = &[
    (Status::Done, "✅✓✔☑☒🗹"),
    (Status::InProgress, "🚧🔄🟡🔨◐"),
    (Status::Blocked, "⛔🚫🛑"),
    (Status::Pending, "☐⬜🔲□◻⏳⌛❌✗✘"),
];

impl Status {
    /// The word that wgm's own plans use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in_progress",
            Self::Blocked => "blocked",
            Self::Done => "done",
        }
    }

    /// Reads what is between a checkbox's brackets.
    pub(super) fn from_box(mark: &str) -> Option<Self> {
        match mark.trim() {
            "x" | "X" | "✓" | "✔" | "✅" => Some(Self::Done),
            "~" | "/" | ">" => Some(Self::InProgress),
            "!" => Some(Self::Blocked),
            "" | "-" | "?" => Some(Self::Pending),
            _ => None,
        }
    }

    pub(super) fn from_symbol(symbol: char) -> Option<Self> {
        if symbol.is_ascii() {
            return None;
        }
        SYMBOLS.iter().find(|(_, symbols)| symbols.contains(symbol)).map(|(status, _)| *status)
    }

    /// Reads the phrase that opens a part of a title, and returns how many words it has.
    pub(super) fn from_clear_phrase(words: &[String]) -> Option<(Self, usize)> {
        opening_phrase(words, CLEAR_PHRASES)
    }

    /// Where a task's marks disagree, the one that ranks highest holds.
    pub(super) fn rank(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Pending => 1,
            Self::InProgress => 2,
            Self::Blocked => 3,
        }
    }
}

fn opening_phrase(words: &[String], table: &[(Status, &str)]) -> Option<(Status, usize)> {
    let first = words.first()?;
    table.iter().filter(|(_, phrases)| phrases.contains(first.as_str())).find_map(|(status, phrases)| {
        phrases.split(", ").find_map(|phrase| {
            let length = phrase.split(' ').count();
            phrase.split(' ').eq(words.iter().take(length)).then_some((*status, length))
        })
    })
}

/// One statement of a task's status: a field's value, a table's cell, a box or a mark in a title.
#[derive(Clone, Debug)]
pub(super) struct Statement {
    pub status: Status,
    /// False if wgm knows none of its words, in which case the status is pending.
    pub is_known: bool,
    /// The statement as written, if it says "done" and then takes some of that back.
    pub qualified: Option<String>,
    /// What follows the word `blocked`.
    pub reason: Option<String>,
}

impl From<Status> for Statement {
    fn from(status: Status) -> Self {
        Self { status, is_known: true, qualified: None, reason: None }
    }
}

impl Statement {
    /// The first word decides, so `not done` is pending. Only an unqualified "done" is done.
    pub fn read(written: &str) -> Self {
        // `~~pending~~ done` and `pending -> done` both keep the old status in view.
        let unstruck: String = written.split("~~").step_by(2).collect();
        let value = after_change(&unstruck).trim();
        match stated(value) {
            Some(Status::Done) if remark::qualifies(value) => {
                Self { qualified: Some(value.to_owned()), ..Status::InProgress.into() }
            }
            Some(Status::Blocked) => Self { reason: after_first_word(value), ..Status::Blocked.into() },
            Some(status) => status.into(),
            None => Self { is_known: false, ..Status::Pending.into() },
        }
    }
}

/// Returns the status that a value's first word names, else the one that its first symbol or box shows.
fn stated(value: &str) -> Option<Status> {
    let is_filler =
        |word: &String| ["x", "all", "fully"].contains(&word.as_str()) || word.starts_with(char::is_numeric);
    let opening: Vec<_> = words(value).skip_while(is_filler).take(2).collect();
    let by_word = opening_phrase(&opening, CLEAR_PHRASES).or_else(|| opening_phrase(&opening, FIELD_PHRASES));
    let by_symbol = value.chars().take_while(|c| !c.is_alphabetic()).find_map(Status::from_symbol);
    let in_brackets = value.trim_start_matches(['*', '`']).strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let by_box = in_brackets.and_then(|(mark, _)| Status::from_box(mark));
    let by_percentage = if opening.is_empty() && value.contains("100%") { Some(Status::Done) } else { None };
    by_word.map(|(status, _)| status).or(by_symbol).or(by_box).or(by_percentage)
}

/// Returns the new status of `old -> new`, or else the whole value.
pub(super) fn after_change(value: &str) -> &str {
    let change = ["->", "→"].into_iter().find_map(|arrow| value.split_once(arrow));
    match change {
        Some((old, new)) if words(old).count() <= 2 && !old.contains('(') && stated(new).is_some() => new,
        _ => value,
    }
}

fn after_first_word(value: &str) -> Option<String> {
    let from_word = value.trim_start_matches(|c: char| !c.is_alphabetic());
    let is_status_word = words(from_word).next().is_some_and(|word| word == "blocked" || word == "stuck");
    let rest = if is_status_word { from_word.trim_start_matches(char::is_alphabetic) } else { from_word };
    let rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric() && !"`\"'#@$/".contains(c));
    let has_stray_bracket = rest.matches([')', ']']).count() > rest.matches(['(', '[']).count();
    let rest = if has_stray_bracket { rest.trim_end_matches([')', ']']) } else { rest };
    words(rest).next().map(|_| rest.to_owned())
}
