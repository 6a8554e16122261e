//! Finds the tasks in one pass over the lines. It is looser than CommonMark on purpose: an oddly
//! indented task must not turn into a code block and drop out of the host's sight.

use std::collections::HashMap;

use super::{Status, Task, TaskId, words};

/// A task is known by this much of its first line, so a refusal can quote all that identifies it.
const TITLE_CHARS: usize = 200;

pub(super) fn tasks(text: &str) -> Vec<Task> {
    let mut reader = Reader::default();
    let mut lines = text.split(['\n', '\r']);
    let mut never_closed = Vec::new();
    while let Some(line) = lines.next() {
        reader.line(&without_comments(line));
        // A block that is never closed is a slip, and must not hide the rest of the plan.
        if let Some(block) = Block::opened_by(line).filter(|block| !never_closed.contains(&block.mark())) {
            let mut rest = lines.clone();
            if rest.any(|line| block.is_closed_by(line.trim())) {
                lines = rest;
            } else {
                never_closed.push(block.mark());
            }
        }
    }
    reader.close_section();
    reader.tasks
}

/// Lines that hold no tasks.
#[derive(Clone, Copy)]
enum Block<'a> {
    Fence(&'a str),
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
            (leads && fence.len() >= 3 && !info.contains(mark)).then_some(Self::Fence(fence))
        })
    }

    fn is_closed_by(self, line: &str) -> bool {
        match self {
            Self::Fence(fence) => line.starts_with(fence) && line.trim_matches(['`', '~']).is_empty(),
            Self::Comment => line.contains("-->"),
        }
    }

    fn mark(self) -> Option<char> {
        match self {
            Self::Fence(fence) => fence.chars().next(),
            Self::Comment => None,
        }
    }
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

/// What has been read below a task's heading.
struct Section {
    level: usize,
    title: String,
    in_heading: Option<Status>,
    /// With its line's indentation, because a deeper `status:` is part of another bullet's text.
    stated: Option<(usize, Status)>,
    all_ticked: Option<bool>,
    must_have: bool,
}

#[derive(Default)]
struct Reader {
    tasks: Vec<Task>,
    uses: HashMap<String, usize>,
    section: Option<Section>,
    /// The level of the `Later` heading that the reader is under.
    later: Option<usize>,
}

impl Reader {
    fn line(&mut self, line: &str) {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        let text = line.trim_start_matches('#');
        let level = line.len() - text.len();
        if level > 0 && (text.starts_with(char::is_whitespace) || number(text).is_some() || is_later(text)) {
            return self.heading(level, text.trim());
        }
        let item = after_bullet(line);
        match (item.and_then(checkbox), &mut self.section) {
            (Some((status, title)), None) if !title.is_empty() => self.push(title, status, self.later.is_none()),
            (Some((status, _)), Some(section)) if self.later.is_none() || !section.must_have => {
                section.all_ticked = Some(section.all_ticked.unwrap_or(true) && status == Status::Done);
            }
            (None, Some(section)) if section.stated.is_none_or(|(earlier, _)| indent <= earlier) => {
                section.stated = stated_status(item.unwrap_or(line)).map(|status| (indent, status)).or(section.stated);
            }
            _ => {}
        }
    }

    fn heading(&mut self, level: usize, text: &str) {
        let (ticked, title) = checkbox(text).map_or((None, text), |(status, title)| (Some(status), title));
        let is_task = number(title).is_some();
        // `### T9` after `### Later` is meant to be under it, though Markdown makes them siblings.
        self.later.take_if(|later| level < *later || (level == *later && !is_task));
        if is_task || self.section.as_ref().is_some_and(|section| level <= section.level) {
            self.close_section();
        }
        if is_task {
            self.section = Some(Section {
                level,
                title: title.to_owned(),
                in_heading: ticked.or_else(|| Status::from_title(title)),
                stated: None,
                all_ticked: None,
                must_have: self.later.is_none(),
            });
        } else if is_later(text) {
            self.later.get_or_insert(level);
        }
    }

    fn close_section(&mut self) {
        if let Some(section) = self.section.take() {
            let by_boxes = if section.all_ticked == Some(true) { Status::Done } else { Status::Pending };
            let stated = section.stated.map(|(_, status)| status);
            self.push(&section.title, stated.or(section.in_heading).unwrap_or(by_boxes), section.must_have);
        }
    }

    fn push(&mut self, title: &str, status: Status, must_have: bool) {
        let title: String = title.chars().map(|c| if c.is_control() { ' ' } else { c }).take(TITLE_CHARS).collect();
        let name = number(&title).unwrap_or_else(|| words(&title).collect::<Vec<_>>().join(" "));
        let uses = self.uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        let id = TaskId(if *uses == 1 { name } else { format!("{name} #{uses}") });
        self.tasks.push(Task { id, title, status, must_have });
    }
}

/// `T3`, `T03`, `T3.1`, `T3a`, `T-3` or `Task 3` at the start of a title, in one spelling.
fn number(title: &str) -> Option<String> {
    let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
    let rest = title.strip_prefix(['T', 't'])?;
    let rest = ["ask ", "ASK ", "-"].iter().find_map(|lead| rest.strip_prefix(lead)).unwrap_or(rest);
    let token = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').next()?.trim_end_matches('.');
    token
        .starts_with(|c: char| c.is_ascii_digit())
        .then(|| format!("T{}", token.parse::<u64>().map_or_else(|_| token.to_lowercase(), |n| n.to_string())))
}

/// `Later`, `3. Later` and `Later (nice to have)` are, but `Later stages of the parser` is not.
fn is_later(heading: &str) -> bool {
    let name = heading.split(['(', '/', ':', '—', '–', '-', ',']).next().unwrap_or(heading);
    let filler = |word: &str| {
        ["for", "work", "tasks", "ideas", "items"].contains(&word) || word.chars().all(|c| c.is_ascii_digit())
    };
    words(name).filter(|word| !filler(word)).eq(["later"])
}

fn after_bullet(line: &str) -> Option<&str> {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if numbered.len() < line.len() {
        numbered.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+'])
    };
    rest.map(str::trim_start)
}

fn checkbox(item: &str) -> Option<(Status, &str)> {
    let (mark, title) = item.strip_prefix('[')?.split_once(']')?;
    // `[x](url)` is a link.
    Status::from_mark(mark).filter(|_| !title.starts_with('(')).map(|status| (status, title.trim()))
}

fn stated_status(item: &str) -> Option<Status> {
    let (label, value) = item.trim_start_matches(['*', '_', '`', '|', ' ']).split_at_checked("status".len())?;
    let ends_label = value.trim_start().starts_with([':', '*', '_', '`', '|', '=']);
    (label.eq_ignore_ascii_case("status") && ends_label).then(|| Status::from_value(value))
}
