//! Splits a plan into lines of known kinds. It is looser than CommonMark on purpose: an oddly indented
//! task, or one below a fence that is never closed, must not turn into code and drop out of the host's sight.

use super::number::{Number, t_number};
use super::{field, topic};

/// Headings that lack a `#` rank below all that have one, so that they never end such a heading's section.
const LEVELS_WITH_HASHES: usize = 1 << 24;

#[derive(Debug)]
pub(super) struct Line {
    pub indent: usize,
    pub kind: Kind,
    /// Whether it is an item of a numbered list.
    pub is_ordered: bool,
    /// The line without its bullet, its `#` marks and its comments. For a code block, all that is between the fences.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Heading {
        level: usize,
    },
    /// A heading that is underlined with `===` (level 1) or `---` (level 2).
    Underlined {
        level: usize,
    },
    /// A bold line that serves as a task's heading.
    Bold,
    Item,
    Prose,
    TableHeader,
    TableRow,
    Code {
        language: String,
    },
}

/// Returns the lines that are not blank. A fenced block counts as one line.
pub(super) fn split(text: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut unread = text.lines().flat_map(|line| line.split('\r'));
    let mut never_closed = Vec::new();
    let mut follows_text = false;
    while let Some(raw) = unread.next() {
        let line = Line::new(&without_comments(raw));
        let block = Block::opened_by(raw);
        let opens_with_fence = block.is_some() && raw.trim_start().starts_with(['`', '~']);
        let count_before = lines.len();
        if !line.text.is_empty() && !opens_with_fence {
            push(&mut lines, line, follows_text);
        }
        follows_text = block.is_none() && (lines.len() > count_before || raw.contains('|'));
        let Some(block) = block.filter(|block| !never_closed.contains(&block.mark())) else { continue };
        let Some(length) = unread.clone().position(|line| block.is_closed_by(line.trim())) else {
            // The search is not repeated, so that reading stays linear.
            never_closed.push(block.mark());
            continue;
        };
        let inside: Vec<_> = unread.by_ref().take(length).collect();
        unread.next();
        if let Block::Fence { info, .. } = block {
            let language = info.split_whitespace().next().unwrap_or_default().to_lowercase();
            let kind = Kind::Code { language };
            lines.push(Line { indent: indent_of(raw), kind, is_ordered: false, text: dedent(&inside) });
        }
    }
    lines
}

/// Adds a line, which may show the one before it to be a heading or a table's header.
fn push(lines: &mut Vec<Line>, mut line: Line, follows_text: bool) {
    let Some(last) = lines.last_mut() else { return lines.push(line) };
    let consists_of = |characters: &str| {
        !line.is_heading() && line.text.len() >= 3 && line.text.chars().all(|c| characters.contains(c))
    };
    let is_below_prose = follows_text && last.kind == Kind::Prose;
    if is_below_prose && last.text.contains('|') && line.text.contains('|') && consists_of("|-: ") {
        last.kind = Kind::TableHeader;
        return;
    }
    if consists_of("=") || consists_of("-") {
        let is_title = is_below_prose && last.indent == 0 && last.text.starts_with(char::is_alphanumeric);
        if is_title && !last.text.ends_with('.') && field::status_of(last).is_none() {
            last.kind = Kind::Underlined { level: if consists_of("=") { 1 } else { 2 } };
        }
        return;
    }
    let is_in_table = matches!(last.kind, Kind::TableHeader | Kind::TableRow) && line.kind == Kind::Prose;
    if is_in_table && (line.text.starts_with('|') || (follows_text && line.text.contains('|'))) {
        line.kind = Kind::TableRow;
    } else if is_bold_title(last) && line.level().is_none() && field::status_of(&line).is_some() {
        last.kind = Kind::Bold;
    }
    lines.push(line);
}

/// `**Parser**` may be a task's title, but `**Details:**` and `**Status: done**` are not.
fn is_bold_title(line: &Line) -> bool {
    let is_bold_paragraph = line.kind == Kind::Prose && line.indent == 0 && is_bold(&line.text);
    is_bold_paragraph && !line.text.ends_with(":**") && field::status_of(line).is_none()
}

fn is_bold(text: &str) -> bool {
    text.starts_with("**") && text.ends_with("**") && text.matches("**").count() == 2
}

