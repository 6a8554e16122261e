//! The number that opens a title, such as `T3`, `Phase 2`, `US-001` or `1.`.

use super::is_among;

/// Words that name a unit of work when a number follows them.
const UNITS: &str = "task stage step phase milestone story epic sprint slice feature fase etapa paso schritt étape";

/// Prefixes that name a unit of work, as in `US-001`.
const WORK_KEYS: &str = "US TASK STORY EPIC BUG FIX FEAT FEATURE ISSUE TODO STEP PHASE WP";

#[derive(Clone, Debug)]
pub(super) struct Number {
    /// The number in one spelling. It is `None` for one like `1.`, which is too common to identify a task.
    pub id: Option<String>,
    /// Whether the number alone shows that the title is a task's.
    pub names_work: bool,
    /// Where in the title the number ends, in bytes.
    pub end: usize,
}

impl Number {
    pub fn opening(title: &str) -> Option<Self> {
        let text = title.trim_start_matches(|c: char| !c.is_alphanumeric());
        let text = text.strip_prefix("User ").filter(|rest| rest.to_lowercase().starts_with("story")).unwrap_or(text);
        let after_letters = text.trim_start_matches(char::is_alphabetic);
        let letters = &text[..text.len() - after_letters.len()];
        let after_gap = after_letters.trim_start_matches([' ', '#', '-', '_']);
        let gap = &after_letters[..after_letters.len() - after_gap.len()];
        let token = first_token(after_gap);
        let end = title.len() - after_gap.len() + token.len();
        let has_digits = token.starts_with(|c: char| c.is_ascii_digit());
        let is_capitals = !letters.is_empty() && letters.chars().all(|c| c.is_ascii_uppercase());

        if let Some(id) = t_number(title) {
            Some(Self { id: Some(id), names_work: true, end })
        } else if is_capitals && has_digits && (gap == "-" || gap == "_" || (gap.is_empty() && letters == "M")) {
            let names_work = letters == "M" || is_among(letters, WORK_KEYS);
            Some(Self { id: Some(format!("{letters}{gap}{token}")), names_work, end })
        } else if is_unit(letters) && (has_digits || is_letter_number(token)) {
            Some(Self { id: Some(in_unit(letters, token)), names_work: true, end })
        } else if is_capitals && letters.len() == 2 && letters.starts_with('T') && letters != "TO" {
            Some(Self { id: Some(letters.to_owned()), names_work: false, end: title.len() - after_letters.len() })
        } else if has_digits && gap.is_empty() && (letters.is_empty() || (is_capitals && letters.len() <= 2)) {
            let is_year = token.len() == 4 && !token.contains('.');
            (!is_year).then_some(Self { id: None, names_work: false, end })
        } else {
            None
        }
    }
}

/// Reads `T3`, `T03`, `T3.1`, `T3a`, `T-3` or `Task 3` at the start of a title, in one spelling.
/// Journals hold these ids, so what this accepts must not change.
pub(super) fn t_number(title: &str) -> Option<String> {
    let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
    let rest = title.strip_prefix(['T', 't'])?;
    let rest = ["ask ", "ASK ", "-"].iter().find_map(|lead| rest.strip_prefix(lead)).unwrap_or(rest);
    let token = first_token(rest);
    token.starts_with(|c: char| c.is_ascii_digit()).then(|| format!("T{}", normalised(token)))
}

pub(super) fn is_unit(word: &str) -> bool {
    is_among(&word.to_lowercase(), UNITS)
}

fn in_unit(unit: &str, token: &str) -> String {
    let unit = unit.to_lowercase();
    if !token.starts_with(|c: char| c.is_ascii_digit()) {
        return format!("{} {token}", capitalised(&unit));
    }
    if unit == "task" {
        format!("T{}", normalised(token))
    } else {
        format!("{} {}", capitalised(&unit), normalised(token))
    }
}

pub(super) fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `A`, `B2` and `IV` are numbers after a word like `Phase`.
fn is_letter_number(token: &str) -> bool {
    let letters = token.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_one_capital = letters.len() == 1 && letters.chars().all(|c| c.is_ascii_uppercase());
    is_one_capital || (!letters.is_empty() && letters.chars().all(|c| "IVX".contains(c)))
}

fn first_token(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').next().unwrap_or_default().trim_end_matches('.')
}

fn normalised(token: &str) -> String {
    token.parse::<u64>().map_or_else(|_| token.to_lowercase(), |number| number.to_string())
}
