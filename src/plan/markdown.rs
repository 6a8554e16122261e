//! Finds the tasks in one pass over the lines.

use std::collections::HashMap;

use super::lines::{self, Kind, Line};
use super::{Status, Task, TaskId, field, validation, words};

/// A task is known by this much of its first line, so a refusal can quote all that identifies it.
const TITLE_CHARS: usize = 200;

pub(super) fn tasks(text: &str) -> Vec<Task> {
    let lines = lines::split(text);
    let mut reader = Reader::default();
    for (index, line) in lines.iter().enumerate() {
        reader.line(line, &lines[index + 1..]);
    }
    reader.close_section();
    reader.tasks
}

/// What has been read below a task's heading.
struct Section<'a> {
    body: &'a [Line],
    level: usize,
    title: String,
    in_heading: Option<Status>,
    /// With its line's indentation, because a deeper `status:` is part of another bullet's text.
    stated: Option<(usize, Status)>,
    all_ticked: Option<bool>,
    must_have: bool,
}

#[derive(Default)]
struct Reader<'a> {
    tasks: Vec<Task>,
    uses: HashMap<String, usize>,
    section: Option<Section<'a>>,
    /// The level of the `Later` heading that the reader is under.
    later: Option<usize>,
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &Line, rest: &'a [Line]) {
        let indent = line.indent;
        let item = match line.kind {
            Kind::Heading { level } => return self.heading(level, &line.text, rest),
            Kind::Code { .. } => return,
            Kind::Item => Some(line.text.as_str()),
            Kind::Prose => None,
        };
        match (item.and_then(checkbox), &mut self.section) {
            (Some((status, title)), None) if !title.is_empty() => {
                let is_detail = |next: &&Line| {
                    (next.indent > indent || next.is_code()) && !next.is_heading() && checkbox(&next.text).is_none()
                };
                self.push(title, status, self.later.is_none(), &rest[..rest.iter().take_while(is_detail).count()]);
            }
            (Some((status, _)), Some(section)) if self.later.is_none() || !section.must_have => {
                section.all_ticked = Some(section.all_ticked.unwrap_or(true) && status == Status::Done);
            }
            (None, Some(section)) if section.stated.is_none_or(|(earlier, _)| indent <= earlier) => {
                section.stated = stated_status(&line.text).map(|status| (indent, status)).or(section.stated);
            }
            _ => {}
        }
    }

    fn heading(&mut self, level: usize, text: &str, rest: &'a [Line]) {
        let (ticked, title) = checkbox(text).map_or((None, text), |(status, title)| (Some(status), title));
        let is_task = number(title).is_some();
        // `### T9` after `### Later` is meant to be under it, though Markdown makes them siblings.
        self.later.take_if(|later| level < *later || (level == *later && !is_task));
        if is_task || self.section.as_ref().is_some_and(|section| level <= section.level) {
            self.close_section();
        }
        if is_task {
            let is_inside = |next: &&Line| match next.kind {
                Kind::Heading { level: inner } => {
                    inner > level && number(checkbox(&next.text).map_or(&next.text, |(_, title)| title)).is_none()
                }
                _ => true,
            };
            self.section = Some(Section {
                body: &rest[..rest.iter().take_while(is_inside).count()],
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
            self.push(
                &section.title,
                stated.or(section.in_heading).unwrap_or(by_boxes),
                section.must_have,
                section.body,
            );
        }
    }

    fn push(&mut self, title: &str, status: Status, must_have: bool, body: &[Line]) {
        let title: String = title.chars().map(|c| if c.is_control() { ' ' } else { c }).take(TITLE_CHARS).collect();
        let name = number(&title).unwrap_or_else(|| words(&title).collect::<Vec<_>>().join(" "));
        let uses = self.uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        let id = TaskId(if *uses == 1 { name } else { format!("{name} #{uses}") });
        let reason = if status == Status::Blocked { reason(body) } else { None };
        self.tasks.push(Task { id, title, status, must_have, validations: validation::of_task(body), reason });
    }
}

/// `T3`, `T03`, `T3.1`, `T3a`, `T-3` or `Task 3` at the start of a title, in one spelling.
pub(super) fn number(title: &str) -> Option<String> {
    let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
    let rest = title.strip_prefix(['T', 't'])?;
    let rest = ["ask ", "ASK ", "-"].iter().find_map(|lead| rest.strip_prefix(lead)).unwrap_or(rest);
    let token = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').next()?.trim_end_matches('.');
    token
        .starts_with(|c: char| c.is_ascii_digit())
        .then(|| format!("T{}", token.parse::<u64>().map_or_else(|_| token.to_lowercase(), |n| n.to_string())))
}

/// `Later`, `3. Later` and `Later (nice to have)` are, but `Later stages of the parser` is not.
pub(super) fn is_later(heading: &str) -> bool {
    let name = heading.split(['(', '/', ':', '—', '–', '-', ',']).next().unwrap_or(heading);
    let filler = |word: &str| {
        ["for", "work", "tasks", "ideas", "items"].contains(&word) || word.chars().all(|c| c.is_ascii_digit())
    };
    words(name).filter(|word| !filler(word)).eq(["later"])
}

/// Returns why a task is blocked: the words after its status, else the first field that explains.
fn reason(body: &[Line]) -> Option<String> {
    let stated = field::find(body, &["status"]).pop().map(|field| field.text()).unwrap_or_default();
    let after_word = stated.trim_start_matches(|c: char| !c.is_alphabetic()).trim_start_matches(char::is_alphabetic);
    let after_status = after_word.trim_start_matches([' ', '*', '_', ':', ',', '-', '—', '–']).to_owned();
    let explanations = [&["question"][..], &["blocked", "reason"], &["notes"]];
    let explanations = explanations.into_iter().flat_map(|names| field::find(body, names)).map(|field| field.text());
    std::iter::once(after_status).chain(explanations).find(|text| words(text).next().is_some())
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
