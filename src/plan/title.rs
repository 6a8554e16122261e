//! Separates a heading or a list item into its name and the status marks around it.

use super::number::Number;
use super::status::Statement;
use super::{Status, is_among, remark, words};

/// Only this many places in a title are tried as the start of a mark, so that reading stays linear.
const MAX_MARK_STARTS: usize = 24;

/// Words that may stand before a status in a mark, as in `(mostly done)`.
const HEDGES: &str = "status all fully mostly almost nearly half not code";

/// Words with which a mark may go on after its status, as in `(blocked on T3)`.
const CONNECTIVES: &str = "on by except but until apart only";

pub(super) struct Title<'a> {
    /// The text without its marks, which is the same whatever the status.
    pub name: &'a str,
    pub number: Option<Number>,
    pub marks: Vec<Statement>,
    /// Whether it opens with a box in brackets or an empty drawn one, which nobody uses for decoration.
    pub has_box: bool,
}

impl<'a> Title<'a> {
    pub fn read(text: &'a str) -> Self {
        let boxed = leading_box(text);
        let leading = boxed.or_else(|| leading_word(text)).or_else(|| leading_symbol(text));
        let text = leading.map_or(text, |(_, rest)| rest.trim_start_matches([' ', '\u{fe0f}']));
        let number = Number::opening(text);
        let number_end = number.as_ref().map_or(0, |number| number.end);
        let mut marks: Vec<Statement> = leading.into_iter().map(|(status, _)| status.into()).collect();

        let mut name = text;
        if let Some(start) = trailing_mark(text, number_end) {
            name = text[..start].trim_end_matches([' ', ':', '-', '—', '–', '|', '(', '[']);
            marks.push(Statement::read(without_label(&text[start..])));
        }
        if number.is_some() {
            let after_number =
                name.get(number_end..).unwrap_or_default().trim_start_matches([' ', ':', '.', '*', '-', '—']);
            let inner = leading_box(after_number).or_else(|| leading_symbol(after_number));
            marks.extend(inner.map(|(status, _)| status.into()));
        }
        Self { name, number, marks, has_box: boxed.is_some() }
    }

    /// Whether it has a box or a number like `T3`, which make it a task's title whatever its words are.
    pub fn is_surely_task(&self) -> bool {
        self.has_box || self.number.as_ref().is_some_and(|number| number.names_work)
    }
}

/// Reads `[x] rest`. Journals hold the words of `rest` as an id, so what this accepts must not change.
pub(super) fn checkbox(item: &str) -> Option<(Status, &str)> {
    let (mark, title) = item.strip_prefix('[')?.split_once(']')?;
    // `[x](url)` is a link.
    if title.starts_with('(') {
        return None;
    }
    let status = Status::from_box(mark)?;
    Some((status, title.trim()))
}

fn leading_box(text: &str) -> Option<(Status, &str)> {
    let text = text.trim_start_matches(['*', '_', '`']);
    if let Some(rest) = text.strip_prefix(['☐', '⬜', '🔲', '□', '◻']) {
        return Some((Status::Pending, rest));
    }
    if let Some(rest) = text.strip_prefix(['☑', '☒', '🗹']) {
        return Some((Status::Done, rest));
    }
    checkbox(text).map(|(status, rest)| (status, rest.strip_prefix("** ").or(rest.strip_prefix("` ")).unwrap_or(rest)))
}

/// Reads `[done] rest` and `TODO: rest`.
fn leading_word(text: &str) -> Option<(Status, &str)> {
    let text = text.trim_start_matches(['*', '_']);
    let (mark, rest) = match text.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']').filter(|(_, rest)| !rest.starts_with('('))?,
        None => text.split_once(':').filter(|(mark, _)| !mark.contains(char::is_lowercase))?,
    };
    let rest = rest.trim_start_matches(['*', '_']);
    words(rest).next().and(only_status(mark)).map(|status| (status, rest))
}

