//! The labelled lines of a task, such as `- **validation:** …`, with the lines that continue them.

use super::lines::{Kind, Line};
use super::table;
use super::title::{checkbox, only_status};

pub(super) struct Field<'a> {
    /// The index of the line that has the label.
    pub line: usize,
    /// What follows the label on its own line.
    pub value: &'a str,
    /// The nested bullets, wrapped lines and code blocks that belong to the label.
    pub below: &'a [Line],
}

impl Field<'_> {
    /// Returns the field's prose as one line.
    pub fn text(&self) -> String {
        let below = self.below.iter().filter(|line| !line.is_code()).map(|line| line.text.as_str());
        let parts: Vec<_> = std::iter::once(self.value).chain(below).flat_map(str::split_whitespace).collect();
        parts.join(" ")
    }
}

/// Returns the fields among `lines` whose label is one of `names`, which are in lower case.
pub(super) fn find<'a>(lines: &'a [Line], names: &[&str]) -> Vec<Field<'a>> {
    let mut fields = Vec::new();
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        let rest = &lines[index + 1..];
        let mut below = &rest[..0];
        if let Some(value) = value_of(line, names) {
            below = &rest[..continuation_length(line, value, rest)];
            fields.push(Field { line: index, value, below });
        } else if let Some(value) = value_in_mid_line(line, names) {
            fields.push(Field { line: index, value, below });
        }
        index += 1 + below.len();
    }
    fields
}

/// Returns the value of the `status:` field on this line, which may share it with others: `Size: S | Status: done`.
pub(super) fn status_of(line: &Line) -> Option<&str> {
    const NAMES: &[&str] = &["status", "current status", "task status"];
    if matches!(line.kind, Kind::TableHeader | Kind::TableRow) || line.text.starts_with('|') {
        let value = value_of(line, NAMES)?;
        return (line.kind != Kind::TableHeader || only_status(value).is_some()).then_some(value);
    }
    if line.is_code() || checkbox(&line.text).is_some() {
        return None;
    }
    let mut rest = line.text.as_str();
    loop {
        if let Some(value) = after_label(rest, NAMES) {
            let other_field = value.split_once(['|', '·', '•']).filter(|(_, next)| next.contains(':'));
            return Some(other_field.map_or(value, |(own, _)| own.trim()));
        }
        rest = rest.split_once(['|', '·', '•']).filter(|(field, _)| field.contains(':') && line.level().is_none())?.1;
    }
}

/// Returns what follows the label, if the line opens with one of `names` as a label.
fn value_of<'a>(line: &'a Line, names: &[&str]) -> Option<&'a str> {
    if line.is_code() {
        return None;
    }
    let value = after_label(checkbox(&line.text).map_or(&line.text, |(_, title)| title), names)?;
    if !line.text.starts_with('|') {
        return Some(value);
    }
    // A row is a field only in a table of names and values.
    (table::cells(&line.text).len() == 2).then(|| value.trim_end_matches(['|', ' ']))
}

/// Returns the value of a field that follows other text, as in "- [ ] Parser (validation: `make`)".
fn value_in_mid_line<'a>(line: &'a Line, names: &[&str]) -> Option<&'a str> {
    if !matches!(line.kind, Kind::Item | Kind::Prose) {
        return None;
    }
    let lower = line.text.to_ascii_lowercase();
    names.iter().flat_map(|name| lower.match_indices(name)).find_map(|(start, name)| {
        let before = lower[..start].trim_end_matches([' ', '*', '_']);
        let opens_clause = before.ends_with(['.', ',', ';', '(', '|', '-', '—', '–', '·']);
        let value = line.text[start + name.len()..].trim_start_matches(['*', '_']).strip_prefix(':')?;
        opens_clause.then(|| value.trim_start_matches(['*', '_']).trim())
    })
}

fn after_label<'a>(line: &'a str, names: &[&str]) -> Option<&'a str> {
    let text = line.trim_start_matches(|c: char| !c.is_alphanumeric());
    let opening = &line[..line.len() - text.len()];
    names.iter().find_map(|name| {
        let (label, rest) = text.split_at_checked(name.len())?;
        if !label.eq_ignore_ascii_case(name) {
            return None;
        }
        let is_closing = |c: char| "*_ ".contains(c) || (c == '`' && opening.contains('`'));
        let after_markup = rest.trim_start_matches(is_closing);
        let is_emphasised = rest.starts_with(['*', '`']) || (rest.starts_with('_') && opening.contains('_'));
        match after_markup.strip_prefix([':', '：', '=', '|']) {
            Some(value) => Some(value.trim_start_matches(['*', '_']).trim()),
            None => (is_emphasised || after_markup.is_empty()).then_some(after_markup),
        }
    })
}

/// Counts the lines at the start of `rest` that continue the field that `label` opens.
fn continuation_length(label: &Line, value: &str, rest: &[Line]) -> usize {
    let continues = |(index, line): &(usize, &Line)| match (&label.kind, &line.kind) {
        (_, Kind::Heading { .. } | Kind::Underlined { .. } | Kind::Bold) => false,
        (Kind::Heading { .. }, _) | (_, Kind::Code { .. }) => true,
        _ if line.indent > label.indent => true,
        // A label that is a paragraph of its own introduces the list or the paragraph after it.
        (Kind::Prose, Kind::Item) => value.is_empty() && line.indent == label.indent,
        (_, Kind::Prose) => value.is_empty() && *index == 0 && !line.text.starts_with("**"),
        _ => false,
    };
    rest.iter().enumerate().take_while(continues).count()
}
