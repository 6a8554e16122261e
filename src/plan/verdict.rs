//! Settles each entry's status from what is said of it, of its parts and of the task above it.

use super::entry::{Entry, Form};
use super::lines::Kind;
use super::markdown::Document;
use super::status::Statement;
use super::{Status, topic};

/// The fields of a [`Task`](super::Task) that depend on other lines than its own.
#[derive(Clone)]
pub(super) struct Verdict {
    pub status: Status,
    pub counts: bool,
    pub doubt: Option<String>,
}

/// What is known of the tasks that are nested in a line.
#[derive(Clone, Copy, Default)]
struct Parts {
    /// Whether they are all of its work, so that it is done when they are.
    cover_it: bool,
    first_open: Option<usize>,
}

/// Returns a verdict for each line that is a task or may once have been one.
pub(super) fn judge(document: &Document) -> Vec<Option<Verdict>> {
    let mut judge = Judge {
        document,
        is_under_done: under_done_task(document),
        has_plain_item: parents_of_unmarked(document, Form::Item),
        has_plain_heading: parents_of_unmarked(document, Form::Heading),
        parts: vec![Parts::default(); document.lines.len()],
        has_tasks_below: false,
    };
    let mut verdicts = vec![None; document.lines.len()];
    // A line's parts come after it, so going backwards judges them first.
    for index in (0..verdicts.len()).rev() {
        verdicts[index] = judge.verdict(index);
        judge.tell_parent(index, verdicts[index].as_ref().filter(|verdict| verdict.counts));
    }
    verdicts
}

struct Judge<'a> {
    document: &'a Document<'a>,
    is_under_done: Vec<bool>,
    has_plain_item: Vec<bool>,
    has_plain_heading: Vec<bool>,
    parts: Vec<Parts>,
    has_tasks_below: bool,
}

impl Judge<'_> {
    fn verdict(&self, index: usize) -> Option<Verdict> {
        let entry = self.document.entries[index].as_ref()?;
        let is_heading = matches!(entry.form, Form::NumberedTask | Form::Heading);
        let parts = if is_heading { self.parts[index] } else { Parts::default() };
        let is_title = Some(index) == self.document.title && entry.form != Form::NumberedTask;
        let Some(stated) = entry.stated() else {
            let has_own_check = parts.cover_it && !entry.validations.is_empty() && !is_title;
            return self.of_unstated(index, entry, parts, has_own_check);
        };
        // The document's own status is a task only in a plan of one task, and `Draft` never is.
        let has_other_tasks = parts.cover_it || (self.has_tasks_below && entry.number.is_none());
        let is_about_document = is_title && (has_other_tasks || !stated.is_known);
        let counts = !entry.is_aside && !is_about_document;
        if stated.status != Status::Done {
            return Some(Verdict { status: stated.status, counts, doubt: doubt(entry, stated) });
        }
        // Each `T` number has a status of its own, whichever other it is nested in.
        let is_independent = |part: &&Entry| part.form == Form::NumberedTask && entry.form == Form::NumberedTask;
        let open_part = parts.first_open.and_then(|part| self.document.entries[part].as_ref());
        let doubt = open_part
            .filter(|part| !is_independent(part))
            .map(|part| format!("its part \"{}\" is still open", part.title));
        Some(Verdict { status: if doubt.is_some() { Status::InProgress } else { Status::Done }, counts, doubt })
    }

    fn of_unstated(&self, index: usize, entry: &Entry, parts: Parts, has_own_check: bool) -> Option<Verdict> {
        let implied = entry.implied.or(has_own_check.then_some(Status::Pending))?;
        let status = match parts.first_open {
            None if parts.cover_it || self.is_under_done[index] => Status::Done,
            Some(_) if implied == Status::Done => Status::Pending,
            _ => implied,
        };
        let is_group = parts.cover_it && entry.form != Form::NumberedTask;
        Some(Verdict { status, counts: has_own_check || (!is_group && !entry.is_aside), doubt: None })
    }

    /// Adds a line's task, if it is one, and its parts to the parts of its parent.
    fn tell_parent(&mut self, index: usize, task: Option<&Verdict>) {
        let place = &self.document.places[index];
        self.has_tasks_below |= task.is_some() && !place.is_later;
        let Some(parent) = place.parent else { return };
        if self.document.places[parent].is_later != place.is_later {
            return;
        }
        let covers_parent = task.is_some() && !self.is_remark(index, parent);
        let is_open = task.is_some_and(|task| task.status != Status::Done);
        let inner = self.parts[index];
        let outer = &mut self.parts[parent];
        outer.cover_it |= inner.cover_it || covers_parent;
        outer.first_open = if is_open { Some(index) } else { inner.first_open.or(outer.first_open) };
    }

    /// A tick on one bullet or subheading of several does not finish their heading, nor does a bullet or a table in a
    /// `T` task.
    fn is_remark(&self, index: usize, parent: usize) -> bool {
        let Document { lines, places, entries, .. } = self.document;
        match entries[index].as_ref().map(|entry| entry.form) {
            Some(Form::Item | Form::Row) if places[index].numbered_task.is_some() => true,
            Some(Form::Item) => {
                self.has_plain_item[parent] || lines[parent].level().is_none() || lines[index].kind == Kind::Prose
            }
            Some(Form::Heading) => self.has_plain_heading[parent],
            _ => false,
        }
    }
}

/// Says why an entry is not done, if one of its statements has the word.
fn doubt(entry: &Entry, stated: &Statement) -> Option<String> {
    if let Some(written) = &stated.qualified {
        return Some(format!("its status, \"{written:.200}\", says more than done"));
    }
    let says_done = entry.statements.iter().any(|statement| statement.status == Status::Done);
    says_done.then(|| format!("it is also marked {}", stated.status.name()))
}

/// Returns for each line whether the nearest status above it is done. A step with no status of its own shares that.
fn under_done_task(document: &Document) -> Vec<bool> {
    let mut under_done: Vec<bool> = Vec::with_capacity(document.lines.len());
    for (place, entry) in document.places.iter().zip(&document.entries) {
        let has_t_number = entry.as_ref().is_some_and(|entry| entry.form == Form::NumberedTask);
        let is_under_done = match place.parent {
            Some(parent) if Some(parent) != document.title && !has_t_number => {
                let stated = document.entries[parent].as_ref().and_then(Entry::stated);
                stated.map_or(under_done[parent], |stated| stated.status == Status::Done)
            }
            _ => false,
        };
        under_done.push(is_under_done);
    }
    under_done
}

/// Returns for each line whether an item or a heading with no status is nested directly in it.
fn parents_of_unmarked(document: &Document, form: Form) -> Vec<bool> {
    let mut parents = vec![false; document.lines.len()];
    let is_work = |entry: &Entry| form == Form::Item || !topic::is_description(&entry.title);
    let plain = document.indexed().filter(|(_, entry)| entry.form == form && !entry.has_status() && is_work(entry));
    for parent in plain.filter_map(|(index, _)| document.places[index].parent) {
        parents[parent] = true;
    }
    parents
}