impl Line {
    fn new(raw: &str) -> Self {
        let indent = indent_of(raw);
        let line = raw.trim();
        let after_hashes = line.trim_start_matches('#');
        let level = line.len() - after_hashes.len();
        let (kind, text) = if level > 0 && is_heading_text(after_hashes) {
            (Kind::Heading { level }, after_hashes)
        } else if let Some(item) = after_bullet(line) {
            (Kind::Item, item)
        } else if indent == 0 && line.starts_with("**") && Number::opening(line).is_some_and(|number| number.names_work)
        {
            (Kind::Bold, line)
        } else {
            let unquoted = line.trim_start_matches(['>', ' ']);
            (Kind::Prose, after_bullet(unquoted).unwrap_or(unquoted))
        };
        let is_ordered = kind == Kind::Item && line.starts_with(|c: char| c.is_ascii_digit());
        Self { indent, kind, is_ordered, text: text.trim().to_owned() }
    }

    /// Returns the depth of a heading of any kind.
    pub fn level(&self) -> Option<usize> {
        match self.kind {
            Kind::Heading { level } => Some(level),
            Kind::Underlined { level } => Some(LEVELS_WITH_HASHES + level),
            Kind::Bold => Some(LEVELS_WITH_HASHES + 3),
            _ => None,
        }
    }

    /// Whether it is a paragraph such as `**Tests:**`, which introduces what follows.
    pub fn is_label(&self) -> bool {
        self.kind == Kind::Prose && (self.text.trim_end_matches(['*', '_']).ends_with(':') || is_bold(&self.text))
    }

    /// Whether it is a heading with `#` marks.
    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading { .. })
    }

    pub fn is_code(&self) -> bool {
        matches!(self.kind, Kind::Code { .. })
    }
}

/// `###T2` and `##Later` are headings though they lack the space, but `#42` and `#!/bin/sh` are not.
fn is_heading_text(text: &str) -> bool {
    text.starts_with(char::is_whitespace) || t_number(text).is_some() || topic::is_later(text)
}

fn after_bullet(line: &str) -> Option<&str> {
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_digits.len() < line.len() {
        after_digits.strip_prefix(['.', ')'])?
    } else {
        line.strip_prefix(['-', '*', '+'])?
    };
    (rest.starts_with(char::is_whitespace) || rest.starts_with('[')).then_some(rest)
}

fn indent_of(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

/// Joins the lines of a code block, without the indentation that they share.
fn dedent(lines: &[&str]) -> String {
    let margin_of = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = lines.iter().filter(|line| !line.trim().is_empty()).map(margin_of).min().unwrap_or(0);
    let lines: Vec<_> = lines.iter().map(|line| line.get(margin..).unwrap_or_default()).collect();
    lines.join("\n").trim().to_owned()
}

fn without_comments(mut line: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = line.split_once("<!--")
        && let Some((_, after)) = rest.split_once("-->")
    {
        kept.push_str(before);
        line = after;
    }
    kept + line
}

/// A run of lines that holds no tasks.
#[derive(Clone, Copy)]
enum Block<'a> {
    Fence { fence: &'a str, info: &'a str },
    Comment,
}

impl<'a> Block<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let line = line.trim();
        if line.starts_with("<!--") && !line.contains("-->") {
            return Some(Self::Comment);
        }
        ['`', '~'].into_iter().find_map(|mark| {
            let (before, fenced) = line.split_at(line.find(mark)?);
            let info = fenced.trim_start_matches(mark);
            let fence = &fenced[..fenced.len() - info.len()];
            // A fence may follow a bullet or its label, but not prose.
            let leads = before.trim_end().chars().next_back().is_none_or(|last| "-*+:".contains(last));
            (leads && fence.len() >= 3 && !info.contains(mark)).then_some(Self::Fence { fence, info })
        })
    }

    fn is_closed_by(self, line: &str) -> bool {
        match self {
            Self::Fence { fence, .. } => line.starts_with(fence) && line.trim_matches(['`', '~']).is_empty(),
            Self::Comment => line.contains("-->"),
        }
    }

    fn mark(self) -> Option<char> {
        match self {
            Self::Fence { fence, .. } => fence.chars().next(),
            Self::Comment => None,
        }
    }
}