fn leading_symbol(text: &str) -> Option<(Status, &str)> {
    let mut characters = text.trim_start_matches(['*', '_']).chars();
    Some((Status::from_symbol(characters.next()?)?, characters.as_str()))
}

/// Returns the status if the text is one and nothing more, as `In progress` and `✅ Done` are.
pub(super) fn only_status(text: &str) -> Option<Status> {
    let words: Vec<_> = words(text).take(3).collect();
    Status::from_clear_phrase(&words).filter(|(_, length)| *length == words.len()).map(|(status, _)| status)
}

/// Returns the status of what is listed under a heading such as `In progress` or `Completed tasks`.
pub(super) fn status_of_list(heading: &str) -> Option<Status> {
    let words: Vec<_> = words(heading).take(4).collect();
    let (status, length) = Status::from_clear_phrase(&words)?;
    words[length..].iter().all(|word| is_among(word, "tasks items work list")).then_some(status)
}

/// Returns where the mark that ends a title starts: `Parser ✅`, `Parser (done)`, `Parser — DONE`, `Phase 1: done`.
fn trailing_mark(text: &str, number_end: usize) -> Option<usize> {
    if number_end > 0 && only_status(&text[number_end..]).is_some() && is_mark(&text[number_end..]) {
        return Some(number_end);
    }
    let name_start = text.find(char::is_alphanumeric)?;
    let mut is_in_code = false;
    let starts = text.char_indices().filter_map(|(index, c)| {
        is_in_code ^= c == '`';
        let after = index + c.len_utf8();
        match c {
            _ if is_in_code || index <= name_start => None,
            '—' | '–' | '|' => Some(after),
            '(' | '[' | '-' if text[..index].ends_with([' ', '*']) => Some(if c == '-' { after } else { index }),
            ':' if !text[after..].chars().take(12).any(char::is_lowercase) => Some(after),
            _ => Status::from_symbol(c).map(|_| index),
        }
    });
    starts.take(MAX_MARK_STARTS).find(|start| is_mark(&text[*start..]))
}

/// Whether the end of a title states a status, unlike `— Complete the parser` or `✅ for each test`.
fn is_mark(tail: &str) -> bool {
    let tail = without_label(tail);
    if let Some((_, rest)) = checkbox(tail.trim_start()) {
        return rest.is_empty();
    }
    let tail = tail.trim_start_matches([' ', '(', '[', '*']);
    let clause = tail.split(['(', ')', '[', ']', ':', ';', '—', '–', '`']).next().unwrap_or(tail);
    let clause = clause.split(" - ").next().unwrap_or(clause);
    let is_lead_in = |word: &String| is_among(word, HEDGES) || word.starts_with(char::is_numeric);
    let all_words: Vec<_> = words(clause).take(8).collect();
    let phrase_at = |skipped: usize| {
        Status::from_clear_phrase(&all_words[skipped..]).map(|(status, length)| (status, skipped + length))
    };
    let lead_ins = all_words.iter().take_while(|word| is_lead_in(word)).count();
    match (0..=lead_ins).find_map(phrase_at) {
        Some((status, end)) => all_words.get(end).is_none_or(|next| {
            let is_dated = status == Status::Done && !remark::qualifies(clause);
            is_dated || is_among(next, CONNECTIVES) || only_status(next) == Some(Status::Done)
        }),
        None => leading_symbol(tail).is_some_and(|(_, rest)| {
            let rest_of_clause = clause.get(tail.len() - rest.len()..).unwrap_or_default();
            !remark::qualifies(rest_of_clause) || words(rest_of_clause).all(|word| word.starts_with(char::is_numeric))
        }),
    }
}

/// Drops the label from `(status: done)`.
fn without_label(mark: &str) -> &str {
    match mark.split_once(':') {
        Some((label, value)) if words(label).eq(["status"]) => value,
        _ => mark,
    }
}
