//! Decides which heading or list item each `status:` field is about.

use std::collections::HashMap;

use super::lines::{Kind, Line};
use super::outline::Place;
use super::status::Statement;
use super::title::{Title, checkbox};
use super::{field, opening, topic};

/// Returns each field by the index of the line that it is about. Of several for one line, the last holds.
pub(super) fn by_holder(lines: &[Line], places: &[Place], title: Option<usize>) -> HashMap<usize, Statement> {
    let mut reader = Reader { lines, places, title, fields: HashMap::new() };
    for (index, place) in places.iter().enumerate().filter(|(_, place)| !place.in_legend) {
        if let Some(parent) = place.parent
            && let Some(value) = value_at(lines, index)
        {
            reader.add(index, parent, value);
        }
    }
    reader.fields
}

/// A label with nothing after it has its value on the next line.
fn value_at(lines: &[Line], index: usize) -> Option<&str> {
    let value = field::status_of(&lines[index])?;
    match lines.get(index + 1) {
        Some(next) if value.is_empty() && next.level().is_none() => Some(&next.text),
        _ => Some(value),
    }
}

struct Reader<'a> {
    lines: &'a [Line],
    places: &'a [Place],
    title: Option<usize>,
    fields: HashMap<usize, Statement>,
}

impl Reader<'_> {
    fn add(&mut self, index: usize, parent: usize, value: &str) {
        let holder = self.places[parent].parent.filter(|outer| self.passes_up(index, parent, *outer)).unwrap_or(parent);
        let statement = Statement::read(value);
        let is_in_other_field = holder != parent && self.lines[parent].kind == Kind::Item;
        let is_data = !statement.is_known && topic::is_other_status(value);
        if (is_in_other_field || is_data) && self.fields.contains_key(&holder) {
            return;
        }

        // Where nothing else shows that the holder is a task, the field has to look like a task's status.
        let takes_any_word = self.lines[holder].level().is_some() && !self.places[holder].in_record && !is_data;
        let is_code = self.lines[index].text.starts_with('`');
        let looks_like_status = !is_code && (statement.is_known || takes_any_word);
        if !looks_like_status && !self.names_work(holder) {
            return;
        }

        // A `T` task's status may be indented under one of its boxes by mistake.
        if let Some(task) = self.places[holder].numbered_task
            && checkbox(opening(&self.lines[holder].text)).is_some()
        {
            self.fields.entry(task).or_insert_with(|| statement.clone());
        }
        self.fields.insert(holder, statement);
    }

    /// Whether the field at `index` is about `outer`, since `parent` is only a label or a heading like `Details`.
    fn passes_up(&self, index: usize, parent: usize, outer: usize) -> bool {
        let line = &self.lines[parent];
        let outer_has_none = !self.fields.contains_key(&outer);
        if line.kind == Kind::Bold && index > parent + 1 && self.places[parent].numbered_task.is_some() {
            // A status that comes after a task's bold steps is the task's.
            return outer_has_none;
        }
        if Title::read(opening(&line.text)).is_surely_task() {
            return false;
        }
        if line.level().is_none() {
            return line.kind == Kind::Prose || topic::is_description(&line.text);
        }
        if topic::is_about_document(&line.text) {
            return outer_has_none || Some(outer) == self.title;
        }
        outer_has_none && topic::is_description(&line.text) && self.names_work(outer)
    }

    fn names_work(&self, index: usize) -> bool {
        Title::read(opening(&self.lines[index].text)).number.is_some_and(|number| number.names_work)
    }
}
