//! Where each line stands in the plan: what it is nested in, and what the headings above it say about it.

use super::lines::{Kind, Line};
use super::number::t_number;
use super::title::{Title, checkbox, status_of_list};
use super::{Status, opening, topic, words};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    /// The index of the heading, list item or label that the line is nested in.
    pub parent: Option<usize>,
    /// The heading with a `T` number whose section the line is in. Boxes and steps there are parts of that task.
    pub numbered_task: Option<usize>,
    pub is_later: bool,
    pub in_legend: bool,
    /// Whether the line is under a heading or label such as `Success criteria`.
    pub in_description: bool,
    /// Whether the line is under a heading such as `Decision log`.
    pub in_record: bool,
    /// The status that the line's parent stands for, if that is a heading such as `To do` or `Done`.
    pub listed_as: Option<Status>,
}

/// Returns the place of each line.
pub(super) fn places(lines: &[Line], title: Option<usize>) -> Vec<Place> {
    let mut places = Vec::with_capacity(lines.len());
    // The lines that are still open, each with the place that it gives to those nested in it.
    let mut open: Vec<(&Line, Place)> = Vec::new();
    let mut sections = Sections::default();
    for (index, line) in lines.iter().enumerate() {
        while open.last().is_some_and(|(outer, _)| !contains(outer, line)) {
            open.pop();
        }
        let inherited = open.last().map(|(_, place)| *place).unwrap_or_default();
        if let Kind::Heading { level } = line.kind {
            sections.enter(index, level, &line.text);
        }
        let numbered_task = sections.numbered_task.map(|(heading, _)| heading).filter(|heading| *heading != index);
        let place = Place { numbered_task, is_later: sections.later.is_some(), ..inherited };
        places.push(place);
        let can_contain = line.level().is_some() || line.kind == Kind::Item || line.is_label();
        if can_contain && lines.get(index + 1).is_some_and(|next| contains(line, next)) {
            open.push((line, place_within(lines, index, place, title == Some(index))));
        }
    }
    places
}

/// Returns the first heading, if it stands above all the others or is named like a plan.
pub(super) fn document_title(lines: &[Line]) -> Option<usize> {
    let index =
        lines.iter().position(Line::is_heading).or_else(|| lines.iter().position(|line| line.level().is_some()))?;
    let title = &lines[index];
    let is_top = matches!(title.kind, Kind::Heading { level: 1 } | Kind::Underlined { level: 1 });
    let is_alone = lines[index + 1..].iter().all(|line| line.kind != title.kind);
    ((is_top && is_alone) || topic::names_plan(&title.text)).then_some(index)
}

fn contains(outer: &Line, line: &Line) -> bool {
    match (outer.level(), line.level()) {
        (Some(outer_level), level) => level.is_none_or(|level| level > outer_level),
        (None, Some(_)) => false,
        (None, None) if outer.kind == Kind::Item => line.indent > outer.indent,
        // A label introduces the list or the table after it.
        (None, None) => line.indent > outer.indent || (line.indent == outer.indent && line.kind != Kind::Prose),
    }
}

/// Returns the place that the line at `index` gives to those nested in it.
fn place_within(lines: &[Line], index: usize, outer: Place, is_document_title: bool) -> Place {
    let line = &lines[index];
    if Title::read(opening(&line.text)).is_surely_task() {
        return Place { parent: Some(index), listed_as: None, ..outer };
    }
    // A section on the legend of a chart has the same heading, but names no status.
    let is_legend = topic::is_legend(&line.text) && lines[index + 1..].iter().take(2).any(names_status);
    let is_heading = line.level().is_some();
    // Headings like `Status` and `Overview` often hold the plan's own list of tasks.
    let describes = topic::is_description(&line.text) && !(is_heading && topic::is_about_document(&line.text));
    Place {
        parent: Some(index),
        in_legend: is_legend || (outer.in_legend && !is_heading),
        in_description: outer.in_description || (describes && !is_document_title),
        in_record: outer.in_record || (is_heading && !is_document_title && topic::is_record(&line.text)),
        listed_as: if is_heading { status_of_list(&line.text) } else { None },
        ..outer
    }
}

fn names_status(line: &Line) -> bool {
    let words: Vec<_> = words(opening(&line.text)).collect();
    (0..words.len()).any(|start| Status::from_clear_phrase(&words[start..]).is_some())
}

/// The two kinds of section whose ends differ from Markdown's.
#[derive(Default)]
struct Sections {
    /// The index and level of the heading with a `T` number.
    numbered_task: Option<(usize, usize)>,
    /// The level of the `Later` heading.
    later: Option<usize>,
}

impl Sections {
    fn enter(&mut self, index: usize, level: usize, text: &str) {
        let is_task = t_number(checkbox(text).map_or(text, |(_, title)| title)).is_some();
        // `### T9` after `### Later` is meant to be under it, though Markdown makes them siblings.
        self.later.take_if(|later| level < *later || (level == *later && !is_task));
        self.numbered_task.take_if(|(_, task_level)| level <= *task_level);
        if is_task {
            self.numbered_task = Some((index, level));
        } else if topic::is_later(text) {
            self.later.get_or_insert(level);
        }
    }
}
