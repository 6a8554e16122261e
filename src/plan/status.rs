//! A task's status, as people and models write it.

use serde::{Deserialize, Serialize};

use super::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    InProgress,
    Blocked,
    Done,
}

impl Status {
    /// Reads the value of a `status` bullet. The first word decides, so `not done` is pending, as is an unknown word.
    pub(super) fn from_value(value: &str) -> Self {
        // `~~pending~~ done` and `pending -> done` both keep the old status in view.
        let value: String = value.split("~~").step_by(2).collect();
        let changed = ["->", "→"].into_iter().filter_map(|arrow| value.split_once(arrow));
        let mut changed = changed.filter(|(old, _)| words(old).count() <= 2 && !old.contains('('));
        changed.find_map(|(_, new)| Self::leading(new)).or_else(|| Self::leading(&value)).unwrap_or(Self::Pending)
    }

    fn leading(value: &str) -> Option<Self> {
        let mut words = words(value).filter(|word| word != "x" && !word.starts_with(|c: char| c.is_ascii_digit()));
        let Some(first) = words.next() else {
            return (value.contains(['✅', '✓', '✔', '☑']) || value.contains("[x]")).then_some(Self::Done);
        };
        Self::from_word(&first).map(|status| match words.next().as_deref() {
            Some("except" | "partly" | "partially") if status == Self::Done => Self::InProgress,
            _ => status,
        })
    }

    fn from_word(word: &str) -> Option<Self> {
        match word {
            "done" | "complete" | "completed" | "finished" | "closed" | "resolved" => Some(Self::Done),
            "in" | "inprogress" | "wip" | "doing" | "started" | "partial" | "partially" => Some(Self::InProgress),
            "blocked" | "stuck" => Some(Self::Blocked),
            "pending" | "todo" | "to" | "open" | "reopened" | "not" => Some(Self::Pending),
            _ => None,
        }
    }

    /// Reads what is between a checkbox's brackets.
    pub(super) fn from_mark(mark: &str) -> Option<Self> {
        match mark.trim() {
            "x" | "X" | "✓" | "✔" | "✅" => Some(Self::Done),
            "~" | "/" | ">" => Some(Self::InProgress),
            "!" => Some(Self::Blocked),
            "" | "-" | "?" => Some(Self::Pending),
            _ => None,
        }
    }

    /// Reads a mark in a heading: `T1 Parser ✅`, `T1 Parser (done)`, `T1 Parser — DONE`.
    pub(super) fn from_title(title: &str) -> Option<Self> {
        if title.contains('✅') || title.contains("[x]") {
            return Some(Self::Done);
        }
        let (_, last) = title.rsplit_once(['(', '[', '—', '–']).or_else(|| title.rsplit_once(" - "))?;
        match words(last).collect::<Vec<_>>().as_slice() {
            [word] => Self::from_word(word),
            [first, second] if first == "in" && second == "progress" => Some(Self::InProgress),
            _ => None,
        }
    }
}
