//! Finds a plan's tasks. Each step is one pass over the lines, and each list here has a slot for every line.

use std::collections::HashMap;

use super::entry::{Entry, Form};
use super::lines::{self, Line};
use super::outline::{self, Place};
use super::title::only_status;
use super::verdict::{self, Verdict};
use super::{Status, Task, TaskId, field, status_fields, table, topic, validation};

/// The fields that may say why a task is blocked, the best first.
const REASON_LABELS: [&[&str]; 3] =
    [&["question"], &["blocked", "blocked by", "blocked on", "blocker", "reason"], &["notes", "note"]];

pub(super) fn tasks(text: &str) -> Vec<Task> {
    let lines = lines::split(text);
    let mut document = Document::read(&lines);
    document.drop_lone_crosses();
    document.join_rows_to_headings();
    document.continue_sequences();
    document.take_numbered_sections();
    document.attach_fields();
    document.into_tasks()
}

pub(super) struct Document<'a> {
    pub lines: &'a [Line],
    pub places: Vec<Place>,
    pub entries: Vec<Option<Entry>>,
    /// The index of the heading that is the document's title.
    pub title: Option<usize>,
}

impl<'a> Document<'a> {
    fn read(lines: &'a [Line]) -> Self {
        let title = outline::document_title(lines);
        let places = outline::places(lines, title);
        let mut fields = status_fields::by_holder(lines, &places, title);
        let read = |(index, line)| Entry::read(line, &places[index], fields.remove(&index));
        let mut entries: Vec<_> = lines.iter().enumerate().map(read).collect();
        for (index, row) in table::entries(lines) {
            if !places[index].in_legend {
                entries[index] = Some(row);
            }
        }
        Self { lines, places, entries, title }
    }

    /// A list of nothing but crosses says what to avoid. A cross among other marks is an open task.
    fn drop_lone_crosses(&mut self) {
        let is_cross = |line: &Line| line.text.starts_with(['❌', '✗', '✘', '🚫', '⛔']);
        for siblings in self.siblings(Form::Item) {
            let is_marked = |index: &usize| self.entries[*index].as_ref().is_some_and(Entry::has_status);
            if siblings.iter().filter(|index| is_marked(index)).all(|index| is_cross(&self.lines[*index])) {
                for index in siblings.into_iter().filter(|index| is_cross(&self.lines[*index])) {
                    self.entries[index] = None;
                }
            }
        }
    }

    /// A table's row and a heading that alone share a number are one task.
    fn join_rows_to_headings(&mut self) {
        let mut by_id: HashMap<String, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (index, entry) in self.indexed() {
            let Some(id) = entry.number.as_ref().and_then(|number| number.id.clone()) else { continue };
            let (rows, headings) = by_id.entry(id).or_default();
            match entry.form {
                Form::Row => rows.push(index),
                Form::NumberedTask | Form::Heading if entry.has_status() => headings.push(index),
                _ => {}
            }
        }
        for (rows, headings) in by_id.into_values() {
            if let [row] = &rows[..]
                && let [heading] = &headings[..]
                && self.places[*row].is_later == self.places[*heading].is_later
                && let Some(row) = self.entries[*row].take()
                && let Some(heading) = &mut self.entries[*heading]
            {
                heading.statements.extend(row.statements);
                heading.validations = row.validations;
                heading.notes = row.notes;
            }
        }
    }

