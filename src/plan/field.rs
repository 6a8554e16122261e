//! The labelled lines of a task, such as `- **validation:** …`, with the lines that continue them.

use super::lines::{Kind, Line};

pub(super) struct Field<'a> {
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
pub(super) fn find<'a>(mut lines: &'a [Line], names: &[&str]) -> Vec<Field<'a>> {
    let mut fields = Vec::new();
    while let Some((line, rest)) = lines.split_first() {
        lines = rest;
        if let Some(value) = value_of(line, names) {
            let (below, after) = rest.split_at(continuation_length(line, value, rest));
            fields.push(Field { value, below });
            lines = after;
        }
    }
    fields
}

/// Returns what follows the label, if the line opens with one of `names` as a label.
pub(super) fn value_of<'a>(line: &'a Line, names: &[&str]) -> Option<&'a str> {
    if line.is_code() {
        return None;
    }
    let text = line.text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let opening = &line.text[..line.text.len() - text.len()];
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
        (_, Kind::Heading { .. }) => false,
        (Kind::Heading { .. }, _) | (_, Kind::Code { .. }) => true,
        _ if line.indent > label.indent => true,
        // A label that is a paragraph of its own introduces the list or the paragraph after it.
        (Kind::Prose, Kind::Item) => value.is_empty() && line.indent == label.indent,
        (_, Kind::Prose) => value.is_empty() && *index == 0 && !line.text.starts_with("**"),
        _ => false,
    };
    rest.iter().enumerate().take_while(continues).count()
}
