//! Reads the rows of a table that tracks work.

use super::entry::{Entry, Form};
use super::lines::{Kind, Line};
use super::number::{self, Number};
use super::status::Statement;
use super::title::{Title, only_status};
use super::{is_among, validation, words};

/// Headers of the columns that a legend has, and of the first column of a table that lists no work.
const LEGEND_HEADERS: &str = "meaning symbol icon emoji marker legend definition";
const OTHER_SUBJECTS: &str = "risk decision question metric field property key attribute version date assumption";

/// Returns an entry for each row that is a task, with the index of its line.
pub(super) fn entries(lines: &[Line]) -> Vec<(usize, Entry)> {
    let mut entries = Vec::new();
    for (index, header) in lines.iter().enumerate().filter(|(_, line)| line.kind == Kind::TableHeader) {
        let rows = lines[index + 1..].iter().take_while(|line| line.kind == Kind::TableRow);
        let table = Table { headers: cells(&header.text), rows: rows.map(|row| cells(&row.text)).collect() };
        entries.extend(table.entries().into_iter().map(|(row, entry)| (index + 1 + row, entry)));
    }
    entries
}

/// Splits a row at each `|` that is neither escaped nor in a code span.
pub(super) fn cells(row: &str) -> Vec<String> {
    let row = row.strip_prefix('|').unwrap_or(row);
    let has_whole_spans = row.matches('`').count().is_multiple_of(2);
    let mut cells = Vec::new();
    let mut cell = String::new();
    let mut is_in_code = false;
    for c in row.chars() {
        is_in_code ^= c == '`' && has_whole_spans;
        if c == '|' && cell.ends_with('\\') {
            cell.pop();
            cell.push(c);
        } else if c == '|' && !is_in_code {
            cells.push(std::mem::take(&mut cell));
        } else {
            cell.push(c);
        }
    }
    cells.extend(Some(cell).filter(|last| !last.trim().is_empty()));
    cells.iter().map(|cell| cell.trim().to_owned()).collect()
}

struct Table {
    headers: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// Where a table keeps each part of a task.
struct Columns {
    status: Option<usize>,
    first: usize,
    name: Option<usize>,
    validation: Option<usize>,
    notes: Option<usize>,
    /// What a bare number in the first column counts, such as `Phase`.
    unit: Option<String>,
}

impl Table {
    fn entries(&self) -> Vec<(usize, Entry)> {
        let Some(columns) = self.columns() else { return Vec::new() };
        self.rows.iter().enumerate().filter_map(|(index, row)| Some((index, columns.entry(row)?))).collect()
    }

    /// Returns `None` for a legend, and for a table of things that are not work.
    fn columns(&self) -> Option<Columns> {
        let status = self.status_column();
        let first = (0..self.headers.len()).find(|column| Some(*column) != status)?;
        let is_legend = self.find(LEGEND_HEADERS).is_some()
            || (status == Some(0) && self.headers.len() == 2 && self.find("description").is_some());
        let subject = words(&self.headers[first]).next().unwrap_or_default();
        if is_legend || is_among(&subject, OTHER_SUBJECTS) {
            return None;
        }
        let name = self.find("task title name item story feature").filter(|column| *column != first);
        let is_numbered =
            self.column(first).all(|cell| cell.split_whitespace().count() <= 2 && cell.contains(char::is_numeric));
        let next =
            if is_numbered { (first + 1..self.headers.len()).find(|column| Some(*column) != status) } else { None };
        let unit_column =
            if words(&self.headers[first]).all(|word| word == "id" || word == "no") { next } else { Some(first) };
        let unit = unit_column.and_then(|column| words(&self.headers[column]).next());
        Some(Columns {
            status,
            first,
            name: name.or(next),
            validation: self.find("validation"),
            notes: self.find("question blocked blocker reason").or_else(|| self.find("notes note comments")),
            unit: unit.filter(|unit| number::is_unit(unit)),
        })
    }

    /// Finds the column that is headed as a status and holds one, else the only column that holds nothing else.
    fn status_column(&self) -> Option<usize> {
        let is_known = |cell: &str| Statement::read(cell).is_known;
        let lists_work = self.headers.iter().flat_map(|header| words(header)).any(|word| number::is_unit(&word));
        let headed = (0..self.headers.len()).find(|column| {
            let header: Vec<_> = words(&self.headers[*column]).collect();
            let is_status = header.last().is_some_and(|word| word == "status");
            let is_synonym = header.len() == 1 && is_among(&header[0], "state done progress complete completed");
            (is_status || is_synonym) && (lists_work || self.column(*column).any(is_known))
        });
        headed.or_else(|| {
            let is_mark =
                |cell: &str| only_status(cell).is_some() || (words(cell).all(|word| word == "x") && is_known(cell));
            let marked: Vec<_> = (0..self.headers.len()).filter(|column| self.column(*column).all(is_mark)).collect();
            // Several such columns compare features, and a cross under any other header means "no".
            let [only] = marked[..] else { return None };
            self.column(only).all(|cell| !cell.contains('❌')).then_some(only)
        })
    }

    /// Finds the first column whose header opens with one of `names`.
    fn find(&self, names: &str) -> Option<usize> {
        self.headers.iter().position(|header| words(header).next().is_some_and(|word| is_among(&word, names)))
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| cell(row, Some(column)))
    }
}

impl Columns {
    fn entry(&self, row: &[String]) -> Option<Entry> {
        let first = Title::read(cell(row, Some(self.first)));
        let second = Title::read(cell(row, self.name));
        let mut statements: Vec<_> = first.marks.iter().chain(&second.marks).cloned().collect();
        let status = cell(row, self.status);
        // A row with one cell filled names a group of rows.
        let is_divider =
            row.len() > 2 && row.iter().filter(|cell| !cell.is_empty()).count() == 1 && first.name.starts_with("**");
        if self.status.is_some() && !is_divider && (statements.is_empty() || !status.is_empty()) {
            statements.push(Statement::read(if is_among(&status.to_lowercase(), "x yes") { "done" } else { status }));
        }
        let label = first.name.trim_matches('*');
        let title = match &self.unit {
            Some(unit) if label.starts_with(char::is_numeric) => {
                format!("{} {label} {}", number::capitalised(unit), second.name)
            }
            _ => format!("{label} {}", second.name),
        };
        let is_total = words(&title).next().is_none_or(|word| is_among(&word, "total overall"));
        if statements.is_empty() || is_total {
            return None;
        }
        let mut entry = Entry::new(Form::Row, title.trim(), Number::opening(&title), statements);
        entry.validations = cell(row, self.validation).split("<br>").flat_map(validation::in_prose).collect();
        entry.notes = Some(cell(row, self.notes).to_owned()).filter(|notes| words(notes).next().is_some());
        Some(entry)
    }
}

fn cell(row: &[String], column: Option<usize>) -> &str {
    column.and_then(|column| row.get(column)).map_or("", String::as_str)
}