    /// After `1. Parser ✅`, an unmarked `2. Printer` is a task that is still open. So is a heading under `To do`.
    fn continue_sequences(&mut self) {
        let mut has_begun = HashMap::new();
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let line = &self.lines[index];
            let place = &self.places[index];
            let Some(entry) = entry else { continue };
            if matches!(entry.form, Form::Checkbox | Form::Row) {
                continue;
            }
            let is_listed_heading = line.level().is_some() && place.listed_as.is_some() && place.parent != self.title;
            // A heading like `Phase 2` is a task or not by its own words.
            let is_numbered = entry.number.as_ref().is_some_and(|number| !(number.names_work && line.is_heading()));
            if is_listed_heading && entry.implied.is_none() {
                entry.implied = place.listed_as;
            } else if line.is_ordered || is_numbered {
                let first_has_status = *has_begun.entry((place.parent, line.level())).or_insert(entry.has_status());
                if first_has_status && entry.statements.is_empty() && !topic::is_description(&entry.title) {
                    entry.implied.get_or_insert(Status::Pending);
                }
            }
        }
    }

    /// In a plan that has no other tasks, headings like `1. Parser` are the tasks, with a status or without.
    fn take_numbered_sections(&mut self) {
        let is_section = |entry: &Entry| {
            entry.form == Form::Heading && entry.number.as_ref().is_some_and(|number| !number.names_work)
        };
        let has_other_tasks = self.indexed().any(|(index, entry)| {
            entry.has_status() && !is_section(entry) && !self.places[index].is_later && Some(index) != self.title
        });
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let Some(entry) = entry.as_mut().filter(|entry| is_section(entry)) else { continue };
            let place = &self.places[index];
            let is_description = place.in_description || place.in_record || topic::is_description(&entry.title);
            if entry.statements.is_empty() && entry.implied.is_none() && !is_description && Some(index) != self.title {
                entry.implied = Some(Status::Pending);
                entry.is_aside = has_other_tasks;
            }
        }
    }

    /// Gives each task the validation commands and the explanation that are written under it.
    fn attach_fields(&mut self) {
        let owners = self.owners();
        for field in field::find(self.lines, validation::LABELS) {
            if let Some(entry) = owners[field.line].and_then(|owner| self.entries[owner].as_mut()) {
                entry.validations.extend(validation::of_field(&field));
            }
        }
        for field in REASON_LABELS.into_iter().flat_map(|labels| field::find(self.lines, labels)) {
            if let Some(entry) = owners[field.line].and_then(|owner| self.entries[owner].as_mut()) {
                entry.notes = entry.notes.take().or_else(|| Some(field.text()).filter(|text| !text.is_empty()));
            }
        }
    }

    /// Returns for each line the innermost task that it is in, or else the heading that it is under.
    fn owners(&self) -> Vec<Option<usize>> {
        let mut tasks: Vec<Option<usize>> = Vec::with_capacity(self.lines.len());
        let mut headings: Vec<Option<usize>> = Vec::with_capacity(self.lines.len());
        for (index, place) in self.places.iter().enumerate() {
            let entry = if Some(index) == self.title { None } else { self.entries[index].as_ref() };
            let own = entry.filter(|entry| entry.has_status()).map(|_| index);
            tasks.push(place.numbered_task.or(own).or(place.parent.and_then(|parent| tasks[parent])));
            let is_subject = self.lines[index].level().is_some() && !topic::is_description(&self.lines[index].text);
            headings.push(if is_subject { Some(index) } else { place.parent.and_then(|parent| headings[parent]) });
        }
        tasks.into_iter().zip(headings).map(|(task, heading)| task.or(heading)).collect()
    }

    fn into_tasks(mut self) -> Vec<Task> {
        let mut verdicts = verdict::judge(&self);
        let mut ids = self.ids(&verdicts);
        let mut tasks = Vec::new();
        for (index, place) in self.places.iter().enumerate() {
            let Some(id) = ids.remove(&index) else { continue };
            let Some((entry, verdict)) = self.entries[index].take().zip(verdicts[index].take()) else { continue };
            let stated_reason = entry.statements.iter().find_map(|statement| statement.reason.clone());
            // A task that is moved into a legend is put off, as if it had been moved under `Later`.
            let is_put_off =
                place.is_later || (place.in_legend && entry.is_aside && only_status(&entry.title).is_none());
            tasks.push(Task {
                id,
                title: entry.title,
                status: verdict.status,
                must_have: !is_put_off,
                counts: verdict.counts,
                validations: entry.validations,
                reason: if verdict.status == Status::Blocked { stated_reason.or(entry.notes) } else { None },
                doubt: verdict.doubt,
            });
        }
        tasks
    }

    /// Gives an id to each entry that is not a part of a `T` task. Entries that share a name are numbered in order.
    fn ids(&self, verdicts: &[Option<Verdict>]) -> HashMap<usize, TaskId> {
        let mut entries: Vec<_> =
            self.indexed().filter(|(index, _)| self.places[*index].numbered_task.is_none()).collect();
        // The forms that journals have always held come first, so that no other form takes an id from them. A heading
        // keeps its number while it has no status, so that giving it one renumbers nothing.
        entries.retain(|(index, entry)| {
            verdicts[*index].is_some() || (entry.form == Form::Heading && entry.number.is_none())
        });
        entries.sort_by_key(|(_, entry)| !matches!(entry.form, Form::NumberedTask | Form::Checkbox));
        let mut uses: HashMap<&str, usize> = HashMap::new();
        let with_id = entries.into_iter().map(|(index, entry)| {
            let count = uses.entry(&entry.name).and_modify(|count| *count += 1).or_insert(1);
            (index, TaskId(if *count == 1 { entry.name.clone() } else { format!("{} #{count}", entry.name) }))
        });
        with_id.collect()
    }

    /// Returns the entries of one form, in groups that share a parent.
    fn siblings(&self, form: Form) -> Vec<Vec<usize>> {
        let mut by_parent: HashMap<_, Vec<_>> = HashMap::new();
        for (index, _) in self.indexed().filter(|(_, entry)| entry.form == form) {
            by_parent.entry(self.places[index].parent).or_default().push(index);
        }
        by_parent.into_values().collect()
    }

    pub fn indexed(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_ref()?)))
    }
}
