//! Reads one heading or list item as something that may be a task.

use super::lines::{Kind, Line};
use super::number::{Number, t_number};
use super::outline::Place;
use super::status::Statement;
use super::title::{Title, checkbox, only_status, status_of_list};
use super::{Status, field, is_among, topic, words};

/// A task is known by this much of its first line, so a refusal can quote all that identifies it.
const TITLE_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// `### T1 Parser`. The boxes and steps in its section are its parts, and not tasks of their own.
    NumberedTask,
    /// `- [ ] Parser`.
    Checkbox,
    /// Any other heading.
    Heading,
    /// An item with another kind of box, such as `☐ Parser`.
    DrawnBox,
    /// Any other list item or paragraph.
    Item,
    Row,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub form: Form,
    pub title: String,
    /// The id, before entries that share one are told apart.
    pub name: String,
    pub number: Option<Number>,
    /// All that the plan says of its status.
    pub statements: Vec<Statement>,
    /// The status that it has if the plan says nothing and it has no parts.
    pub implied: Option<Status>,
    /// Whether it only looks like a task, as a legend's entry or a tick in a list of benefits does.
    pub is_aside: bool,
    pub validations: Vec<String>,
    /// The text of the field that would explain why it is blocked.
    pub notes: Option<String>,
}

impl Entry {
    pub fn new(form: Form, title: &str, number: Option<Number>, statements: Vec<Statement>) -> Self {
        let title: String = title.chars().map(|c| if c.is_control() { ' ' } else { c }).take(TITLE_CHARS).collect();
        let id = match form {
            Form::Checkbox | Form::DrawnBox | Form::Item => t_number(&title),
            _ => number.as_ref().and_then(|number| number.id.clone()),
        };
        let name = id.unwrap_or_else(|| words(&title).collect::<Vec<_>>().join(" "));
        Self {
            form,
            title,
            name,
            number,
            statements,
            implied: None,
            is_aside: false,
            validations: Vec::new(),
            notes: None,
        }
    }

    /// Reads a line, given the `status:` field that belongs to it.
    pub fn read(line: &Line, place: &Place, field: Option<Statement>) -> Option<Self> {
        let mut entry = match line.kind {
            Kind::Heading { .. } | Kind::Underlined { .. } | Kind::Bold => Self::heading(line, place, field),
            Kind::Item | Kind::Prose => Self::item(line, place, field)?,
            Kind::Code { .. } | Kind::TableHeader | Kind::TableRow => return None,
        };
        entry.is_aside |= place.in_legend && entry.form != Form::NumberedTask;
        Some(entry)
    }

    fn heading(line: &Line, place: &Place, field: Option<Statement>) -> Self {
        let Title { name, number, mut marks, has_box } = Title::read(&line.text);
        let has_t_number = t_number(checkbox(&line.text).map_or(&line.text, |(_, title)| title)).is_some();
        let form = if has_t_number && line.is_heading() { Form::NumberedTask } else { Form::Heading };
        let names_work = number.as_ref().is_some_and(|number| number.names_work);
        let subject = number.as_ref().and_then(|number| name.get(number.end..)).unwrap_or(name);
        // `## 🔄 Data flow` is decorated, and `## ✅ Done` lists tasks.
        let is_decorated = line.text.starts_with(['🔄', '🔨', '🟡', '❌', '🚫']) && marks.len() == 1;
        let is_plain = !has_box && !names_work;
        if is_plain && (is_decorated || status_of_list(&line.text).is_some()) {
            marks.clear();
        }
        let is_description = place.in_description || topic::is_description(subject);
        let is_aside = is_plain && is_description && field.is_none() && are_ticks(&marks);
        marks.extend(field);

        let is_in_plan_proper = line.kind != Kind::Bold && !place.in_description && !place.in_record;
        let is_planned =
            names_work && is_in_plan_proper && !topic::is_about_work(subject) && !topic::is_tentative(subject);
        let implied = (is_planned || form == Form::NumberedTask).then(|| place.listed_as.unwrap_or(Status::Pending));
        Self { implied, is_aside, ..Self::new(form, name, number, marks) }
    }

    fn item(line: &Line, place: &Place, field: Option<Statement>) -> Option<Self> {
        let Title { name, number, mut marks, has_box } = Title::read(&line.text);
        if line.kind == Kind::Item
            && let Some((_, title)) = checkbox(&line.text)
        {
            marks.extend(field);
            let is_part = place.numbered_task.is_some();
            return (is_part || !title.is_empty()).then(|| Self::new(Form::Checkbox, title, number, marks));
        }
        let is_placeholder = words(name).next().is_none_or(|word| is_among(&word, "none nothing"));
        if is_placeholder || field::status_of(line).is_some() {
            return None;
        }
        if has_box {
            marks.extend(field);
            return Some(Self::new(Form::DrawnBox, name, number, marks));
        }
        let opens_with_mark = !line.text.starts_with(name);
        if (line.kind == Kind::Prose && !opens_with_mark) || only_status(name).is_some() {
            marks.clear();
        }
        let has_tick_as_bullet = line.indent > 0 && line.text.starts_with(['✓', '✔']);
        let is_description = topic::is_description(name) && (name.contains(':') || are_ticks(&marks));
        let is_aside =
            field.is_none() && (is_description || place.in_description || place.in_record || has_tick_as_bullet);
        marks.extend(field);
        let implied = if line.kind == Kind::Item && marks.is_empty() { place.listed_as } else { None };
        (line.kind == Kind::Item || !marks.is_empty()).then(|| Self {
            implied,
            is_aside,
            ..Self::new(Form::Item, name, number, marks)
        })
    }

    /// Whether the plan gives it a status, in words or by its shape.
    pub fn has_status(&self) -> bool {
        !self.is_aside && (!self.statements.is_empty() || self.implied.is_some())
    }

    /// Returns the statement that is furthest from done.
    pub fn stated(&self) -> Option<&Statement> {
        self.statements.iter().max_by_key(|statement| statement.status.rank())
    }
}

fn are_ticks(marks: &[Statement]) -> bool {
    !marks.is_empty() && marks.iter().all(|mark| mark.status == Status::Done)
}
